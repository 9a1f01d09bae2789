package api

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/status"
)

func (c *call) taskFilterParam(name string) filter {
	return c.filterParam(name, "RUNNING", "SUCCESS", "FAILED", "KILLED", "UNKNOWN")
}

// tasksByID returns a copy of a stage's tasks, and none for a nil stage.
func (c *call) tasksByID(stage *status.Stage, wanted filter) []status.TaskRef {
	if stage == nil {
		return nil
	}
	tasks := slices.Clone(stage.Tasks)
	if len(wanted) > 0 {
		tasks = slices.DeleteFunc(tasks, func(ref status.TaskRef) bool { return !wanted.allows(c.app.TaskStatus(ref).String()) })
	}
	if !slices.IsSortedFunc(tasks, func(a, b status.TaskRef) int { return cmp.Compare(c.app.TaskID(a), c.app.TaskID(b)) }) {
		sortTasks(tasks, c.app.TaskID)
	}
	return tasks
}

// sortTasks sorts tasks by a key, stably. It computes each key once.
func sortTasks[K cmp.Ordered](tasks []status.TaskRef, key func(status.TaskRef) K) {
	type keyed struct {
		key   K
		place int32
		ref   status.TaskRef
	}
	rows := make([]keyed, len(tasks))
	for i, ref := range tasks {
		rows[i] = keyed{key(ref), int32(i), ref}
	}
	slices.SortFunc(rows, func(a, b keyed) int {
		if a.key != b.key {
			return cmp.Compare(a.key, b.key)
		}
		return int(a.place - b.place)
	})
	for i, row := range rows {
		tasks[i] = row.ref
	}
}

// metricOrder is how Spark sorts by a metric: tasks that did not succeed come first, and in reverse.
func (c *call) metricOrder(metric status.Metric) func(status.TaskRef) int64 {
	return func(ref status.TaskRef) int64 {
		value := c.app.TaskMetric(ref, metric)
		if c.app.TaskStatus(ref) != status.TaskSucceeded {
			return -value - 1
		}
		return value
	}
}

func (c *call) taskList() {
	tasks := c.tasksByID(c.stageArg(), c.taskFilterParam("status"))
	offset, length := c.pageParams("offset", 20)
	switch order := cmp.Or(c.query.Get("sortBy"), "ID"); strings.ToUpper(order) {
	case "ID":
	case "RUNTIME", "INCREASING_RUNTIME":
		sortTasks(tasks, c.metricOrder(status.RunTime))
	case "-RUNTIME", "DECREASING_RUNTIME":
		sortTasks(tasks, c.metricOrder(status.RunTime))
		slices.Reverse(tasks)
	default:
		c.reject(notFound(`Bad value for parameter "sortBy". Expected ID, runtime or -runtime, got %q`, order))
	}
	eachRow(c, slices.All, page(tasks, offset, length), c.task)
}

// duration measures a running task up to the last event or write of its application.
func (c *call) duration(t *status.Task) int64 {
	if t.Status.Finished() {
		return t.Duration
	}
	return max(c.opened.LastUpdated, c.app.LastEventTime) - t.LaunchTime
}

func (c *call) task(ref status.TaskRef) {
	c.object(func() {
		t := c.app.Task(ref)
		c.long("taskId", t.ID)
		c.int("index", t.Index)
		c.int("attempt", t.Attempt)
		c.int("partitionId", t.PartitionID)
		c.date("launchTime", t.LaunchTime)
		c.optionalDate("resultFetchStart", t.FetchStart)
		if duration := c.duration(&t); duration > 0 { // Spark gives none for a task of under a millisecond
			c.long("duration", duration)
		}
		c.text("executorId", t.ExecutorID)
		c.text("host", t.Host)
		c.text("status", t.Status.String())
		c.text("taskLocality", t.Locality)
		c.bool("speculative", t.Speculative)
		each(c.key("accumulatorUpdates"), t.Accumulators, c.accumulator)
		if t.Error != "" {
			c.text("errorMessage", t.Error)
		}
		if t.HasMetrics {
			c.key("taskMetrics").object(func() { c.metrics(taskMetrics, func(m status.Metric) { c.longValue(t.Metrics[m]) }) })
		}
		c.properties("executorLogs", c.opened.ExecutorLogs(c.app.Executor(t.ExecutorID)))
		c.long("schedulerDelay", t.SchedulerDelay)
		c.long("gettingResultTime", t.GettingResultTime)
	})
}
