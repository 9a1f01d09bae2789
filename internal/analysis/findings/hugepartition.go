package findings

import (
	"fmt"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func hugePartition(a *analysis) (places []place) {
	for _, s := range a.stages {
		read := s.Totals[status.InputBytes] + s.Totals.Get(status.ShuffleReadBytes)
		if s.claimed || read < hugePartitionBytes {
			continue
		}
		var huge, largest, taskTime int64
		for _, task := range s.Tasks { // also those that failed, as such tasks do
			bytes := a.app.TaskMetric(task, status.InputBytes) + a.app.TaskMetric(task, status.ShuffleReadBytes)
			if bytes >= hugePartitionBytes {
				huge, largest, taskTime = huge+1, max(largest, bytes), taskTime+a.app.TaskMetric(task, status.Duration)
			}
		}
		if huge == 0 {
			continue
		}
		c := a.claim(s, s.tail())
		if pressure := a.work(hugeTaskShare * float64(taskTime) * s.taskCores); pressure.coreTime > c.coreTime {
			c = pressure
		}
		how := "lower spark.sql.files.maxPartitionBytes, drop a coalesce, or store the input in files that can be split"
		if s.readsShuffle() {
			how = "raise spark.sql.shuffle.partitions, or the number given to repartition"
		}
		change := fmt.Sprintf("Use about %s of %s: %s.",
			format.Counted(read/partitionBytes+1, "partition"), format.Size(partitionBytes), how)
		places = append(places, s.place(c, change, "%s read over %d GiB, and the largest %s",
			format.Counted(huge, "task"), hugePartitionBytes/gib, format.Size(largest)))
	}
	return places
}
