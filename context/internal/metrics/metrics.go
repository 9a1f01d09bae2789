// Package metrics shows a live application to Prometheus. Every figure is read when it is asked for.
package metrics

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/status"
)

// The addresses at which Spark serves its own.
const (
	DriverPath    = "/metrics/prometheus"
	ExecutorsPath = "/metrics/executors/prometheus"
)

// System holds one application's metrics.
type System struct {
	driver, executors *prometheus.Registry
	labels            prometheus.Labels
}

// New returns a System with no sources, whose metrics carry the application's id and name.
func New(appID, appName string) *System {
	return &System{prometheus.NewRegistry(), prometheus.NewRegistry(), prometheus.Labels{
		"application_id": strings.ToValidUTF8(appID, "?"), "application_name": strings.ToValidUTF8(appName, "?"),
	}}
}

// Attach serves the metrics on mux.
func (s *System) Attach(mux *http.ServeMux) {
	for path, registry := range map[string]*prometheus.Registry{DriverPath: s.driver, ExecutorsPath: s.executors} {
		handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
		mux.Handle("GET "+path, handler)
		mux.Handle("GET "+path+"/{$}", handler)
	}
}

// Sources is what there is to measure. Allocation may be nil.
type Sources struct {
	Bus        *bus.LiveListenerBus
	DAG        *scheduler.DAGScheduler
	Allocation *scheduler.AllocationManager
	Status     *status.AppStatusStore
}

// Register adds the sources, and the Go runtime and the process.
func (s *System) Register(from Sources) error {
	return errors.Join(
		s.driver.Register(collectors.NewGoCollector()),
		s.driver.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})),
		s.driver.Register(source{s.labels, from.bus}),
		s.driver.Register(source{s.labels, from.schedulers}),
		s.executors.Register(source{s.labels, from.executors}),
	)
}

// reportFunc gives one figure, with the names and values of its labels in turn. A name that ends in _total is a counter's.
type reportFunc func(name, help string, value float64, labels ...string)

// source is a collector that describes nothing beforehand: queues and executors come and go.
type source struct {
	labels prometheus.Labels
	read   func(reportFunc)
}

func (source) Describe(chan<- *prometheus.Desc) {}

func (s source) Collect(out chan<- prometheus.Metric) {
	s.read(func(name, help string, value float64, pairs ...string) {
		labels, kind := maps.Clone(s.labels), prometheus.GaugeValue
		for pair := range slices.Chunk(pairs, 2) {
			labels[pair[0]] = strings.ToValidUTF8(pair[1], "?")
		}
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), kind, value)
	})
}

func (from Sources) bus(report reportFunc) {
	stats := from.Bus.Stats()
	report("sparklog_bus_posted_total", "Events posted.", float64(stats.Posted))
	for _, q := range stats.Queues {
		report("sparklog_bus_queue_depth", "Events that a queue has yet to handle.", float64(q.Depth), "queue", q.Name)
		report("sparklog_bus_dropped_total", "Events that a queue dropped.", float64(q.Dropped), "queue", q.Name)
		report("sparklog_bus_overflowed_total", "Events that a queue moved to disk.", float64(q.Overflowed), "queue", q.Name)
		for _, l := range q.Listeners {
			report("sparklog_bus_listener_seconds_total", "Time that a listener took.",
				l.Time.Seconds(), "queue", q.Name, "listener", l.Name)
		}
	}
}

func (from Sources) schedulers(report reportFunc) {
	stats := from.DAG.Stats()
	report("sparklog_jobs_total", "Jobs started.", float64(stats.Jobs))
	report("sparklog_tasks_total", "Attempts at tasks started.", float64(stats.Tasks))
	report("sparklog_jobs_running", "Jobs that are running.", float64(stats.ActiveJobs))
	report("sparklog_stages_running", "Stages that are running.", float64(stats.RunningStages))
	report("sparklog_tasks_running", "Tasks that are running.", float64(stats.RunningTasks))
	report("sparklog_executors", "Executors that take tasks.", float64(stats.Executors))
	report("sparklog_shuffles", "Shuffles whose output is kept.", float64(stats.Shuffles))
	report("sparklog_cache_bytes", "The size of cached partitions.", float64(stats.CacheMemory), "medium", "memory")
	report("sparklog_cache_bytes", "The size of cached partitions.", float64(stats.CacheDisk), "medium", "disk")
	if from.Allocation != nil {
		report("sparklog_executors_target", "Executors that dynamic allocation wants.", float64(from.Allocation.Target()))
	}
}

// executors uses the names of Spark's own endpoint, so that its dashboards work.
func (from Sources) executors(report reportFunc) {
	from.Status.Read(func(app *status.App) {
		for _, e := range app.Executors {
			if e.Removed {
				continue
			}
			peak := e.Peak.Metrics()
			for name, value := range map[string]float64{
				"rddBlocks": float64(e.RDDBlocks), "maxMemory_bytes": float64(e.MaxMemory),
				"totalCores": float64(e.TotalCores), "maxTasks": float64(e.MaxTasks), "activeTasks": float64(e.ActiveTasks),
				"failedTasks_total": float64(e.FailedTasks), "completedTasks_total": float64(e.CompletedTasks),
				"totalTasks_total": float64(e.TotalTasks), "totalDuration_seconds_total": float64(e.TaskTime) / 1000,
				"totalGCTime_seconds_total": float64(e.GCTime) / 1000, "totalInputBytes_bytes_total": float64(e.InputBytes),
				"totalShuffleRead_bytes_total": float64(e.ShuffleRead), "totalShuffleWrite_bytes_total": float64(e.ShuffleWrite),
				"JVMHeapMemory_bytes": float64(peak.JVMHeapMemory), "JVMOffHeapMemory_bytes": float64(peak.JVMOffHeapMemory),
				"OnHeapExecutionMemory_bytes": float64(peak.OnHeapExecutionMemory),
				"OnHeapStorageMemory_bytes":   float64(peak.OnHeapStorageMemory),
			} {
				report("metrics_executor_"+name, "As in Spark's API for executors.", value, "executor_id", e.ID)
			}
		}
	})
}
