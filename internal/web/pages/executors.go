package pages

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

var lostExecutor = state{"lost", "bad"}

func (v *appView) executorState(e *status.Executor) state {
	switch {
	case lossReason(e) != "":
		return lostExecutor
	case e.Removed:
		return state{"released", "idle"}
	case e.Excluded:
		return state{"excluded", "warn"}
	case v.running():
		return state{"active", "run"}
	}
	return state{"kept to the end", "ok"}
}

// lossReason is empty for an executor that the application gave back.
func lossReason(e *status.Executor) string {
	if !e.Removed || facts.LossOf(e.RemoveReason) == facts.Released {
		return ""
	}
	return cmp.Or(e.RemoveReason, "The log gives no reason.")
}

func executorColumn[R any](v *appView, id func(R) string) column[R] {
	return column[R]{title: "Executor", class: "id", rising: true, text: id,
		number: func(row R) int64 { return executorNumber(id(row)) },
		cell:   func(row R) cell { return v.executorCell(id(row)) }}
}

func logsColumn[R any](v *appView, executor func(R) *status.Executor) column[R] {
	logs := func(row R) events.Properties { return v.opened.ExecutorLogs(executor(row)) }
	return column[R]{title: "Logs", optional: true,
		number: func(row R) int64 { return int64(len(logs(row))) },
		cell:   func(row R) cell { return logsCell(logs(row)) }}
}

func (v *appView) executorTrack() chart.Track {
	executors := v.app.Executors
	track := chart.Track{Title: "Executors", Describe: func(i int) chart.Detail {
		e := executors[i]
		name := clip(e.ID, maxWord) + " on " + clip(e.Hostname(), maxWord)
		return chart.Detail{Label: name, Href: v.executorURL(e.ID),
			Hint: fmt.Sprintf("Executor %s, %s, %s\n%s", name, format.Counted(e.TotalCores, "core"),
				v.executorState(e).word, clip(e.RemoveReason, 2*maxWord))}
	}}
	for i, e := range executors {
		if e.TotalCores == 0 && e.ID == events.DriverID {
			continue
		}
		span := v.span(i, e.AddTime, e.RemoveTime, state{class: "held"})
		if v.executorState(e) == lostExecutor {
			span.Class, span.Urgent = lostExecutor.class, true
		}
		track.Spans = append(track.Spans, span)
	}
	return track
}

// busyShare is the thousandths of an executor's slots and life in which it ran tasks, or 0 if that is not known.
func (v *appView) busyShare(e *status.Executor) int64 {
	if !v.summary.CoreTimeBusy.Valid {
		return 0
	}
	return min(1000, share(e.TaskTime, int64(e.MaxTasks)*v.elapsed(e.AddTime, e.RemoveTime)))
}

func (v *appView) executorTasksCell(e *status.Executor) cell {
	if e.TotalTasks == 0 {
		return cell{}
	}
	return progressCell(e.CompletedTasks, e.CompletedTasks, aside{e.ActiveTasks, v.underWay().word}, aside{e.FailedTasks, "failed"})
}

func gcCell(e *status.Executor) cell {
	if e.GCTime == 0 {
		return cell{}
	}
	c := cell{Text: permille(share(e.GCTime, e.TaskTime)), Hint: duration(e.GCTime), Class: "quiet"}
	if 10*e.GCTime >= e.TaskTime {
		c.Class = "marked"
	}
	return c
}

func executorsPage(v *appView) {
	type row = *status.Executor
	if id := v.query.Get("id"); id != "" {
		executor := v.app.Executor(id)
		if executor == nil {
			v.notFound("This application has no executor %q.", id)
			return
		}
		v.addExecutor(executor)
	}
	v.section("", v.executorTotals())
	options := tableOptions{sort: "executor", empty: "No executors."}
	executors, controls := filtered(v.view, options, "Search by id, host or reason", v.app.Executors, v.executorState,
		func(words search, e row) bool { return words.in(e.ID, e.HostPort(), e.RemoveReason) })
	id := executorColumn(v, func(e row) string { return e.ID })
	v.section("", controls, newTable(v.view, options, executors,
		id,
		stateColumn("Status", v.executorState),
		textColumn("Address", row.HostPort).showing(func(e row) cell { return cell{Text: clip(e.HostPort(), maxWord)} }),
		timeColumn(v.view, "Added", func(e row) int64 { return e.AddTime }),
		amountColumn("Held for", duration, func(e row) int64 { return v.elapsed(e.AddTime, e.RemoveTime) }),
		amountColumn("Cores", count, func(e row) int64 { return int64(e.TotalCores) }),
		amountColumn("Tasks", count, func(e row) int64 { return int64(e.TotalTasks) }).showing(v.executorTasksCell),
		barColumn("Task time", duration, func(e row) int64 { return e.TaskTime }),
		amountColumn("Busy", permille, v.busyShare).explained("The share of its cores' time in which a task ran"),
		amountColumn("GC", permille, func(e row) int64 { return share(e.GCTime, e.TaskTime) }).showing(gcCell).
			explained("Garbage collection, as a share of task time. Marked from 10%."),
		amountColumn("Input", size, func(e row) int64 { return e.InputBytes }),
		amountColumn("Shuffle read", size, func(e row) int64 { return e.ShuffleRead }),
		amountColumn("Shuffle write", size, func(e row) int64 { return e.ShuffleWrite }),
		logsColumn(v, func(e row) row { return e }),
		errorColumn("Why it went", lossReason, func(e row) string { return v.executorURL(e.ID) })))

	memory := []column[row]{id,
		amountColumn("Storage limit", size, func(e row) int64 { return e.MaxMemory }),
		amountColumn("Storage used", size, func(e row) int64 { return e.MemoryUsed }),
		amountColumn("Disk used", size, func(e row) int64 { return e.DiskUsed }),
		amountColumn("Cached blocks", count, func(e row) int64 { return int64(e.RDDBlocks) }),
	}
	for _, peak := range peaks {
		memory = append(memory, amountColumn(peak.title, size, func(e row) int64 { return peak.of(e.Peak.Metrics()) }))
	}
	options.name = "memory"
	v.section("Memory", newTable(v.view, options, executors, memory...))

	if len(v.app.Processes) > 0 {
		type row = *status.Process
		v.section("Other processes", newTable(v.view, tableOptions{name: "processes"}, v.app.Processes,
			textColumn("Process", func(p row) string { return p.ID }),
			textColumn("Address", func(p row) string { return p.HostPort }),
			timeColumn(v.view, "Added", func(p row) int64 { return p.AddTime }),
			amountColumn("Cores", count, func(p row) int64 { return int64(p.Cores) }),
			column[row]{title: "Logs", cell: func(p row) cell { return logsCell(p.LogURLs) }}))
	}
}

var peaks = []struct {
	title string
	of    func(events.ExecutorMetrics) int64
}{
	{"Peak heap", func(m events.ExecutorMetrics) int64 { return m.JVMHeapMemory }},
	{"Peak off heap", func(m events.ExecutorMetrics) int64 { return m.JVMOffHeapMemory }},
	{"Peak execution", func(m events.ExecutorMetrics) int64 { return m.OnHeapExecutionMemory + m.OffHeapExecutionMemory }},
	{"Peak storage", func(m events.ExecutorMetrics) int64 { return m.OnHeapStorageMemory + m.OffHeapStorageMemory }},
	{"Peak direct pool", func(m events.ExecutorMetrics) int64 { return m.DirectPoolMemory }},
	{"Peak mapped pool", func(m events.ExecutorMetrics) int64 { return m.MappedPoolMemory }},
	{"Peak JVM resident", func(m events.ExecutorMetrics) int64 { return m.ProcessTreeJVMRSSMemory }},
	{"Peak Python resident", func(m events.ExecutorMetrics) int64 { return m.ProcessTreePythonRSSMemory }},
}

func (v *appView) executorTotals() tiles {
	var total status.Executor
	for _, e := range v.app.Executors {
		if !e.Removed {
			total.TotalCores += e.TotalCores
			total.MaxMemory += e.MaxMemory
			total.MemoryUsed += e.MemoryUsed
		}
		total.TotalTasks += e.TotalTasks
		total.ActiveTasks += e.ActiveTasks
		total.CompletedTasks += e.CompletedTasks
		total.FailedTasks += e.FailedTasks
		total.TaskTime += e.TaskTime
		total.GCTime += e.GCTime
		total.InputBytes += e.InputBytes
		total.ShuffleRead += e.ShuffleRead
		total.ShuffleWrite += e.ShuffleWrite
	}
	var f factList
	if v.running() {
		f.text("Cores now", count(int64(total.TotalCores)))
	} else {
		f.text("Cores at the end", count(int64(total.TotalCores)))
	}
	f.add("Tasks", v.executorTasksCell(&total))
	f.add("Task time", cell{Text: duration(total.TaskTime), Sub: duration(total.GCTime) + " in GC"})
	if v.blocksUnknown() == "" {
		f.add("Storage memory", cell{Text: size(total.MemoryUsed), Sub: "of " + size(total.MaxMemory)})
	}
	f.amount("Input", size, total.InputBytes)
	f.amount("Shuffle read", size, total.ShuffleRead)
	f.amount("Shuffle write", size, total.ShuffleWrite)
	return tiles(f)
}

func (v *appView) addExecutor(e *status.Executor) {
	var f factList
	f.add("Status", v.executorState(e).cell())
	f.text("Address", e.HostPort())
	f.add("Added", timeCell(e.AddTime, dateAndTime))
	f.add("Removed", timeCell(e.RemoveTime, dateAndTime))
	f.amount("Cores", count, int64(e.TotalCores))
	f.add("Tasks", v.executorTasksCell(e))
	f.amount("Task time", duration, e.TaskTime)
	f.amount("GC time", duration, e.GCTime)
	f.amount("Storage on heap", size, e.MaxOnHeap.Value)
	f.amount("Storage off heap", size, e.MaxOffHeap.Value)
	for _, peak := range peaks {
		f.amount(peak.title, size, peak.of(e.Peak.Metrics()))
	}
	f.text("Resource profile", decimal(e.ResourceProfileID))
	for _, resource := range firstOf(e.Resources, maxLinks) {
		f.text(clip(resource.Key, maxWord), strings.Join(resource.Value.Addresses, ", "))
	}
	f.add("Excluded in stages", linksCell(e.ExcludedInStages, maxLinks, func(id int) link { return link{Text: decimal(id)} }))
	f.add("Logs", logsCell(v.opened.ExecutorLogs(e)))
	s := v.section("Executor "+clip(e.ID, maxWord), f)
	s.ID, s.Close = "executor", v.with("id", "")
	if e.Removed {
		s.Blocks = append(s.Blocks, newListing(cmp.Or(e.RemoveReason, lossReason(e))))
	}
	if len(e.Attributes) > 0 {
		v.section("Its attributes", v.settingsTable(tableOptions{name: "attributes"}, e.Attributes, nil)).Folded = true
	}
}
