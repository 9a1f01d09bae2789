package findings

import (
	"fmt"

	"github.com/sparklog/sparklog/internal/text/format"
)

func fewTasks(a *analysis) (places []place) {
	if !a.summary.CoreTimeIdle().Valid { // work that the log lacks may have filled the cores
		return nil
	}
	for _, s := range a.stages {
		if s.claimed || s.duration() < fewTasksDuration || float64(s.NumTasks) > fewTasksShare*s.slots+0.01 {
			continue
		}
		if s.Attempt > 0 { // it runs only the partitions that were lost
			continue
		}
		used := a.busy.Mean(s.from, s.to) / max(1, a.held.Mean(s.from, s.to)) // other stages may have filled the cores
		if used > fewTasksShare+0.01 {
			continue
		}
		how := "repartition the input, lower spark.sql.files.maxPartitionBytes, or give a JDBC source numPartitions"
		if s.readsShuffle() {
			how = "drop a coalesce or a window with no partitioning, or raise spark.sql.shuffle.partitions"
		}
		change := fmt.Sprintf("Give the stage at least %.0f tasks: %s. If its work cannot be divided, ask for fewer cores.", s.slots, how)
		places = append(places, s.place(a.claim(s, min(s.critical, s.duration())*(1-used)), change,
			"%s ran for %s where %.0f could run at once", format.Counted(s.NumTasks, "task"), millis(s.duration()), s.slots))
	}
	return places
}
