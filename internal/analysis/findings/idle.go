package findings

import (
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
)

func idleExecutors(a *analysis) []place {
	held, busy := float64(a.summary.CoreTimeHeld.Value), float64(a.summary.CoreTimeBusy.Value)
	idle := float64(a.summary.CoreTimeIdle().Value) - a.idleExplained
	if idle < idleShare*held || idle < idleCoreTime {
		return nil
	}
	settings, cores := a.app.Environment.SparkProperties, a.held.Mean(a.start, a.end)
	change := "Set spark.dynamicAllocation.enabled=true, or ask for fewer executors."
	switch master := settings.Get("spark.master"); {
	case master == "local" || strings.HasPrefix(master, "local["):
		change = "Ask for fewer cores."
	case strings.EqualFold(settings.Get("spark.dynamicAllocation.enabled"), "true"):
		change = "Lower spark.dynamicAllocation.minExecutors, executorIdleTimeout and cachedExecutorIdleTimeout."
	}
	noStage := a.wallTime.StartUp + a.wallTime.DriverOnly
	if 2*noStage > a.wallTime.Total {
		change += " Move the driver's own work into jobs, and stop the application when its last job is done."
	}
	text := fmt.Sprintf("Of %.1f cores held on average, %.1f ran a task: %s of %s were idle. For %s no stage ran at all.",
		cores, cores*busy/held, format.CoreTime(int64(held-busy)), format.CoreTime(int64(held)), millis(noStage))
	return []place{{cost{coreTime: idle}, text, "executors/", change}}
}
