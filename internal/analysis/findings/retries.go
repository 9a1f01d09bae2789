package findings

import "github.com/sparklog/sparklog/internal/text/format"

func retries(a *analysis) (places []place) {
	for _, lost := range a.waste.errors {
		change := "Fix the error. If it comes and goes, retry the one call inside the task, so that the task's other work is kept."
		if lost.outOfMemory() {
			change = "Use more, smaller partitions, or give each task more of the memory that ran out."
		}
		places = append(places, lost.stage.place(a.work(lost.coreTime), change,
			"%s in this and later stages failed with %s", format.Counted(lost.failed, "attempt"), lost.message))
	}
	return places
}
