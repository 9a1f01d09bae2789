package pages

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

func stagePage(v *appView) {
	attempt, hasAttempt := v.number("attempt")
	stage := lookUp(v, "stage", func(id int) (found *status.Stage) {
		for _, stage := range v.app.Stages {
			if stage.ID == id && (found == nil || !hasAttempt || int64(stage.Attempt) == attempt) {
				found = stage
			}
		}
		return found
	})
	if stage == nil {
		return
	}
	if hasAttempt && int64(stage.Attempt) != attempt {
		v.notFound("Stage %d has no attempt %d.", stage.ID, attempt)
		return
	}
	v.heading(fmt.Sprintf("Stage %s: %s", facts.StageNumber(stage.ID, stage.Attempt), shortTitle(stageTitle(stage))))
	v.section("", v.stageFacts(stage))
	if stage.Failure.Valid {
		v.addFailure(v.app.Text(stage.Failure.Value))
	}
	v.addChosenTask(stage)
	if len(stage.Tasks) > 0 {
		v.addTaskErrors(stage)
		v.addDistributions(stage)
		v.section("Task timeline", v.taskTimeline(stage))
		v.section("By executor", v.stageExecutorTable(stage))
		v.addTasks(stage)
	} else if stage.Status == status.StageSkipped {
		v.section("", remark("This stage never ran: its output was already there, or its job ended first."))
	}
	if len(stage.Accumulators) > 0 {
		v.section("Accumulators", newTable(v.view, tableOptions{name: "accumulators", size: 20}, stage.Accumulators,
			proseColumn("Name", accumulatorName),
			proseColumn("Value", func(a status.Accumulator) string { return a.Value })))
	}
	if len(stage.RDDs) > 0 {
		v.section("Graph", stageGraph(stage))
	}
	v.wholeDescription(stage.Description.Value)
	v.foldedText("Call site", stage.Name+"\n\n"+stage.Details)
}

func accumulatorName(a status.Accumulator) string { return a.Name.Or("accumulator " + decimal(a.ID)) }

func (v *appView) stageFacts(stage *status.Stage) (f factList) {
	f.add("Status", v.stageState(stage).cell())
	f.add("Submitted", timeCell(stage.SubmissionTime, dateAndTime))
	f.amount("Duration", duration, v.elapsed(stage.SubmissionTime, stage.CompletionTime))
	f.add("Tasks", v.stageTasksCell(stage))
	f.add("Skew", v.skewOf(stage).cell())
	if s := stage.Speculation; s != nil {
		f.add("Speculative tasks", progressCell(stage.Speculated, stage.Speculated,
			aside{s.CompletedTasks, "succeeded"}, aside{s.ActiveTasks, v.underWay().word},
			aside{s.FailedTasks, "failed"}, aside{s.KilledTasks, "killed"}))
	}
	f.amount("Run time", duration, stage.Totals[status.RunTime])
	f.add("Input", flowCell(stage.Totals[status.InputBytes], stage.Totals[status.InputRecords]))
	f.add("Output", flowCell(stage.Totals[status.OutputBytes], stage.Totals[status.OutputRecords]))
	f.add("Shuffle read", flowCell(stage.Totals.Get(status.ShuffleReadBytes), stage.Totals[status.ShuffleReadRecords]))
	f.add("Shuffle write", flowCell(stage.Totals[status.ShuffleWriteBytes], stage.Totals[status.ShuffleWriteRecords]))
	f.add("Spill", spillCell(stage.Totals[status.DiskBytesSpilled], stage.Totals[status.MemoryBytesSpilled]))
	f.add("Job", linksCell(stage.JobIDs, maxLinks, v.jobLink))
	if len(stage.JobIDs) > 0 {
		f.add("Query", v.queryCell(v.app.Job(stage.JobIDs[0]).ExecutionID))
	}
	if attempts := v.app.StageAttempts(stage.ID); len(attempts) > 1 {
		f.add("Attempts", linksCell(attempts, maxLinks, func(s *status.Stage) link {
			return link{Text: decimal(s.Attempt), Href: v.stageURL(s.ID, s.Attempt), Current: s == stage}
		}))
	}
	f.text("Locality", v.localities(stage))
	f.text("Pool", ownPool(stage))
	f.amount("Resource profile", count, int64(stage.ResourceProfileID))
	return f
}

// localities counts tasks by how near they ran to their data.
func (v *appView) localities(stage *status.Stage) string {
	tasks := map[string]int64{}
	for _, ref := range stage.Tasks {
		tasks[v.app.TaskLocality(ref)]++
	}
	var words []string
	for _, level := range slices.Sorted(maps.Keys(tasks)) {
		words = append(words, count(tasks[level])+" "+strings.ToLower(strings.ReplaceAll(level, "_", " ")))
	}
	return strings.Join(words, ", ")
}

func flowCell(bytes, records int64) cell {
	if bytes == 0 && records == 0 {
		return cell{}
	}
	return cell{Text: size(bytes), Sub: format.Counted(records, "record")}
}

func spillCell(disk, memory int64) cell {
	if disk == 0 && memory == 0 {
		return cell{}
	}
	return cell{Text: size(disk), Sub: size(memory) + " in memory"}
}

// A taskMetric is a figure that every task has, with its name and unit.
type taskMetric struct {
	status.Metric
	title  string
	format func(int64) string
	unit   *chart.Unit // for a histogram; nil if it gets none
}

var taskMetrics = []taskMetric{
	{status.Duration, "Duration", duration, &durationUnit},
	{status.RunTime, "Run time", duration, nil},
	{status.CPUTime, "CPU time", format.Nanoseconds, nil},
	{status.GCTime, "GC time", duration, &durationUnit},
	{status.InputBytes, "Input", size, &sizeUnit},
	{status.InputRecords, "Input records", count, nil},
	{status.OutputBytes, "Output", size, &sizeUnit},
	{status.OutputRecords, "Output records", count, nil},
	{status.ShuffleReadBytes, "Shuffle read", size, &sizeUnit},
	{status.ShuffleReadRecords, "Shuffle read records", count, nil},
	{status.ShuffleRemoteBytes, "Shuffle remote read", size, nil},
	{status.ShuffleFetchWaitTime, "Shuffle fetch wait", duration, nil},
	{status.ShuffleWriteBytes, "Shuffle write", size, &sizeUnit},
	{status.ShuffleWriteRecords, "Shuffle write records", count, nil},
	{status.ShuffleWriteTime, "Shuffle write time", format.Nanoseconds, nil},
	{status.MemoryBytesSpilled, "Spill from memory", size, nil},
	{status.DiskBytesSpilled, "Spill", size, &sizeUnit},
	{status.PeakExecutionMemory, "Peak execution memory", size, nil},
	{status.SchedulerDelay, "Scheduler delay", duration, nil},
	{status.DeserializeTime, "Deserialization", duration, nil},
	{status.ResultSerializationTime, "Result serialization", duration, nil},
	{status.GettingResultTime, "Getting result", duration, nil},
	{status.ResultSize, "Result size", size, nil},
}

// neverMeasured reports whether the stage's totals show that the metric is zero for all its tasks.
func (m taskMetric) neverMeasured(stage *status.Stage) bool {
	return m.Metric <= status.ShuffleBlocks && stage.Totals.Get(m.Metric) == 0
}

// addDistributions shows the quantiles of the successful tasks, a histogram, and what all tasks spent their time on.
func (v *appView) addDistributions(stage *status.Stage) {
	tasks := v.app.SucceededTasks(stage)
	if len(tasks) == 0 {
		return
	}
	quantiles := &table{Headers: []header{{Title: "Metric"}}}
	levels := []float64{0, 0.25, 0.5, 0.75, 0.95, 1}
	for _, title := range []string{"Min", "25%", "Median", "75%", "95%", "Max"} {
		quantiles.Headers = append(quantiles.Headers, header{Title: title, Class: "number"})
	}
	var histogram *chart.Histogram
	var choices links
	var values []int64
	for _, metric := range taskMetrics {
		if metric.neverMeasured(stage) {
			continue
		}
		values = v.app.TaskMetrics(values, tasks, metric.Metric)
		if slices.Max(values) == 0 && metric.Metric != status.Duration {
			continue
		}
		row := []tableCell{{Value: cell{Text: metric.title}}}
		for _, value := range status.Quantiles(values, levels...) {
			row = append(row, tableCell{"number", cell{Text: metric.format(value)}})
		}
		quantiles.Rows = append(quantiles.Rows, row)
		if metric.unit == nil {
			continue
		}
		chosen := histogram == nil || v.query.Get("histogram") == slug(metric.title)
		choices = append(choices, link{Text: metric.title, Href: v.with("histogram", slug(metric.title)), Current: chosen})
		if chosen {
			choices[0].Current = len(choices) == 1
			histogram = chart.NewHistogram(values, *metric.unit, countUnit)
		}
	}
	s := v.section("Quantiles", quantiles)
	s.Class, s.Note = "larger dense", "Of "+format.Counted(len(tasks), "successful task")+"."
	v.section("Histogram", choices, histogram, subheading("Where the tasks spent their time"), v.timeSpent(stage)).Class = "smaller"
}

func (v *appView) timeSpent(stage *status.Stage) breakdown {
	phases := phasesOf(func(metric status.Metric) (total int64) {
		for _, ref := range stage.Tasks {
			total += v.app.TaskMetric(ref, metric)
		}
		return total
	})
	return newBreakdown(phases, 0.5)
}

// phasesOf divides the time of a task, or of many, in the order in which it is spent.
func phasesOf(metric func(status.Metric) int64) []chart.Phase {
	fetching, writing := metric(status.ShuffleFetchWaitTime), metric(status.ShuffleWriteTime)/1e6
	return []chart.Phase{
		{Class: "c2", Label: "scheduling", Amount: metric(status.SchedulerDelay)},
		{Class: "c3", Label: "deserializing", Amount: metric(status.DeserializeTime)},
		{Class: "c4", Label: "waiting for shuffle", Amount: fetching},
		{Class: "ok", Label: "computing", Amount: metric(status.RunTime) - fetching - writing},
		{Class: "c1", Label: "writing shuffle", Amount: writing},
		{Class: "c5", Label: "sending the result", Amount: metric(status.ResultSerializationTime) + metric(status.GettingResultTime)},
	}
}

func (v *appView) taskTimeline(stage *status.Stage) *timeline {
	whole := chart.Window{From: cmp.Or(stage.SubmissionTime, stage.FirstLaunchTime), To: stage.CompletionTime}
	spans := map[string][]chart.Span{}
	for _, ref := range stage.Tasks {
		start, executor := v.app.TaskLaunchTime(ref), v.app.TaskExecutor(ref)
		span := v.span(int(ref), start, start+v.taskDuration(stage, ref), v.taskState(ref))
		spans[executor], whole.To = append(spans[executor], span), max(whole.To, span.End)
	}
	describe := func(i int) chart.Detail {
		ref := status.TaskRef(i)
		task, s := v.app.TaskWithoutError(ref), v.taskState(ref)
		detail := chart.Detail{Href: v.chooseTask(ref),
			Hint: fmt.Sprintf("Task %d (index %d), %s, %s", task.ID, task.Index, s.word, duration(v.taskDuration(stage, ref)))}
		if s == succeeded {
			detail.Phases = phasesOf(func(m status.Metric) int64 { return v.app.TaskMetric(ref, m) })
		}
		return detail
	}
	ids := slices.SortedFunc(maps.Keys(spans), func(a, b string) int {
		return cmp.Or(cmp.Compare(executorNumber(a), executorNumber(b)), cmp.Compare(a, b))
	})
	var tracks []chart.Track
	for group := range slices.Chunk(ids, (len(ids)+chart.MaxTracks-1)/chart.MaxTracks) {
		track := chart.Track{Title: clip(group[0], maxWord), Href: v.executorURL(group[0]), Describe: describe}
		if len(group) > 1 {
			track.Title, track.Href = track.Title+" to "+clip(group[len(group)-1], maxWord), ""
		} else if executorNumber(group[0]) >= 0 {
			track.Title = "executor " + track.Title
		}
		for _, id := range group {
			track.Spans = append(track.Spans, spans[id]...)
			if executor := v.app.Executor(id); executor != nil {
				track.Lanes += executor.MaxTasks
			}
		}
		tracks = append(tracks, track)
	}
	legend := append(phasesOf(func(status.Metric) int64 { return 0 }), failed.inLegend(), killed.inLegend(), v.underWay().inLegend())
	return v.newTimeline(whole, legend, tracks...)
}

func (v *appView) stageExecutorTable(stage *status.Stage) *table {
	type row = *status.StageExecutor
	flow := func(title string, figures func(row) (bytes, records int64)) column[row] {
		return amountColumn(title, size, func(e row) int64 { bytes, records := figures(e); return cmp.Or(bytes, records) }).
			showing(func(e row) cell { return flowCell(figures(e)) })
	}
	return newTable(v.view, tableOptions{name: "executors", sort: "executor", size: 10}, stage.Executors,
		executorColumn(v, func(e row) string { return e.ID }),
		textColumn("Host", func(e row) string {
			if executor := v.app.Executor(e.ID); executor != nil {
				return executor.HostPort()
			}
			return ""
		}),
		barColumn("Task time", duration, func(e row) int64 { return e.TaskTime }),
		amountColumn("Succeeded", count, func(e row) int64 { return int64(e.SucceededTasks) }),
		amountColumn("Failed", count, func(e row) int64 { return int64(e.FailedTasks) }),
		amountColumn("Killed", count, func(e row) int64 { return int64(e.KilledTasks) }),
		textColumn("Excluded", func(e row) string { return yesOrBlank(e.Excluded) }),
		flow("Input", func(e row) (int64, int64) { return e.InputBytes, e.InputRecords }),
		flow("Output", func(e row) (int64, int64) { return e.OutputBytes, e.OutputRecords }),
		flow("Shuffle read", func(e row) (int64, int64) { return e.ShuffleReadBytes, e.ShuffleReadRecords }),
		flow("Shuffle write", func(e row) (int64, int64) { return e.ShuffleWriteBytes, e.ShuffleWriteRecords }),
		amountColumn("Spill", size, func(e row) int64 { return e.DiskBytesSpilled }).
			showing(func(e row) cell { return spillCell(e.DiskBytesSpilled, e.MemoryBytesSpilled) }),
		amountColumn("Peak heap", size, func(e row) int64 { return e.Peak.Metrics().JVMHeapMemory }),
		logsColumn(v, func(e row) *status.Executor { return v.app.Executor(e.ID) }))
}

func yesOrBlank(yes bool) string {
	if yes {
		return "yes"
	}
	return ""
}
