package findings

import (
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// memory is an executor's limits, and its peaks.
type memory struct {
	*status.Executor
	events.ExecutorMetrics
	heap, container int64  // container is 0 where nothing enforces one
	setting         string // that sets heap
}

// memories returns the executors that ran tasks, and whose peaks and limits the log gives.
func (a *analysis) memories() (all []memory) {
	settings := a.app.Environment.SparkProperties
	fraction := func(key string, fallback float64) float64 {
		if f, err := strconv.ParseFloat(settings.Get(key), 64); err == nil && f > 0 {
			return f
		}
		return fallback
	}
	master, managedShare := settings.Get("spark.master"), fraction("spark.memory.fraction", 0.6)
	overheadFactor := fraction("spark.executor.memoryOverheadFactor", fraction("spark.kubernetes.memoryOverheadFactor", 0.1))
	profiles := map[int]events.Map[events.ExecutorResourceRequest]{}
	for _, profile := range a.app.ResourceProfiles {
		profiles[profile.ID] = profile.ExecutorResources
	}
	for _, e := range a.app.Executors {
		m := memory{Executor: e, ExecutorMetrics: e.Peak.Metrics(), setting: "spark.executor.memory"}
		if m.JVMHeapMemory <= 0 || e.TotalTasks == 0 {
			continue
		}
		amount := func(name string) int64 { return profiles[e.ResourceProfileID].Get(name).Amount * mib }
		if m.heap = amount("memory"); m.heap <= 0 || e.ID == events.DriverID {
			// Spark takes for itself a fraction of what is left of the heap after 300 MiB.
			m.heap = int64(float64(e.MaxOnHeap.Or(e.MaxMemory))/managedShare) + 300*mib
		}
		if e.ID == events.DriverID {
			m.setting = "spark.driver.memory"
		} else if master == "yarn" || strings.HasPrefix(master, "k8s:") {
			overhead := amount("memoryOverhead")
			if overhead == 0 {
				overhead = max(384*mib, int64(overheadFactor*float64(m.heap)))
			}
			m.container = m.heap + overhead + amount("offHeap") + amount("pyspark.memory")
		}
		if e.MaxMemory > 0 {
			all = append(all, m)
		}
	}
	return all
}
