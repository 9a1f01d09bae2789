package pages

import (
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

// A finding is a block that shows a fault with its evidence.
type finding struct {
	findings.Finding
	Base string // of its links
	More string // how many places are not shown
}

func findingsPage(v *appView) {
	account := analyze.Account(v.opened, v.app)
	if len(account.Findings) == 0 {
		v.section("", &notice{Class: "ok", Title: "No findings", Text: "No rule sees a fault that costs 1% of this run."})
	}
	for _, f := range account.Findings {
		shown := &finding{Finding: f, Base: v.base}
		if more := f.Places - len(f.Evidence); more > 0 {
			shown.More = format.Counted(more, "more place")
		}
		s := v.section(f.Title, shown)
		s.ID, s.Note = f.Rule, "Costs "+f.Cost()+"."
	}
	v.addWallTime(account.WallTime)
}

// addFindings is the overview's short form of the findings.
func (v *appView) addFindings(found []findings.Finding) {
	if len(found) == 0 {
		return
	}
	title := titleColumn("Finding", func(f findings.Finding) string { return f.Title }, func(f findings.Finding) cell {
		return cell{Text: f.Title, Href: v.base + "findings/#" + f.Rule, Sub: f.Evidence[0].Text}
	})
	title.class = "prose"
	v.section("Findings", newTable(v.view, tableOptions{name: "findings", size: 5}, found, title,
		amountColumn("Share of the run", permille, func(f findings.Finding) int64 { return int64(1000 * f.Share) }),
		amountColumn("Time", duration, func(f findings.Finding) int64 { return f.Time }),
		amountColumn("Core time", format.CoreTime, func(f findings.Finding) int64 { return f.CoreTime }))).
		Note = "With an estimate of what each costs."
}

func (v *appView) addWallTime(w facts.WallTime) {
	parts := newBreakdown([]chart.Phase{
		{Class: "c2", Label: "start-up", Amount: w.StartUp},
		{Class: "c4", Label: "driver only", Amount: w.DriverOnly},
		{Class: "held", Label: "not in the log", Amount: w.Unknown},
		{Class: "c1", Label: "stages", Amount: w.Stages},
	}, 0)
	url := func(s facts.PathStep) string { return v.stageURL(s.StageID, s.Attempt) }
	v.section("The critical path", parts, newTable(v.view, tableOptions{name: "path", size: 10, empty: "No stage has run."}, w.Critical,
		idColumn("Stage", func(s facts.PathStep) int64 { return int64(s.StageID) }, url).
			showing(func(s facts.PathStep) cell { return v.stageCell(s.StageID, s.Attempt) }),
		titleColumn("Name", func(s facts.PathStep) string { return s.Name },
			func(s facts.PathStep) cell { return titleCell(s.Name, "", url(s)) }),
		barColumn("Waited for", duration, func(s facts.PathStep) int64 { return s.Time }),
		amountColumn("Share of the run", permille, func(s facts.PathStep) int64 { return share(s.Time, w.Total) }))).
		Note = "Each moment belongs to the one stage that the run was waiting for."
}
