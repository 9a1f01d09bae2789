package findings

import (
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/status"
)

// straggler takes the slow tasks that skew has left.
func straggler(a *analysis) (places []place) {
	change := "Set spark.speculation=true, so that a slow task gets a second copy. If the same partition is slow in every run, " +
		"look for a costly record or a call with no timeout."
	if strings.EqualFold(a.app.Environment.SparkProperties.Get("spark.speculation"), "true") {
		change = "Speculation is on and did not help: look in this partition for a costly record or a call with no timeout, " +
			"or lower spark.speculation.quantile."
	}
	for _, s := range a.stages {
		task := s.slowTask()
		if task == nil {
			continue
		}
		detail := ""
		if gc := task.Metrics[status.GCTime]; 2*gc > task.Duration {
			detail = fmt.Sprintf("; it spent %s in garbage collection", millis(gc))
		} else if wait := task.Metrics[status.ShuffleFetchWaitTime]; 2*wait > task.Duration {
			detail = fmt.Sprintf("; it waited %s for shuffle data", millis(wait))
		}
		places = append(places, s.place(a.claim(s, task.delay(s)), change,
			"%s, on %s (executor %s), and its data does not explain that%s", task, task.Host, task.ExecutorID, detail))
	}
	return places
}
