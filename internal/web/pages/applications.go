package pages

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // days are the reader's, and a container may have no zone files

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/text/format"
)

func outcomeState(outcome facts.Outcome) state {
	class := "idle"
	switch outcome {
	case facts.Succeeded:
		class = "ok"
	case facts.Failed:
		class = "bad"
	case facts.FailedJobs, facts.Silent, unreadable:
		class = "warn"
	case facts.Running:
		class = "run"
	}
	return state{string(outcome), class}
}

// appFilter is what the request asks of an application, but for its outcome.
type appFilter struct {
	words         search
	user          string
	after, before int64 // its start
	atLeast       int64 // its duration
	incomplete    bool
}

func (v *view) appFilter() appFilter {
	f := appFilter{words: v.search("q"), user: strings.TrimSpace(v.query.Get("user")), before: math.MaxInt64}
	f.incomplete = v.query.Get("showIncomplete") == "true" // Spark's link
	zone, err := time.LoadLocation(v.query.Get("zone"))
	if err != nil {
		zone = time.UTC
	}
	if day, err := time.ParseInLocation(time.DateOnly, v.query.Get("from"), zone); err == nil {
		f.after = day.UnixMilli()
	}
	if day, err := time.ParseInLocation(time.DateOnly, v.query.Get("to"), zone); err == nil {
		f.before = day.AddDate(0, 0, 1).UnixMilli()
	}
	if least, err := time.ParseDuration(v.query.Get("longer")); err == nil {
		f.atLeast = least.Milliseconds()
	}
	return f
}

func (f *appFilter) keeps(r appRow) bool {
	return f.after <= r.StartTime && r.StartTime < f.before && (f.atLeast <= 0 || r.duration() >= f.atLeast) &&
		(!f.incomplete || !r.Completed) && (f.user == "" || strings.EqualFold(f.user, r.User)) && f.words.in(r.Name, r.User, r.ID)
}

// An appRow is an application's latest attempt.
type appRow struct {
	*apps.Attempt
	application *apps.Application
}

// The outcomes of an application whose events have not been summed up.
const (
	notRead    facts.Outcome = "not read yet"
	unreadable facts.Outcome = "cannot be read"
)

// outcomeAt returns the outcome at a time, also for an application that has no summary yet.
func (r appRow) outcomeAt(now time.Time) facts.Outcome {
	switch {
	case r.Failure != "":
		return unreadable
	case r.Summary != nil && r.Summary.Outcome != facts.Running:
		return r.Summary.Outcome
	case r.Completed:
		return notRead
	}
	return facts.Summary{Outcome: facts.Running, LastEventTime: r.lastHeard()}.At(now).Outcome
}

func (r appRow) lastHeard() int64 {
	if r.Summary != nil {
		return r.Summary.LastEventTime
	}
	return r.LastUpdated
}

// summary is all zeros until there is one.
func (r appRow) summary() *facts.Summary { return cmp.Or(r.Summary, &noSummary) }

var noSummary facts.Summary

func (r appRow) duration() int64 {
	if r.StartTime > 0 && r.EndTime > 0 {
		return max(0, r.EndTime-r.StartTime)
	}
	return r.summary().Duration
}

// busyShare is in thousandths, and 0 if it is not known.
func busyShare(s *facts.Summary) int64 {
	if !s.CoreTimeIdle().Valid {
		return 0
	}
	return share(s.CoreTimeBusy.Value, s.CoreTimeHeld.Value)
}

func (v *view) applicationRows() []appRow {
	rows := make([]appRow, 0, v.listLength.Load())
	for application := range v.provider.Applications(v.ctx) {
		rows = append(rows, appRow{application.Latest(), application})
	}
	v.listLength.Store(int64(len(rows)))
	return rows
}

func applicationsPage(v *view) {
	v.heading("Applications")
	v.page.Refresh = 10 * time.Second
	wanted, outcomes := v.appFilter(), v.newTally("outcome")
	var finished, others, damaged int
	rows := slices.DeleteFunc(v.applicationRows(), func(row appRow) bool {
		seen := &others
		if row.Completed {
			seen = &finished
		}
		if row.Problems > 0 {
			damaged++
		}
		*seen++
		return v.MaxApplications > 0 && *seen > v.MaxApplications ||
			!wanted.keeps(row) || !outcomes.keeps(outcomeState(row.outcomeAt(v.now)))
	})

	v.page.Nav[len(v.page.Nav)-1].Count = len(v.provider.Skipped(v.ctx)) + damaged
	options := tableOptions{sort: "-started", empty: "No application matches."}
	if finished+others == 0 {
		options.empty = "There are no applications to show yet. Logs appear here as they are found."
		v.page.Refresh = 2 * time.Second
	}
	controls := v.newFilter(outcomes.links(v, "page"),
		searchField("q", "Search by name, id or user"),
		field{Name: "user", Label: "User", Type: "text"},
		field{Name: "from", Label: "Started from", Type: "date"},
		field{Name: "to", Label: "to", Type: "date"},
		field{Name: "longer", Label: "Duration", Type: "select", Options: []option{
			{"", "Any duration"}, {"1m", "Over a minute"}, {"10m", "Over 10 minutes"},
			{"1h", "Over an hour"}, {"6h", "Over 6 hours"}, {"24h", "Over a day"},
		}},
		field{Name: "zone", Type: "hidden"},
		field{Name: "showIncomplete", Type: "hidden"},
	)
	list := v.section("", controls, newTable(v, options, rows, v.applicationColumns()...))
	if v.MaxApplications > 0 && max(finished, others) > v.MaxApplications {
		list.Blocks = append(list.Blocks, remark("This list is limited to the latest "+format.Counted(v.MaxApplications, "application")+
			" by spark.history.ui.maxApplications. Others still open by their address."))
	}
}

func (v *view) applicationColumns() []column[appRow] {
	return []column[appRow]{
		titleColumn("Name", func(r appRow) string { return r.Name }, func(r appRow) cell {
			c := titleCell(r.Name, r.ID, v.attemptURL(r.Attempt))
			c.Links = v.attemptLinks(r.application, nil)
			if r.Problems > 0 {
				c.Links = append(c.Links, link{Text: "events are missing", Href: v.attemptURL(r.Attempt) + "problems/", Class: "marked"})
			}
			return c
		}),
		{
			title: "Outcome", class: "title", cell: v.outcomeCell,
			number: func(r appRow) int64 { return outcomeState(r.outcomeAt(v.now)).urgency() },
		},
		textColumn("User", func(r appRow) string { return r.User }).
			showing(func(r appRow) cell { return cell{Text: clip(r.User, maxWord)} }),
		timeColumn(v, "Started", func(r appRow) int64 { return r.StartTime }),
		barColumn("Duration", duration, appRow.duration),
		amountColumn("Jobs", count, func(r appRow) int64 { return int64(r.summary().Jobs) }),
		amountColumn("Core time", format.CoreTime, func(r appRow) int64 { return r.summary().CoreTimeHeld.Value }).
			explained("The cores that executors held, times how long they held them"),
		amountColumn("Busy", permille, func(r appRow) int64 { return busyShare(r.summary()) }).
			explained("The share of core time in which a task ran"),
		textColumn("Spark", func(r appRow) string { return r.SparkVersion }),
		amountColumn("Log", size, func(r appRow) int64 { return r.LogSize }).showing(func(r appRow) cell {
			return cell{Text: size(r.LogSize), Href: v.downloadURL(r.Attempt), Hint: "Download"}
		}),
	}
}

func (v *view) outcomeCell(r appRow) cell {
	outcome := r.outcomeAt(v.now)
	c := outcomeState(outcome).cell()
	if outcome == facts.Silent {
		c.Text, c.Time = "silent since ", timeCell(r.lastHeard(), "2006-01-02 15:04").Time
	}
	c.Sub = clip(cmp.Or(r.Failure, r.summary().Cause), maxLine)
	return c
}
