package pages

import (
	"slices"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/text/format"
)

func skippedPage(v *view) {
	v.heading("Skipped and damaged logs")
	words := v.search("q")
	files := slices.DeleteFunc(slices.Clone(v.provider.Skipped(v.ctx)),
		func(f eventlog.Skipped) bool { return !words.in(f.Path, f.Reason) })
	var damaged []*apps.Attempt
	for app := range v.provider.Applications(v.ctx) {
		for _, attempt := range app.Attempts {
			if (attempt.Problems > 0 || attempt.Note != "") && words.in(attempt.Log, attempt.Name, attempt.ID, attempt.Note) {
				damaged = append(damaged, attempt)
			}
		}
	}

	v.section("", v.newFilter(nil, searchField("q", "Search by file, name or reason")))
	v.section("Skipped", newTable(v, tableOptions{sort: "file", empty: "None."}, files,
		proseColumn("File", func(f eventlog.Skipped) string { return f.Path }),
		proseColumn("Reason", func(f eventlog.Skipped) string { return f.Reason }),
	)).Note = "These files are among the logs, but are not shown as applications."

	type row = *apps.Attempt
	v.section("Damaged or unusual", newTable(v, tableOptions{name: "damaged", sort: "application", empty: "None has been found."}, damaged,
		titleColumn("Application", func(a row) string { return a.Name },
			func(a row) cell { return titleCell(a.Name, a.Log, v.attemptURL(a)) }),
		amountColumn("Events missing in", count, func(a row) int64 { return a.Problems }).showing(func(a row) cell {
			if a.Problems == 0 {
				return cell{}
			}
			return cell{Text: format.Counted(a.Problems, "place"), Href: v.attemptURL(a) + "problems/"}
		}),
		proseColumn("Note", func(a row) string { return a.Note }),
	)).Note = "These open, with all that could be read."
}
