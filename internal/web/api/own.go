package api

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/apps/fleet"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// OwnPrefix is the path of the answers that Spark does not have.
const OwnPrefix = "/api/sparklog/"

// NewOwn returns the routes that Spark does not have: skipped files, problems, reports, comparisons and the fleet.
func NewOwn(provider apps.Provider, logger *slog.Logger) http.Handler {
	h, mux := handler{provider, logger}, http.NewServeMux()
	mux.Handle(OwnPrefix+"skipped", h.asJSON(h.skipped))
	mux.Handle(OwnPrefix+"fleet", h.asJSON(h.fleet))
	for resource, answer := range map[string]func(*http.Request, *apps.Opened) (any, error){
		"problems": problems, "report": report, "diff": h.diff,
	} {
		ofAttempt := h.asJSON(func(r *http.Request) (any, error) {
			_, attempt, err := apps.Resolve(r.Context(), provider, r.PathValue("app"), r.PathValue("attempt"))
			if err != nil {
				return nil, err
			}
			opened, err := provider.Open(r.Context(), attempt)
			if err != nil {
				return nil, err
			}
			return answer(r, opened)
		})
		mux.Handle(OwnPrefix+"applications/{app}/"+resource, ofAttempt)
		mux.Handle(OwnPrefix+"applications/{app}/{attempt}/"+resource, ofAttempt)
	}
	return mux
}

func (h handler) asJSON(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := answer(r)
		if err != nil {
			h.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		// It fails only if the client has gone.
		_ = json.MarshalWrite(w, result, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	}
}

func (h handler) skipped(r *http.Request) (any, error) { return h.provider.Skipped(r.Context()), nil }

func (h handler) fleet(r *http.Request) (any, error) {
	query, err := fleet.ParseQuery(r.URL.Query(), time.Now())
	if err != nil {
		return nil, badRequest("%v", err)
	}
	return fleet.Rank(h.provider.Applications(r.Context()), query), nil
}

func problems(_ *http.Request, opened *apps.Opened) (any, error) {
	answer := struct {
		replay.Damage
		Gaps []events.Gap `json:"gaps"`
		Note string       `json:"note,omitzero"`
	}{Damage: opened.Damage, Note: opened.Note}
	opened.Store.Read(func(app *status.App) { answer.Gaps = append(answer.Gaps, app.Gaps...) })
	return answer, nil
}

func report(_ *http.Request, opened *apps.Opened) (any, error) {
	return analyze.Report(opened), nil
}

func (h handler) diff(r *http.Request, opened *apps.Opened) (any, error) {
	attempt, err := analyze.Baseline(r.Context(), h.provider, opened.Attempt, r.FormValue("with"), r.FormValue("withAttempt"))
	if err != nil {
		return nil, err
	}
	baseline, err := h.provider.Open(r.Context(), attempt)
	if err != nil {
		return nil, err
	}
	return analyze.Compare(baseline, opened), nil
}
