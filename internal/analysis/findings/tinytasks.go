package findings

import (
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func tinyTasks(a *analysis) (places []place) {
	for _, s := range a.stages {
		if s.CompletedTasks < tinyTaskCount {
			continue
		}
		median := s.median(s.tasks(), status.Duration)
		if median >= tinyTaskMedian {
			continue
		}
		runTime := float64(s.Totals[status.RunTime])
		how := "raise spark.sql.files.maxPartitionBytes, or coalesce the input"
		if strings.HasPrefix(s.Description.Value, "Listing leaf files") {
			how = "lower spark.sql.sources.parallelPartitionDiscovery.parallelism, or read the table through a catalog"
		} else if s.readsShuffle() {
			how = "lower spark.sql.shuffle.partitions, or set spark.sql.adaptive.enabled=true"
		}
		change := fmt.Sprintf("Use about %.0f tasks: %s.", max(2*s.slots, runTime/(2*second)), how)
		// The driver hears late of tasks' ends, so their durations can add up to more than the slots had.
		taskTime := min(s.taskTime, s.slots*s.duration())
		overhead := max(0, taskTime-runTime)
		places = append(places, s.place(a.work(overhead*s.taskCores), change,
			"%s took a median of %s, and %s of their time went to scheduling and setting up",
			format.Counted(s.CompletedTasks, "task"), millis(median), format.Percent(overhead/max(1, taskTime))))
	}
	return places
}
