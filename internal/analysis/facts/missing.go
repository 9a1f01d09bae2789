package facts

import (
	"math"
	"strings"

	"github.com/sparklog/sparklog/status"
)

// jobsMissing reports whether the log may lack over a tenth of the jobs, whose time would pass for idleness.
func jobsMissing(app *status.App) bool {
	if app.Compacted || len(app.Jobs) == 0 && len(app.Gaps) > 0 {
		return true
	}
	// A gap of one id does not count: a job that fails to start logs nothing. Before Spark 3,
	// neither does an empty job, so there only the ids before the first job count.
	skipsIDs := strings.HasPrefix(app.SparkVersion, "1.") || strings.HasPrefix(app.SparkVersion, "2.")
	var missing, next int
	for i, job := range app.Jobs {
		if gap := job.ID - next; gap > 1 && (i == 0 || !skipsIDs) {
			missing += min(gap, math.MaxInt32) // so that the sum cannot overflow
		}
		next = job.ID + 1
	}
	return missing > len(app.Jobs)/9
}

// tasksMissing reports whether Spark dropped, or was told to leave out, the events of over a tenth of the tasks.
func tasksMissing(app *status.App) bool {
	var tasks, missing int
	for _, stage := range app.Stages {
		if stage.Status == status.StageComplete && stage.SubmissionTime > 0 {
			tasks, missing = tasks+stage.NumTasks, missing+max(0, stage.NumTasks-len(stage.Tasks))
		}
	}
	return missing > tasks/10
}

// executorsMissing reports whether compaction may have dropped executors. In local mode the only one is the driver.
func executorsMissing(app *status.App) bool {
	driver := app.Executor("driver")
	return app.Compacted && (driver == nil || driver.TotalCores == 0)
}
