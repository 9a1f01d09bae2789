package findings

func retries(a *analysis) (places []place) {
	for _, lost := range a.wasted().errors {
		places = append(places, lost.stage.place(a.work(lost.coreTime),
			"Mend the error. If it comes and goes, retry the one call inside the task, so that the task's other work is kept.",
			"%s, from here on, failed with %s", counted(lost.failed, "attempt"), lost.message))
	}
	return places
}
