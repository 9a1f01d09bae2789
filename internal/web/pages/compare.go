package pages

import (
	"errors"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/text/format"
)

// A comparison is a view of two runs, neither of whose stores is held.
type comparison struct {
	*view
	*compare.Comparison
	before, after string // the addresses of their overviews
}

func comparePage(v *appView) {
	v.afterReading = v.compareRuns // the other log may take a while to open
}

func (v *appView) compareRuns() {
	id := strings.TrimSpace(v.query.Get("with"))
	chooser := v.section("", v.newFilter(nil, searchField("with", "Compare with another application, by its id")))
	attempt, err := analyze.Baseline(v.ctx, v.provider, v.opened.Attempt, id, v.query.Get("withAttempt"))
	switch {
	case errors.Is(err, analyze.ErrNoPrevious):
		chooser.Blocks = append(chooser.Blocks, remark("No earlier run has this name, apart from dates and ids in it."))
	case errors.Is(err, apps.ErrNotFound):
		chooser.Blocks = append(chooser.Blocks, remark("No application has that id and attempt."))
	case err != nil:
		v.showError(err)
	default:
		v.compareWith(attempt)
	}
}

func (v *appView) compareWith(attempt *apps.Attempt) {
	baseline := v.openOrWait(attempt)
	if baseline == nil {
		return
	}
	if baseline.Damage.Count > 0 {
		v.section("", &notice{Class: "warn", Title: "Events are missing from the other run's log", Text: "Its figures may be too low."})
	}
	v.clock = dateAndTime
	c := comparison{v.view, analyze.Compare(baseline, v.opened), v.attemptURL(attempt), v.base}
	c.addRun("Before", c.Before, c.before)
	c.addRun("This run", c.After, c.after)
	c.addCauses()
	c.addTime()
}

func (c comparison) addRun(title string, run *compare.Run, href string) {
	var f factList
	f.add("Application", titleCell(run.Name, format.Attempt(run.ID, run.AttemptID), href))
	f.add("Started", timeCell(run.StartTime, dateAndTime))
	f.add("Outcome", outcomeState(run.Summary.Outcome).cell())
	f.text("Duration", duration(run.Summary.Duration))
	f.amount("Core time", format.CoreTime, run.Summary.CoreTimeHeld.Value)
	f.add("Cause", errorCell(run.Summary.Cause, ""))
	c.section(title, f).Class = "half"
}

// side shows a figure of one run, with a link into that run. It is blank where the run lacks the query or stage.
func side[R any](title, base string, format func(int64) string, work func(R) compare.Work, figure func(compare.Work) int64) column[R] {
	return column[R]{title: title, class: "number", number: func(row R) int64 { return figure(work(row)) }, cell: func(row R) cell {
		w := work(row)
		if w.Runs == 0 {
			return cell{}
		}
		return cell{Text: format(figure(w)), Href: base + w.Link}
	}}
}

func workBefore(c compare.Change) compare.Work { return c.Before }
func workAfter(c compare.Change) compare.Work  { return c.After }
func changeName(c compare.Change) string       { return c.Name }
func timeOf(w compare.Work) int64              { return w.Time }

func (c comparison) addCauses() {
	value := func(title string, i int) column[compare.Setting] {
		return proseColumn(title, func(s compare.Setting) string { return s.Values()[i] })
	}
	c.section("Settings", newTable(c.view,
		tableOptions{name: "settings", size: 20, empty: "No setting changed, apart from ids, hosts and ports."}, c.Settings,
		proseColumn("Setting", func(s compare.Setting) string { return s.Key }), value("Before", 0), value("This run", 1),
		proseColumn("Set at run time, for", func(s compare.Setting) string { return s.Query })))

	type planRow struct {
		compare.Change
		difference string
	}
	var rows []planRow
	for _, plan := range c.Plans {
		for _, difference := range plan.Differences {
			rows = append(rows, planRow{plan.Change, difference})
		}
	}
	c.section("Plans", newTable(c.view, tableOptions{name: "plans", size: 20, empty: "No plan changed."}, rows,
		proseColumn("Query", func(r planRow) string { return r.Name }),
		proseColumn("Change", func(r planRow) string { return r.difference }),
		side("Before", c.before, duration, func(r planRow) compare.Work { return r.Before }, timeOf),
		side("This run", c.after, duration, func(r planRow) compare.Work { return r.After }, timeOf)))

	bytes, records := func(w compare.Work) int64 { return w.InputBytes }, func(w compare.Work) int64 { return w.InputRecords }
	c.section("Input", newTable(c.view, tableOptions{name: "input", empty: "Nothing read 10% more or less."}, c.Inputs,
		proseColumn("Read by", changeName),
		side("Before", c.before, size, workBefore, bytes), side("This run", c.after, size, workAfter, bytes),
		side("Records before", c.before, count, workBefore, records), side("Records in this run", c.after, count, workAfter, records)))
}

func (c comparison) addTime() {
	changes := func(name, title string, rows []compare.Change) *table {
		return newTable(c.view, tableOptions{name: name, empty: "None changed by 1% of the run."}, rows,
			proseColumn(title, changeName).
				showing(func(r compare.Change) cell { return cell{Text: r.Name, Sub: clip(r.Operations, maxLine)} }),
			proseColumn("What differs", compare.Change.Details),
			side("Before", c.before, duration, workBefore, timeOf), side("This run", c.after, duration, workAfter, timeOf),
			amountColumn("Difference", format.SignedDuration, compare.Change.Slower))
	}
	var f factList
	f.text("In all", format.SignedDuration(c.Slower()))
	below := c.Slower() - c.OtherStages
	for _, part := range c.OutsideStages() {
		f.text(strings.ToUpper(part.Name[:1])+part.Name[1:], format.SignedDuration(part.Slower))
		below -= part.Slower
	}
	f.text("The stages below", format.SignedDuration(below))
	f.text("Other stages", format.SignedDuration(c.OtherStages))
	c.section("The difference in time", f, changes("stages", "Stage", c.Stages)).Note = "A stage's time is how long the run waited for it."
	if len(c.Queries) > 0 {
		c.section("The same time, by query", changes("queries", "Query", c.Queries))
	}
}
