package facts

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/status"
)

// A Level is a number of cores that changes over time.
type Level struct{ steps []levelStep }

type levelStep struct {
	time   int64
	cores  float64 // from then on
	before float64 // core-milliseconds until then
}

// CoresHeld returns the level of executors' cores.
func CoresHeld(app *status.App) Level {
	var changes []levelStep
	for u := range held(app) {
		if u.to > u.from {
			changes = append(changes, levelStep{time: u.from, cores: float64(u.cores)}, levelStep{time: u.to, cores: -float64(u.cores)})
		}
	}
	return newLevel(changes)
}

// CoresBusy returns the level of cores that ran a task, taking each stage's work as even.
func CoresBusy(app *status.App) Level {
	var changes []levelStep
	_, end := Span(app)
	for _, stage := range app.Stages {
		if from, to := stage.FirstLaunchTime, cmp.Or(stage.CompletionTime, end); from > 0 && to > from {
			cores := float64(TaskTime(stage)*TaskCores(app, stage)) / float64(to-from)
			changes = append(changes, levelStep{time: from, cores: cores}, levelStep{time: to, cores: -cores})
		}
	}
	return newLevel(changes)
}

func newLevel(steps []levelStep) Level {
	slices.SortFunc(steps, func(a, b levelStep) int { return cmp.Compare(a.time, b.time) })
	for i := 1; i < len(steps); i++ {
		last := steps[i-1]
		steps[i].cores += last.cores
		steps[i].before = last.before + last.cores*float64(steps[i].time-last.time)
	}
	return Level{steps}
}

// Mean returns the mean number of cores between two times.
func (l Level) Mean(from, to int64) float64 {
	to = max(to, from+1)
	return (l.until(to) - l.until(from)) / float64(to-from)
}

func (l Level) until(time int64) float64 {
	i, _ := slices.BinarySearchFunc(l.steps, time, func(s levelStep, t int64) int { return cmp.Compare(s.time, t) })
	if i == 0 {
		return 0
	}
	last := l.steps[i-1]
	return last.before + last.cores*float64(time-last.time)
}
