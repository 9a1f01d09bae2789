package api

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

// The columns of the task table on Spark's stage page, by title.
var (
	metricColumns = map[string]status.Metric{
		"Scheduler Delay":              status.SchedulerDelay,
		"Task Deserialization Time":    status.DeserializeTime,
		"GC Time":                      status.GCTime,
		"Result Serialization Time":    status.ResultSerializationTime,
		"Getting Result Time":          status.GettingResultTime,
		"Peak Execution Memory":        status.PeakExecutionMemory,
		"Input Size / Records":         status.InputBytes,
		"Output Size / Records":        status.OutputBytes,
		"Shuffle Read Fetch Wait Time": status.ShuffleFetchWaitTime,
		"Shuffle Read Size / Records":  status.ShuffleReadBytes,
		"Shuffle Remote Reads":         status.ShuffleRemoteBytes,
		"Shuffle Write Time":           status.ShuffleWriteTime,
		"Shuffle Write Size / Records": status.ShuffleWriteBytes,
		"Spill (Memory)":               status.MemoryBytesSpilled,
		"Spill (Disk)":                 status.DiskBytesSpilled,
		"Duration":                     status.RunTime,
	}
	numberColumns = map[string]func(status.Task) int64{
		"ID":          func(t status.Task) int64 { return t.ID },
		"Index":       func(t status.Task) int64 { return int64(t.Index) },
		"Attempt":     func(t status.Task) int64 { return int64(t.Attempt) },
		"Launch Time": func(t status.Task) int64 { return t.LaunchTime },
	}
	textColumns = map[string]func(status.Task) string{
		"Status":         func(t status.Task) string { return t.Status.String() },
		"Locality Level": func(t status.Task) string { return t.Locality },
		"Executor ID":    func(t status.Task) string { return t.ExecutorID },
		"Logs":           func(t status.Task) string { return t.ExecutorID },
		"Host":           func(t status.Task) string { return t.Host },
		"Errors":         func(t status.Task) string { return strings.Clone(t.Error[:min(len(t.Error), maxSortKey)]) },
		"Accumulators": func(t status.Task) string {
			if len(t.Accumulators) == 0 {
				return ""
			}
			return t.Accumulators[0].Name.Value + ":" + t.Accumulators[0].Value
		},
	}
)

// maxSortKey is how many bytes of an error decide its place. The keys of all tasks are held at once.
const maxSortKey = 512

func (c *call) taskTable() {
	tasks := c.tasksByID(c.stageArg(), nil)
	total := c.intParam("numTasks", len(tasks))
	filtered := total
	if search := strings.ToLower(c.query.Get("search[value]")); search != "" {
		tasks = slices.DeleteFunc(tasks, func(ref status.TaskRef) bool { return !c.rowContains(c.app.Task(ref), search) })
		filtered = len(tasks)
	}

	title := c.query.Get("columnNameToSort")
	if metric, ok := metricColumns[title]; ok {
		sortTasks(tasks, c.metricOrder(metric))
	} else if number, ok := numberColumns[title]; ok {
		sortTasks(tasks, func(ref status.TaskRef) int64 { return number(c.app.TaskWithoutError(ref)) })
	} else if text, ok := textColumns[title]; ok {
		sortTasks(tasks, func(ref status.TaskRef) string { return text(c.app.Task(ref)) })
	} else {
		c.reject(badRequest(`Bad value for parameter "columnNameToSort". Expected the title of a column, got %q`, title))
	}
	if !strings.EqualFold(c.query.Get("order[0][dir]"), "asc") {
		slices.Reverse(tasks)
	}

	if c.query.Get("length") == "-1" { // the table's "All"
		c.query.Del("length")
	}
	start, length := c.pageParams("start", math.MaxInt)
	c.object(func() {
		c.int("recordsFiltered", filtered)
		c.key("aaData")
		eachRow(c, slices.All, page(tasks, start, length), c.task)
		c.text("recordsTotal", strconv.Itoa(total))
	})
}

// rowContains reports whether a cell of the task's row holds the lower-case text.
func (c *call) rowContains(t status.Task, text string) bool {
	m := &t.Metrics
	cells := []string{t.ExecutorID, t.Host, t.Status.String(), t.Locality, t.Error, strconv.FormatBool(t.Speculative)}
	for _, n := range []int64{t.ID, int64(t.Index), int64(t.Attempt), m[status.InputRecords], m[status.OutputRecords],
		m[status.ShuffleReadRecords], m[status.ShuffleWriteRecords]} {
		cells = append(cells, strconv.FormatInt(n, 10))
	}
	for _, ms := range []int64{c.duration(&t), t.SchedulerDelay, t.GettingResultTime, m[status.DeserializeTime], m[status.RunTime],
		m[status.GCTime], m[status.ResultSerializationTime], m[status.ShuffleFetchWaitTime], m[status.ShuffleWriteTime] / 1e6} {
		cells = append(cells, format.Millis(ms))
	}
	for _, size := range []status.Metric{status.MemoryBytesSpilled, status.DiskBytesSpilled, status.PeakExecutionMemory,
		status.InputBytes, status.OutputBytes, status.ShuffleReadBytes, status.ShuffleRemoteBytes, status.ShuffleWriteBytes} {
		cells = append(cells, format.Bytes(m.Get(size)))
	}
	for _, a := range t.Accumulators {
		cells = append(cells, a.Name.Value, a.Value)
	}
	return slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(strings.ToLower(cell), text) })
}
