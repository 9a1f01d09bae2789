package api

import (
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// OwnPrefix is the path of the answers that Spark does not have.
const OwnPrefix = "/api/sparklog/"

// NewOwn returns the answers that tell what is missing (skipped files, and each attempt's damage), and what a run's figures mean.
func NewOwn(provider apps.Provider) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(OwnPrefix+"skipped", func(w http.ResponseWriter, r *http.Request) {
		Reply(w, provider.Skipped(r.Context()), nil)
	})
	damage := func(w http.ResponseWriter, r *http.Request) {
		opened, err := OpenAttempt(provider, r)
		if err != nil {
			Reply(w, nil, err)
			return
		}
		answer := struct {
			replay.Damage
			Gaps []events.Gap `json:"gaps"`
			Note string       `json:"note,omitzero"`
		}{Damage: opened.Damage, Note: opened.Note}
		opened.Store.Read(func(app *status.App) { answer.Gaps = append(answer.Gaps, app.Gaps...) })
		Reply(w, answer, nil)
	}
	mux.HandleFunc(OwnPrefix+"applications/{app}/problems", damage)
	mux.HandleFunc(OwnPrefix+"applications/{app}/{attempt}/problems", damage)
	addInsight(mux, provider)
	return mux
}

// OpenAttempt opens the attempt that a path's {app} and {attempt} name, or the latest if it names none.
func OpenAttempt(provider apps.Provider, r *http.Request) (*apps.Opened, error) {
	attemptID := r.PathValue("attempt")
	app, err := provider.Application(r.Context(), r.PathValue("app"), attemptID)
	if err != nil {
		return nil, err
	}
	attempt := app.Latest()
	if attemptID != "" {
		if attempt = app.Attempt(attemptID); attempt == nil {
			return nil, apps.ErrNotFound
		}
	}
	return provider.Open(r.Context(), attempt)
}

// Reply sends answer as JSON, or else err with the status that fits it.
func Reply(w http.ResponseWriter, answer any, err error) {
	switch {
	case errors.Is(err, apps.ErrNotFound):
		http.Error(w, err.Error(), http.StatusNotFound)
	case errors.Is(err, apps.ErrForbidden):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		w.Header().Set("Content-Type", "application/json")
		// It fails only if the client has gone.
		_ = json.MarshalWrite(w, answer, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	}
}
