package api

import (
	"net/http"
	"time"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/compare"
	"github.com/sparklog/sparklog/internal/findings"
	"github.com/sparklog/sparklog/internal/fleet"
)

// addInsight adds the report on an attempt, its comparison with another, and the ranking of all.
func addInsight(mux *http.ServeMux, provider apps.Provider) {
	ofAttempt := func(resource string, answer func(*http.Request, *apps.Opened) (any, error)) {
		for _, attempt := range []string{"applications/{app}/", "applications/{app}/{attempt}/"} {
			mux.HandleFunc(OwnPrefix+attempt+resource, func(w http.ResponseWriter, r *http.Request) {
				var result any
				opened, err := OpenAttempt(provider, r)
				if err == nil {
					result, err = answer(r, opened)
				}
				Reply(w, result, err)
			})
		}
	}
	ofAttempt("report", func(_ *http.Request, opened *apps.Opened) (any, error) { return findings.NewReport(opened), nil })
	ofAttempt("diff", func(r *http.Request, opened *apps.Opened) (any, error) {
		attempt, err := compare.Baseline(r.Context(), provider, opened.Attempt, r.FormValue("with"), r.FormValue("withAttempt"))
		if err != nil {
			return nil, err
		}
		baseline, err := provider.Open(r.Context(), attempt)
		if err != nil {
			return nil, err
		}
		return compare.Attempts(baseline, opened), nil
	})
	mux.HandleFunc(OwnPrefix+"fleet", func(w http.ResponseWriter, r *http.Request) {
		query, err := fleet.ParseQuery(r.URL.Query(), time.Now())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		Reply(w, fleet.Rank(provider.Applications(r.Context()), query), nil)
	})
}
