package historyserver

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/access"
	"github.com/sparklog/sparklog/internal/history/cleaner"
	"github.com/sparklog/sparklog/internal/web"
)

// operation holds the access rules, middleware, metrics and cleaner.
type operation struct {
	front   *web.Front
	policy  *access.Policy
	pages   web.Options
	cleaner *cleaner.Cleaner // nil if it is off
	metrics *metrics
}

func newOperation(c *conf.SparkConf, logger *slog.Logger) (*operation, error) {
	r := c.Reader()
	o := &operation{
		pages:   web.Options{Logger: logger, Title: conf.HistoryTitle.Read(r), MaxApplications: conf.HistoryMaxApplications.Read(r)},
		metrics: newMetrics(),
	}
	var frontErr, policyErr, cleanerErr error
	o.front, frontErr = web.NewFront(c)
	o.policy, policyErr = access.NewPolicy(c)
	o.cleaner, cleanerErr = cleaner.New(c, logger)
	if err := errors.Join(r.Err(), frontErr, policyErr, cleanerErr); err != nil {
		return nil, err
	}
	nameUnusedSettings(c, logger)
	return o, nil
}

// routes leaves the probes and metrics open, since they tell nothing of any application.
func (s *Server) routes(provider apps.Provider) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-s.listed:
			fmt.Fprintln(w, "ok")
		default:
			http.Error(w, "the sources are being listed", http.StatusServiceUnavailable)
		}
	})
	mux.Handle("GET /metrics", s.metrics.handler(s))
	mux.Handle("/", s.metrics.count(s.policy.Identify(s.cache.Limit(web.New(s.policy.Guard(provider), s.pages)))))
	return s.front.Wrap(mux)
}

// Err says why there will never be anything to show, if the only source is a
// file that is no event log. That is known once [Server.Listed] is closed.
func (s *Server) Err() error { return s.catalog.Unusable() }
