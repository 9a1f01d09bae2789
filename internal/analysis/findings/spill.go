package findings

import (
	"fmt"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func spill(a *analysis) (places []place) {
	for _, s := range a.stages {
		disk, memory := s.Totals[status.DiskBytesSpilled], s.Totals[status.MemoryBytesSpilled]
		if disk <= 0 {
			continue
		}
		var tasks, most, taskTime int64
		for _, task := range s.Tasks {
			if a.app.TaskMetric(task, status.DiskBytesSpilled) > 0 {
				tasks, taskTime = tasks+1, taskTime+a.app.TaskMetric(task, status.Duration)
				most = max(most, a.app.TaskMetric(task, status.MemoryBytesSpilled))
			}
		}
		time := min(second*(float64(disk)/spillDiskRate+float64(memory)/spillMemoryRate), spillMostShare*float64(taskTime))
		change := fmt.Sprintf("Use more partitions (spark.sql.shuffle.partitions), or give each task up to %s more memory: "+
			"raise spark.executor.memory, or lower spark.executor.cores.", format.Size(most))
		places = append(places, s.place(a.work(time*s.taskCores), change, "%d of %s spilled %s from memory, which took %s on disk",
			tasks, format.Counted(len(s.Tasks), "task"), format.Size(memory), format.Size(disk)))
	}
	return places
}
