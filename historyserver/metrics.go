package historyserver

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const metricPrefix = "sparklog_history_"

// metrics holds the Prometheus metrics. No label names an application or a user.
type metrics struct {
	requests     *prometheus.HistogramVec
	scans        prometheus.Histogram
	scanFailures prometheus.Counter
}

func newMetrics() *metrics {
	return &metrics{
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "request_seconds", Help: "Time to answer a request for a page or the API.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"code"}),
		scans: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: metricPrefix + "scan_seconds", Help: "Time to scan all sources.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 9),
		}),
		scanFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: metricPrefix + "scan_failures_total", Help: "Scans in which a source could not be listed.",
		}),
	}
}

// handler serves /metrics. It makes its registry at the first scrape, to keep that out of start-up.
func (m *metrics) handler(s *Server) http.Handler {
	scrape := sync.OnceValue(func() http.Handler {
		return promhttp.HandlerFor(m.registry(s), promhttp.HandlerOpts{DisableCompression: true}) // the middleware compresses
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { scrape().ServeHTTP(w, r) })
}

func (m *metrics) registry(s *Server) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.scans, m.scanFailures,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func() float64) {
		promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{Name: metricPrefix + name, Help: help}, value)
	}
	counter := func(name, help string, value func() float64) {
		promauto.With(registry).NewCounterFunc(prometheus.CounterOpts{Name: metricPrefix + name + "_total", Help: help}, value)
	}
	gauge("applications", "Applications that are listed.", func() float64 { return float64(len(s.catalog.Applications())) })
	gauge("skipped_files", "Files in the sources that are not shown.", func() float64 { return float64(len(s.catalog.Skipped())) })
	gauge("open_applications", "Applications held in memory.", func() float64 { return float64(s.cache.Stats().Open) })
	gauge("open_bytes", "Memory that open applications take up.", func() float64 { return float64(s.cache.Stats().Memory) })
	counter("replays", "Applications opened from their logs.", func() float64 { return float64(s.cache.Stats().Replays) })
	counter("replay_seconds", "Time spent on those replays.", func() float64 { return s.cache.Stats().ReplayTime.Seconds() })
	counter("snapshot_loads", "Applications opened from snapshots.", func() float64 { return float64(s.cache.Stats().SnapshotLoads) })
	counter("evictions", "Applications closed to make room.", func() float64 { return float64(s.cache.Stats().Evictions) })
	if s.cleaner != nil {
		counter("cleaner_deletions", "Logs that the cleaner deleted.", func() float64 { return float64(s.cleaner.Deleted.Load()) })
		counter("cleaner_failures", "Logs that the cleaner could not delete.", func() float64 { return float64(s.cleaner.Failed.Load()) })
	}
	return registry
}
