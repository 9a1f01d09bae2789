package findings

import (
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func garbageCollection(a *analysis) (places []place) {
	for _, s := range a.stages {
		gc, run := float64(s.Totals[status.GCTime]), float64(s.Totals[status.RunTime])
		if gc <= gcShare*run {
			continue
		}
		places = append(places, s.place(a.work(min(gc, run)*s.taskCores),
			"Raise spark.executor.memory or lower spark.executor.cores; cache less, or in serialized form; "+
				"and make fewer objects for each row.",
			"tasks spent %s of their %s in garbage collection (%s)", millis(gc), millis(run), format.Percent(min(1, gc/run))))
	}
	return atLeast(gcTime, places)
}
