package pages

import (
	"math"
	"strings"
	"time"
	_ "time/tzdata" // days are the reader's, and a container may have no zone files

	"github.com/sparklog/sparklog/internal/insight"
)

func outcomeState(outcome insight.Outcome) state {
	class := "idle"
	switch outcome {
	case insight.Succeeded:
		class = "ok"
	case insight.Failed:
		class = "bad"
	case insight.FailedJobs, insight.Silent:
		class = "warn"
	case insight.Running:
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
	f := appFilter{words: v.search("q"), user: strings.ToLower(strings.TrimSpace(v.query.Get("user"))), before: math.MaxInt64}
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

func (f *appFilter) keeps(r *appRecord) bool {
	for _, word := range f.words {
		if !strings.Contains(r.words, word) {
			return false
		}
	}
	return f.after <= r.start && r.start < f.before && r.duration >= f.atLeast &&
		(!f.incomplete || !r.completed) && (f.user == "" || f.user == r.user.Value())
}

func applicationsPage(v *view) error {
	v.heading("Applications")
	v.page.Refresh = 10 * time.Second
	wanted, outcomes := v.appFilter(), v.newTally("outcome")
	var finished, others, damaged int
	rows := v.index.rows(v.provider.Applications(v.ctx), func(row *appRecord) bool {
		seen := &others
		if row.completed {
			seen = &finished
		}
		if row.damaged {
			damaged++
		}
		*seen++
		return (v.MaxApplications <= 0 || *seen <= v.MaxApplications) && wanted.keeps(row) && outcomes.keeps(outcomeState(row.outcomeAt(v.now)))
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
			{"", "Any duration"}, {"1m", "Over a minute"}, {"10m", "Over 10 minutes"}, {"1h", "Over an hour"}, {"6h", "Over 6 hours"}, {"24h", "Over a day"},
		}},
		field{Name: "zone", Type: "hidden"},
		field{Name: "showIncomplete", Type: "hidden"},
	)
	list := v.section("", controls, newTable(v, options, rows, v.applicationColumns()...))
	if v.MaxApplications > 0 && max(finished, others) > v.MaxApplications {
		list.Blocks = append(list.Blocks, remark("This list is limited to the latest "+plural(v.MaxApplications, "application")+
			" by spark.history.ui.maxApplications. Others still open by their address."))
	}
	return nil
}

func (v *view) applicationColumns() []column[appRow] {
	return []column[appRow]{
		titleColumn("Name", func(r appRow) string { return r.name.Value() }, func(r appRow) cell {
			c := titleCell(r.attempt.Name, r.attempt.ID, v.attemptURL(r.attempt))
			if c.Links = v.attemptLinks(r.application, nil); r.damaged {
				c.Links = append(c.Links, link{Text: "events are missing", Href: v.attemptURL(r.attempt) + "problems/", Class: "marked"})
			}
			return c
		}),
		{
			title: "Outcome", class: "title", cell: v.outcomeCell,
			number: func(r appRow) int64 { return outcomeState(r.outcomeAt(v.now)).urgency() },
		},
		textColumn("User", func(r appRow) string { return r.user.Value() }).showing(func(r appRow) cell { return cell{Text: clip(r.attempt.User, maxWord)} }),
		timeColumn(v, "Started", func(r appRow) int64 { return r.start }),
		durationColumn("Duration", func(r appRow) int64 { return r.duration }),
		amountColumn("Jobs", count, func(r appRow) int64 { return r.jobs }),
		amountColumn("Core time", duration, func(r appRow) int64 { return r.held }).
			explained("The cores that executors held, times how long they held them"),
		amountColumn("Busy", permille, func(r appRow) int64 { return r.busy }).explained("The share of core time in which a task ran"),
		textColumn("Spark", func(r appRow) string { return r.version.Value() }),
		amountColumn("Log", size, func(r appRow) int64 { return r.logSize }).showing(func(r appRow) cell {
			return cell{Text: size(r.logSize), Href: v.downloadURL(r.attempt), Hint: "Download"}
		}),
	}
}

func (v *view) outcomeCell(r appRow) cell {
	outcome := r.outcomeAt(v.now)
	c := outcomeState(outcome).cell()
	if outcome == insight.Silent {
		c.Text, c.Time = "silent since ", timeCell(r.lastHeard, "2006-01-02 15:04").Time
	}
	if summary := r.attempt.Summary; summary != nil {
		c.Sub = clip(summary.Cause, maxLine)
	}
	return c
}
