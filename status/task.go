package status

import (
	"math"
	"slices"
)

// TaskStatus is the state of an attempt at a task.
type TaskStatus int

// The states of a task.
const (
	TaskRunning TaskStatus = iota
	TaskGettingResult
	TaskSucceeded
	TaskFailed
	TaskKilled
)

// String spells the state as Spark's API does.
func (s TaskStatus) String() string {
	return [...]string{"RUNNING", "GET RESULT", "SUCCESS", "FAILED", "KILLED"}[s]
}

// Finished reports whether the task has ended, in any way.
func (s TaskStatus) Finished() bool { return s >= TaskSucceeded }

// Task is one attempt at a task.
type Task struct {
	ID                          int64
	Index, Attempt, PartitionID int
	ExecutorID, Host, Locality  string
	Status                      TaskStatus
	Speculative                 bool
	Error                       string
	LaunchTime, FetchStart      int64
	Accumulators                []Accumulator

	Duration, GettingResultTime, SchedulerDelay int64 // 0 until it finishes

	HasMetrics bool
	Metrics    Metrics
}

// NumTasks counts the attempts at tasks in all stages.
func (a *App) NumTasks() int { return a.tasks.rows }

// Task returns all that is known of a task. For one figure of many tasks, [App.TaskMetric] is faster.
func (a *App) Task(ref TaskRef) Task {
	task := a.TaskWithoutError(ref)
	task.Error = a.Text(a.TaskError(ref))
	return task
}

// TaskError returns why a task failed or was killed.
func (a *App) TaskError(ref TaskRef) Trace { return Trace(a.tasks.row(ref).get(columnError)) }

// TaskWithoutError is [App.Task] with Error left empty, which saves putting a stack trace together.
func (a *App) TaskWithoutError(ref TaskRef) Task {
	t, row := &a.tasks, a.tasks.row(ref)
	task := Task{
		ID:                row.get(columnID),
		Index:             int(row.get(columnIndex)),
		Attempt:           int(row.get(columnAttempt)),
		PartitionID:       int(row.get(columnPartition)),
		ExecutorID:        t.text(row, columnExecutor),
		Host:              t.text(row, columnHost),
		Locality:          t.text(row, columnLocality),
		Status:            TaskStatus(row.get(columnStatus)),
		Speculative:       row.get(columnSpeculative) != 0,
		LaunchTime:        row.get(columnLaunchTime),
		FetchStart:        row.get(columnFetchStart),
		Accumulators:      t.accumulators[ref],
		Duration:          row.metric(Duration),
		GettingResultTime: row.metric(GettingResultTime),
		SchedulerDelay:    row.metric(SchedulerDelay),
		HasMetrics:        row.get(columnHasMetrics) != 0,
	}
	row.metrics(&task.Metrics)
	return task
}

// TaskMetric returns one of a task's figures.
func (a *App) TaskMetric(ref TaskRef, metric Metric) int64 { return a.tasks.row(ref).metric(metric) }

// TaskID returns a task's id.
func (a *App) TaskID(ref TaskRef) int64 { return a.tasks.row(ref).get(columnID) }

// TaskLaunchTime returns when a task started.
func (a *App) TaskLaunchTime(ref TaskRef) int64 { return a.tasks.row(ref).get(columnLaunchTime) }

// TaskExecutor returns the id of the executor that ran a task.
func (a *App) TaskExecutor(ref TaskRef) string { return a.tasks.text(a.tasks.row(ref), columnExecutor) }

// TaskLocality returns how near a task ran to its data, such as NODE_LOCAL.
func (a *App) TaskLocality(ref TaskRef) string { return a.tasks.text(a.tasks.row(ref), columnLocality) }

// TaskStatus returns a task's state.
func (a *App) TaskStatus(ref TaskRef) TaskStatus {
	return TaskStatus(a.tasks.row(ref).get(columnStatus))
}

func (r taskRow) metric(metric Metric) int64 {
	if metric < reportedMetrics {
		return r.get(int(metric))
	}
	if local, remote, ok := metric.parts(); ok {
		return r.get(int(local)) + r.get(int(remote))
	}
	duration, fetching := r.get(columnDuration), int64(0)
	if start := r.get(columnFetchStart); start > 0 && duration > 0 {
		fetching = r.get(columnLaunchTime) + duration - start
	}
	switch metric {
	case Duration:
		return duration
	case GettingResultTime:
		return fetching
	}
	working := r.get(int(RunTime)) + r.get(int(DeserializeTime)) + r.get(int(ResultSerializationTime))
	return max(0, duration-working-fetching)
}

// SucceededTasks returns the tasks of a stage that its quantiles are taken over.
func (a *App) SucceededTasks(stage *Stage) []TaskRef {
	return slices.DeleteFunc(slices.Clone(stage.Tasks), func(ref TaskRef) bool { return a.TaskStatus(ref) != TaskSucceeded })
}

// TaskMetrics returns a metric of each task. It reuses buffer's memory.
func (a *App) TaskMetrics(buffer []int64, tasks []TaskRef, metric Metric) []int64 {
	values := slices.Grow(buffer[:0], len(tasks))
	for _, ref := range tasks {
		values = append(values, a.TaskMetric(ref, metric))
	}
	return values
}

// maxSelections is how many quantiles are found sooner one by one than by sorting.
const maxSelections = 8

// Quantiles picks from values as Spark does, without interpolating, and reorders them. Each is 0 if there are none.
func Quantiles(values []int64, levels ...float64) []int64 {
	if len(levels) > maxSelections {
		slices.Sort(values)
	}
	picked, sorted, n := make([]int64, len(levels)), slices.IsSorted(values), float64(len(values))
	for i, level := range levels {
		if n == 0 || math.IsNaN(level) {
			continue
		}
		if rank := int(max(0, min(level*n, n-1))); sorted {
			picked[i] = values[rank]
		} else {
			picked[i] = quickselect(values, rank)
		}
	}
	return picked
}
