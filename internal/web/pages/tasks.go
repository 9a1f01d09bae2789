package pages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

func (v *appView) taskState(ref status.TaskRef) state {
	switch v.app.TaskStatus(ref) {
	case status.TaskSucceeded:
		return succeeded
	case status.TaskFailed:
		return failed
	case status.TaskKilled:
		return killed
	}
	return v.underWay()
}

// taskDuration counts a task with no end until its stage's.
func (v *appView) taskDuration(stage *status.Stage, ref status.TaskRef) int64 {
	if v.app.TaskStatus(ref).Finished() {
		return v.app.TaskMetric(ref, status.Duration)
	}
	return v.elapsed(v.app.TaskLaunchTime(ref), stage.CompletionTime)
}

func (v *appView) taskError(ref status.TaskRef) string {
	if v.app.TaskStatus(ref) == status.TaskSucceeded {
		return ""
	}
	return v.app.Text(v.app.TaskError(ref))
}

// chooseTask leads to this page with all that is known of a task on it.
func (v *appView) chooseTask(ref status.TaskRef) string {
	return v.with("task", decimal(v.app.TaskID(ref))) + "#task"
}

func (v *appView) addTasks(stage *status.Stage) {
	type row = status.TaskRef
	app, options := v.app, tableOptions{sort: "index", size: 25}
	tasks, controls := filtered(v.view, options, "Search by task id, executor, host, locality or error", stage.Tasks, v.taskState,
		func(words search, ref row) bool {
			task := app.Task(ref)
			return words.in(decimal(task.ID), task.ExecutorID, task.Host, task.Locality, task.Error)
		})
	columns := []column[row]{
		idColumn("Index", func(ref row) int64 { return int64(app.TaskWithoutError(ref).Index) }, func(row) string { return "" }).
			showing(func(ref row) cell { return indexCell(app.Task(ref)) }),
		idColumn("Task", app.TaskID, v.chooseTask),
		stateColumn("Status", v.taskState),
		executorColumn(v, app.TaskExecutor),
		textColumn("Host", func(ref row) string { return app.TaskWithoutError(ref).Host }),
		timeColumn(v.view, "Launched", app.TaskLaunchTime),
		barColumn("Duration", duration, func(ref row) int64 { return v.taskDuration(stage, ref) }),
	}
	everything := v.query.Get("metrics") == "all"
	for _, metric := range taskMetrics[1:] {
		if !metric.neverMeasured(stage) && (everything || metric.unit != nil) {
			columns = append(columns,
				amountColumn(metric.title, metric.format, func(ref row) int64 { return app.TaskMetric(ref, metric.Metric) }))
		}
	}
	if everything {
		columns = append(columns,
			textColumn("Locality", app.TaskLocality),
			textColumn("Accumulators", func(ref row) string { return accumulatorUpdates(app.TaskWithoutError(ref)) }),
			logsColumn(v, func(ref row) *status.Executor { return app.Executor(app.TaskExecutor(ref)) }))
	}
	columns = append(columns, errorColumn("Error", v.taskError, v.chooseTask))
	controls.Views = links{
		{Text: "Main metrics", Href: v.with("metrics", ""), Current: !everything},
		{Text: "All metrics", Href: v.with("metrics", "all"), Current: everything},
	}
	v.section("Tasks", controls, newTable(v.view, options, tasks, columns...))
}

func accumulatorUpdates(task status.Task) string {
	update := func(a status.Accumulator) string { return accumulatorName(a) + ": " + clip(a.Update.Value, maxWord) }
	return strings.Join(mapped(firstOf(task.Accumulators, maxLinks), update), ", ")
}

func indexCell(task status.Task) cell {
	c := cell{Text: decimal(task.Index)}
	switch {
	case task.Speculative:
		c.Sub = "speculative"
	case task.Attempt > 0:
		c.Sub = fmt.Sprintf("retry %d", task.Attempt)
	}
	return c
}

// addChosenTask shows the task that the parameter task names.
func (v *appView) addChosenTask(stage *status.Stage) {
	id, ok := v.number("task")
	if !ok {
		return
	}
	i := slices.IndexFunc(stage.Tasks, func(ref status.TaskRef) bool { return v.app.TaskID(ref) == id })
	if i < 0 {
		v.section("Task", remark(fmt.Sprintf("The log has no start of a task %d in this stage.", id)))
		return
	}
	ref := stage.Tasks[i]
	task := v.app.Task(ref)
	var f factList
	f.add("Status", v.taskState(ref).cell())
	f.add("Index", indexCell(task))
	f.add("Executor", v.executorCell(task.ExecutorID))
	f.text("Host", task.Host)
	f.text("Locality", task.Locality)
	f.add("Logs", logsCell(v.opened.ExecutorLogs(v.app.Executor(task.ExecutorID))))
	f.add("Launched", timeCell(task.LaunchTime, dateAndTime+".000"))
	f.text("Duration", duration(v.taskDuration(stage, ref)))
	for _, metric := range taskMetrics[1:] {
		f.amount(metric.title, metric.format, v.app.TaskMetric(ref, metric.Metric))
	}
	for _, a := range firstOf(task.Accumulators, maxLinks) {
		f.text(clip(accumulatorName(a), maxWord), a.Update.Or(a.Value))
	}
	s := v.section(fmt.Sprintf("Task %d", id), f)
	s.ID, s.Close = "task", v.with("task", "")
	if task.Error != "" {
		s.Blocks = append(s.Blocks, newListing(task.Error))
	}
}

// addTaskErrors groups the errors of a stage's tasks, leaving aside the numbers in them.
func (v *appView) addTaskErrors(stage *status.Stage) {
	if stage.FailedTasks+stage.KilledTasks == 0 {
		return
	}
	type group struct {
		first     status.TaskRef
		tasks     int64
		executors map[string]bool
	}
	var groups []*group
	byPattern := map[string]*group{}
	for _, ref := range stage.Tasks {
		text := v.taskError(ref)
		if strings.TrimSpace(text) == "" {
			continue
		}
		pattern := facts.Pattern(facts.Headline(text))
		if byPattern[pattern] == nil {
			byPattern[pattern] = &group{first: ref, executors: map[string]bool{}}
			groups = append(groups, byPattern[pattern])
		}
		byPattern[pattern].tasks++
		byPattern[pattern].executors[v.app.TaskExecutor(ref)] = true
	}
	if len(groups) > 0 {
		v.section("Errors of tasks", newTable(v.view, tableOptions{name: "errors", size: 5}, groups,
			stateColumn("Status", func(g *group) state { return v.taskState(g.first) }),
			errorColumn("Error", func(g *group) string { return v.taskError(g.first) },
				func(g *group) string { return v.chooseTask(g.first) }),
			amountColumn("Tasks", count, func(g *group) int64 { return g.tasks }),
			amountColumn("Executors", count, func(g *group) int64 { return int64(len(g.executors)) })))
	}
}
