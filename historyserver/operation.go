package historyserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/access"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/cleaner"
	"github.com/sparklog/sparklog/internal/site"
)

// operation is what stands around the applications: access, probes, metrics and the cleaner.
type operation struct {
	front   *site.Front
	policy  *access.Policy
	pages   site.Options
	cleaner *cleaner.Cleaner // nil if it is off
	metrics *metrics

	cleanedDirectory string // if not empty, the only source to clean
}

func newOperation(c *conf.SparkConf, logger *slog.Logger) (*operation, error) {
	r := c.Reader()
	o := &operation{
		pages:   site.Options{Logger: logger, Title: conf.HistoryTitle.Read(r), MaxApplications: conf.HistoryMaxApplications.Read(r)},
		metrics: newMetrics(),
	}
	if conf.HistoryLogDirectory.IsSet(c) {
		o.cleanedDirectory = conf.HistoryLogDirectory.Read(r)
	}
	var frontErr, policyErr, cleanerErr error
	o.front, frontErr = site.NewFront(c)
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
	mux.Handle("/", s.metrics.count(s.policy.Identify(site.New(s.policy.Guard(provider), s.pages))))
	return s.front.Wrap(mux)
}

// Err says why there will never be anything to show, if the only source is a
// file that is no event log. That is known once [Server.Listed] is closed.
func (s *Server) Err() error { return s.catalog.Unusable() }

// clean runs the cleaner, if it is on. locations are the sources as they were named.
func (s *Server) clean(ctx context.Context, locations []string) {
	if s.cleaner == nil {
		return
	}
	// Someone who looks at an archive, on a machine whose spark-defaults.conf
	// turns the cleaner on for the cluster's logs, must not lose the archive.
	var directories []string
	for i, source := range s.sources {
		if s.cleanedDirectory == "" || canonical(locations[i]) == canonical(s.cleanedDirectory) {
			directories = append(directories, strings.TrimSuffix(source.Location(), "/")+"/")
		} else {
			s.logger.Warn("the cleaner leaves this source alone, since it is not "+conf.HistoryLogDirectory.Key(), "source", source.Location())
		}
	}
	<-s.listed
	s.cleaner.Run(ctx, func() (candidates []cleaner.Candidate) {
		for _, app := range s.catalog.Applications() {
			for _, attempt := range app.Attempts {
				// That leaves out a log that is itself a source, and the members of zips.
				inDirectory := slices.Contains(directories, attempt.Log[:strings.LastIndex(attempt.Log, "/")+1])
				if log := s.catalog.Log(attempt); inDirectory && log != nil {
					candidates = append(candidates, cleaner.Candidate{Log: log, Completed: attempt.Completed})
				}
			}
		}
		return candidates
	})
}

// canonical makes the usual spellings of one location equal.
func canonical(location string) string {
	absolute, _ := filepath.Abs(strings.TrimPrefix(location, "file:"))
	return cmp.Or(absolute, location)
}
