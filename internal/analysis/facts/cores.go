package facts

import (
	"cmp"
	"iter"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// Timeline gives the mean number of cores in each of some equal steps of time.
type Timeline struct {
	Start int64     `json:"start"`
	Step  int64     `json:"step"`
	Held  []float64 `json:"held"` // by executors
	Busy  []float64 `json:"busy"` // with a task; never above Held, if the log gives the executors' cores
}

// CoreTimeline divides an application's life into at most the given number of steps.
func CoreTimeline(app *status.App, steps int) Timeline {
	start, end := Span(app)
	step := max(1, ceilDiv(end-start, int64(max(steps, 1))))
	t := Timeline{Start: start, Step: step, Held: spread(held(app), start, end, step), Busy: spread(busy(app), start, end, step)}
	if total(held(app)) > 0 && !executorsMissing(app) {
		// The driver hears of a task's end after it has launched the next on that core.
		for i := range t.Busy {
			t.Busy[i] = min(t.Busy[i], t.Held[i])
		}
	}
	return t
}

// coreTime returns the core-milliseconds that executors held, and those in which they ran a task.
func coreTime(app *status.App) (heldTime, busyTime events.Opt[int64]) {
	h, b := total(held(app)), total(busy(app))
	whole := !jobsMissing(app) && !tasksMissing(app)
	if !executorsMissing(app) && (h > 0 || b == 0 && whole) { // old logs do not give their executors' cores
		heldTime, b = events.Some(h), min(b, h)
	}
	if whole {
		busyTime = events.Some(b)
	}
	return heldTime, busyTime
}

// TaskCores returns how many cores each task of a stage takes.
func TaskCores(app *status.App, stage *status.Stage) int64 {
	if len(stage.Tasks) > 0 {
		if e := app.Executor(app.TaskExecutor(stage.Tasks[0])); e != nil && e.MaxTasks > 0 {
			return int64(max(1, e.TotalCores/e.MaxTasks))
		}
	}
	return 1
}

// A use is some cores from one time to another.
type use struct{ from, to, cores int64 }

func (u use) within(from, to int64) use { return use{max(u.from, from), min(u.to, to), u.cores} }

func held(app *status.App) iter.Seq[use] {
	start, end := Span(app)
	return func(yield func(use) bool) {
		for _, e := range app.Executors {
			if !yield(use{e.AddTime, cmp.Or(e.RemoveTime, end), int64(max(0, e.TotalCores))}.within(start, end)) {
				return
			}
		}
	}
}

func busy(app *status.App) iter.Seq[use] {
	start, end := Span(app)
	return func(yield func(use) bool) {
		for _, stage := range app.Stages {
			cores := TaskCores(app, stage)
			for _, task := range stage.Tasks {
				from := app.TaskLaunchTime(task)
				to := from + app.TaskMetric(task, status.Duration)
				if to == from && !app.TaskStatus(task).Finished() {
					to = cmp.Or(stage.CompletionTime, end)
				}
				if !yield(use{from, to, cores}.within(start, end)) {
					return
				}
			}
		}
	}
}

func total(uses iter.Seq[use]) (coreTime int64) {
	for u := range uses {
		coreTime += max(0, u.to-u.from) * u.cores
	}
	return coreTime
}

// spread returns the mean number of cores in each step. It takes constant time for each use, however many steps it covers.
func spread(uses iter.Seq[use], start, end, step int64) []float64 {
	n := ceilDiv(end-start, step)
	partial, change := make([]int64, n+1), make([]int64, n+2)
	edge := func(at, cores int64) {
		i := (at - start) / step
		partial[i] += cores * (min(start+(i+1)*step, end) - at)
		change[i+1] += cores
	}
	for u := range uses {
		if u.to > u.from {
			edge(u.from, u.cores)
			edge(u.to, -u.cores)
		}
	}
	means, level := make([]float64, n), int64(0)
	for i := range n {
		level += change[i]
		means[i] = float64(level) + float64(partial[i])/float64(min(step, end-start-i*step))
	}
	return means
}

func ceilDiv(a, b int64) int64 { return a/b + min(a%b, 1) }
