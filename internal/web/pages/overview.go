package pages

import (
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

func overviewPage(v *appView) {
	account := analyze.Account(v.opened, v.app)
	v.addOutcome(account.Causes)
	v.section("", v.totals())
	v.addFindings(account.Findings)
	if s := v.section("Timeline", v.appTimeline(), v.coresPlot()); !v.summary.CoreTimeBusy.Valid {
		s.Note = "The log lacks jobs or tasks, and this shows only those that it has."
	}
	v.addLongestStages()
	v.addStartupSteps()
}

func (v *appView) addOutcome(causes []facts.Cause) {
	if v.summary.Outcome == facts.Silent {
		n := &notice{Class: "warn", Title: "The log stops without an end",
			Text: "The driver may have been killed, or may still be alive and idle. Only its own output can say which."}
		n.Facts.add("Silent since", timeCell(v.summary.LastEventTime, dateAndTime))
		underWay := slices.DeleteFunc(slices.Clone(v.app.Jobs), func(j *status.Job) bool { return j.Status != status.JobRunning })
		n.Facts.add("Left unfinished", linksCell(underWay, maxLinks, func(j *status.Job) link {
			return link{Text: "job " + decimal(j.ID), Href: v.jobURL(j.ID)}
		}))
		v.section("", n)
	}
	if len(causes) == 0 {
		return
	}
	v.section("", v.causeNotice(causes[0]))
	if others := causes[1:]; len(others) > 0 {
		v.section("Other failures", newTable(v.view, tableOptions{name: "failures", size: 5}, others,
			errorColumn("Error", func(c facts.Cause) string { return c.Message }, v.causeURL),
			timeColumn(v.view, "First seen", func(c facts.Cause) int64 { return c.Time }),
			amountColumn("Jobs", count, func(c facts.Cause) int64 { return int64(c.Jobs) }),
			amountColumn("Tasks", count, func(c facts.Cause) int64 { return int64(c.Tasks) })))
	}
}

// causeURL leads as near to an error as the log tells.
func (v *appView) causeURL(c facts.Cause) string {
	switch {
	case c.TaskID.Valid:
		return v.taskURL(c.StageID.Value, c.StageAttempt, c.TaskID.Value)
	case c.JobID.Valid:
		return v.jobURL(c.JobID.Value)
	case c.ExecutionID.Valid:
		return v.queryURL(c.ExecutionID.Value)
	}
	return ""
}

func (v *appView) causeNotice(c facts.Cause) *notice {
	n := errorNotice(c.Message, c.Detail)
	if !c.Fatal {
		n.Class, n.Title = "warn", "The first failure"
	}
	n.Facts.add("At", timeCell(c.Time, v.clock))
	if c.TaskID.Valid {
		n.Facts.add("Task", cell{Text: decimal(c.TaskID.Value), Href: v.causeURL(c)})
	}
	if c.StageID.Valid {
		n.Facts.add("Stage", v.stageCell(c.StageID.Value, c.StageAttempt))
	}
	if c.JobID.Valid {
		n.Facts.add("Job", cell{Text: decimal(c.JobID.Value), Href: v.jobURL(c.JobID.Value)})
	}
	n.Facts.add("Query", v.queryCell(c.ExecutionID))
	n.Facts.add("Executor", v.executorCell(c.ExecutorID))
	n.Facts.text("Host", c.Host)
	if c.Tasks > 1 || c.Jobs > 1 {
		n.Facts.text("It failed", format.Counted(c.Tasks, "task")+" and "+format.Counted(c.Jobs, "job"))
	}
	if c.Ending != "" {
		n.Text = "The job then ended with: " + c.Ending
	}
	return n
}

func (v *appView) totals() tiles {
	var total status.Metrics
	var failedTasks, lost, executors int
	for _, stage := range v.app.Stages {
		failedTasks += stage.FailedTasks
		for i, n := range stage.Totals {
			total[i] += n
		}
	}
	for _, executor := range v.app.Executors {
		if executor.TotalCores > 0 {
			executors++
		}
		if v.executorState(executor) == lostExecutor {
			lost++
		}
	}
	counted := func(n, bad int, how, href string) cell {
		c := progressCell(n, n, aside{bad, how})
		c.Href = href
		return c
	}
	s := v.summary
	var f factList
	f.text("Duration", duration(v.life.To-v.life.From))
	f.add("Jobs", counted(s.Jobs, s.FailedJobs, "failed", v.base+"jobs/"))
	f.add("Tasks", counted(s.Tasks, failedTasks, "failed", v.base+"stages/"))
	f.add("Executors", counted(executors, lost, "lost", v.base+"executors/"))
	switch {
	case !s.CoreTimeBusy.Valid:
		f.add("Cores busy", cell{Text: "unknown", Sub: "the log lacks jobs or tasks"})
	case !s.CoreTimeHeld.Valid:
		f.add("Cores busy", cell{Text: "unknown", Sub: "the log gives no cores"})
	case s.CoreTimeHeld.Value > 0:
		f.add("Cores busy", cell{Text: permille(busyShare(&s)), Sub: "of " + format.CoreTime(s.CoreTimeHeld.Value)})
	}
	f.amount("Input", size, total[status.InputBytes])
	f.amount("Shuffled", size, total[status.ShuffleWriteBytes])
	f.amount("Spilled", size, total[status.DiskBytesSpilled])
	f.amount("Output", size, total[status.OutputBytes])
	return tiles(f)
}

func (v *appView) appTimeline() *timeline {
	tracks := []chart.Track{v.executorTrack()}
	if len(v.app.Executions) > 0 {
		tracks = append(tracks, v.queryTrack())
	}
	return v.newTimeline(v.life, v.legend(), append(tracks, v.jobTrack(v.app.Jobs))...)
}

func (v *appView) coresPlot() *chart.Plot {
	w := v.window(v.life)
	// Finer steps over the whole life leave as many in a narrow window.
	const steps, finest = 160, 50_000
	cores := facts.CoreTimeline(v.app, int(min(finest, steps*float64(v.life.Length())/float64(w.Length()))))
	first := int(min(int64(len(cores.Held)), max(0, w.From-cores.Start)/cores.Step))
	end := int(min(int64(len(cores.Held)), max(0, w.To-cores.Start)/cores.Step+1))
	offset := func(i int) int64 { return int64(first+i) * cores.Step }
	samples := chart.Samples{
		Count: end - first,
		Time:  func(i int) int64 { return cores.Start + offset(i) },
		Name:  func(i, _ int) string { return duration(offset(i)) + " after the start" },
	}
	series := []chart.Series{
		{Name: "cores held", Class: "held", Style: chart.Area, Value: func(i int) float64 { return cores.Held[first+i] }},
		{Name: "cores busy", Class: "c1", Style: chart.Area, Value: func(i int) float64 { return cores.Busy[first+i] }},
	}
	if !v.summary.CoreTimeHeld.Valid {
		series = series[1:]
	}
	return chart.NewPlot(w, 9, countUnit, samples, series...)
}

func (v *appView) addLongestStages() {
	ran := slices.DeleteFunc(slices.Clone(v.app.Stages), func(s *status.Stage) bool { return s.SubmissionTime == 0 })
	if len(ran) > 0 {
		v.section("Where the time went", v.stageTable(tableOptions{name: "stages", sort: "-duration", size: 8}, ran, v.stageState)).
			Note = "The stages that ran, the longest first."
	}
}

func (v *appView) addStartupSteps() {
	steps := v.app.StartupSteps
	if len(steps) == 0 {
		return
	}
	microseconds := func(n int64) string { return fmt.Sprintf("%.2f ms", float64(n)/1000) }
	v.section("Start-up steps", newTable(v.view, tableOptions{name: "steps"}, steps,
		idColumn("Step", func(s events.StartupStep) int64 { return int64(s.Number) }, func(events.StartupStep) string { return "" }),
		textColumn("Name", func(s events.StartupStep) string { return s.Name }),
		stateColumn("Status", func(s events.StartupStep) state {
			if s.Off {
				return state{"off", "idle"}
			}
			return state{"done", "ok"}
		}),
		barColumn("Duration", microseconds, func(s events.StartupStep) int64 { return s.Duration }),
		proseColumn("Detail", func(s events.StartupStep) string { return s.Detail })))
}
