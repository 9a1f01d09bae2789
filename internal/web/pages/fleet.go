package pages

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/fleet"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func fleetPage(v *view) {
	v.heading("Fleet")
	query, err := fleet.ParseQuery(v.query, v.now)
	if err != nil {
		v.page.status = http.StatusBadRequest
		v.section("", &notice{Class: "warn", Title: "This ranking cannot be made", Text: clip(err.Error(), maxLine),
			Links: []link{{Text: "Start again", Href: v.page.Root + "fleet/"}}})
		return
	}
	r := fleet.Rank(v.provider.Applications(v.ctx), query)
	controls := v.section("", v.fleetControls(query))
	if r.Pending > 0 {
		v.page.Refresh = 5 * time.Second
		controls.Blocks = append(controls.Blocks, remark("Left out until they have been read: "+format.Counted(r.Pending, "run")+"."))
	}
	if r.Unreadable > 0 {
		controls.Blocks = append(controls.Blocks, remark("Left out because they cannot be read: "+format.Counted(r.Unreadable, "run")+"."))
	}
	if r.Total.Runs == 0 {
		controls.Blocks = append(controls.Blocks, remark("There is no run to rank in this period."))
		return
	}

	var f factList
	f.text("Runs", count(int64(r.Total.Runs)))
	f.add("Failed",
		cell{Text: count(int64(r.Total.Failures)), Sub: permille(share(int64(r.Total.Failures), int64(r.Total.Runs))) + " of the runs"})
	if held := r.Total.CoreHours; held.Valid {
		f.text("Core time", format.CoreTime(coreMillis(held)))
	}
	if idle := r.Total.IdleCoreHours; idle.Valid {
		f.add("Idle core time", cell{Text: format.CoreTime(coreMillis(idle)), Sub: format.Percent(r.Total.IdleShare()) + " of that held"})
	}
	v.section("", tiles(f))
	if n := r.Total.Unmeasured; n > 0 {
		controls.Blocks = append(controls.Blocks,
			remark("Idle time leaves out "+format.Counted(n, "run")+" with no full account of cores and work."))
	}
	if r.Total.Runs > query.Limit {
		controls.Blocks = append(controls.Blocks, remark("Each table holds the top "+count(int64(query.Limit))+" by the chosen measure."))
	}
	v.addRecurring(r.Names)
	v.section("Users", newTable(v, tableOptions{name: "users"}, r.Users,
		groupColumns("User", func(g fleet.Group) string { return v.page.Root + "?user=" + url.QueryEscape(clip(g.Name, maxLine)) })...))
	v.section("Applications", newTable(v, tableOptions{name: "runs"}, r.Applications, append([]column[fleet.Run]{
		titleColumn("Application", func(r fleet.Run) string { return r.Name }, func(r fleet.Run) cell {
			return titleCell(r.Name, format.Attempt(r.ID, r.AttemptID), v.runURL(r))
		}),
		stateColumn("Outcome", func(r fleet.Run) state { return outcomeState(r.Outcome) }),
		textColumn("User", func(r fleet.Run) string { return clip(r.User, maxWord) }),
		timeColumn(v, "Started", func(r fleet.Run) int64 { return r.StartTime }),
		amountColumn("Duration", duration, func(r fleet.Run) int64 { return r.Duration }),
	}, usageColumns(func(r fleet.Run) fleet.Usage { return r.Usage })...)...))
}

func (v *view) fleetControls(query fleet.Query) *filter {
	f, period := &filter{}, cmp.Or(v.query.Get("period"), fleet.DefaultPeriod)
	dated := v.query.Has("from") || v.query.Has("to")
	for _, o := range []option{
		{"24h", "Last day"}, {"7d", "Last week"}, {"30d", "Last 30 days"}, {"90d", "Last 90 days"}, {"all", "All time"},
	} {
		f.States = append(f.States,
			link{Text: o.Label, Href: v.with("period", o.Value, "from", "", "to", ""), Current: !dated && period == o.Value})
	}
	for _, o := range []option{
		{string(fleet.CoreHours), "By core time"}, {string(fleet.IdleCoreHours), "By idle core time"},
		{string(fleet.Failures), "By failures"},
	} {
		f.Views = append(f.Views, link{Text: o.Label, Href: v.with("by", o.Value), Current: string(query.By) == o.Value})
	}
	return f
}

func (v *view) runURL(run fleet.Run) string {
	return v.attemptURL(&apps.Attempt{Info: status.Info{ID: run.ID, AttemptID: run.AttemptID}})
}

// coreMillis converts the fleet's core-hours to the core-milliseconds that columns hold.
func coreMillis(hours events.Opt[float64]) int64 { return int64(math.Round(hours.Value * 3_600_000)) }

func usageColumns[R any](usage func(R) fleet.Usage) []column[R] {
	return []column[R]{
		amountColumn("Failed jobs", count, func(row R) int64 { return int64(usage(row).FailedJobs) }),
		barColumn("Core time", format.CoreTime, func(row R) int64 { return coreMillis(usage(row).CoreHours) }),
		amountColumn("Idle core time", format.CoreTime, func(row R) int64 { return coreMillis(usage(row).IdleCoreHours) }),
		amountColumn("Idle", permille, func(row R) int64 { return int64(1000 * usage(row).IdleShare()) }),
	}
}

func groupColumns(title string, href func(fleet.Group) string) []column[fleet.Group] {
	return append([]column[fleet.Group]{
		titleColumn(title, func(g fleet.Group) string { return g.Name },
			func(g fleet.Group) cell { return titleCell(cmp.Or(g.Name, "(none)"), "", href(g)) }),
		amountColumn("Runs", count, func(g fleet.Group) int64 { return int64(g.Runs) }),
		amountColumn("Failed runs", count, func(g fleet.Group) int64 { return int64(g.Failures) }),
	}, usageColumns(func(g fleet.Group) fleet.Usage { return g.Usage })...)
}

// A spark is one run among the small bars of a trend.
type spark struct {
	X, Y, Height      int
	Class, Hint, Href string
}

func (v *view) addRecurring(names []fleet.Group) {
	if len(names) == 0 {
		return
	}
	change := func(title string, of func(*fleet.Trend) events.Opt[float64]) column[fleet.Group] {
		return amountColumn(title, func(n int64) string { return fmt.Sprintf("%+d%%", n) }, func(g fleet.Group) int64 {
			return int64(math.Round(100 * of(g.Trend).Value))
		}).explained("The median of the last third of the finished runs, against that of the first third")
	}
	latest := func(g fleet.Group) string { return v.runURL(g.Trend.Latest[len(g.Trend.Latest)-1]) + "compare/" }
	v.section("Recurring applications", newTable(v, tableOptions{name: "names", size: 20}, names, append(groupColumns("Name", latest),
		column[fleet.Group]{
			title: "Durations, oldest first", cell: func(g fleet.Group) cell { return cell{Sparks: v.sparks(g.Trend.Latest)} },
		},
		change("Duration trend", func(t *fleet.Trend) events.Opt[float64] { return t.DurationChange }),
		change("Cost trend", func(t *fleet.Trend) events.Opt[float64] { return t.CoreHoursChange }))...)).
		Note = "A name leads to its latest run, compared with the one before."
}

func (v *view) sparks(runs []fleet.Run) (bars []spark) {
	const step, height = 6, 22
	longest := slices.MaxFunc(runs, func(a, b fleet.Run) int { return cmp.Compare(a.Duration, b.Duration) }).Duration
	for i, run := range runs {
		h := max(2, int(height*share(run.Duration, longest)/1000))
		bars = append(bars, spark{
			i * step, height - h, h, outcomeState(run.Outcome).class, duration(run.Duration) + ", " + string(run.Outcome), v.runURL(run),
		})
	}
	return bars
}
