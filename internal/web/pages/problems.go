package pages

import (
	"fmt"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/format"
)

// addBanners says, above every page, if the application's events are not all there.
func (v *appView) addBanners(path string) {
	warn := func(title, text string, listed bool) {
		n := &notice{Class: "warn", Title: title, Text: text}
		if listed && path != "problems" {
			n.Links = []link{{Text: "See what is missing", Href: v.base + "problems/"}}
		}
		v.page.Banners = append(v.page.Banners, n)
	}
	if damage := v.opened.Damage; len(damage.Problems) > 0 {
		warn("Events are missing from this log in "+format.Counted(damage.Count, "place")+", so figures may be too low.",
			clip(damage.Problems[0].Error(), maxLine), true)
	}
	if len(v.app.Gaps) > 0 {
		warn("The application dropped "+droppedEvents(v.app.Gaps)+", so figures may be too low.", "", true)
	}
	if v.opened.Note != "" {
		warn("This log is unusual.", clip(v.opened.Note, maxParagraph), false)
	}
}

// droppedEvents sums gaps, of which some may be of unknown size.
func droppedEvents(gaps []events.Gap) string {
	var dropped int64
	for _, gap := range gaps {
		if gap.Dropped == 0 {
			return "an unknown number of events"
		}
		dropped += gap.Dropped
	}
	return format.Counted(dropped, "event")
}

func problemsPage(v *appView) {
	v.heading("Missing events")
	damage := v.opened.Damage
	if damage.Count == 0 && len(v.app.Gaps) == 0 {
		v.section("", remark("No events are known to be missing."))
	}
	if damage.Count > 0 {
		s := v.section("Damage to the log", newTable(v.view, tableOptions{}, damage.Problems,
			textColumn("File", func(p eventlog.Problem) string { return p.File }),
			amountColumn("Line", count, func(p eventlog.Problem) int64 { return p.Line }),
			amountColumn("Stored byte", count, func(p eventlog.Problem) int64 { return p.Offset }),
			proseColumn("Cause", func(p eventlog.Problem) string { return p.Cause })))
		if listed := int64(len(damage.Problems)); listed < damage.Count {
			s.Note = fmt.Sprintf("The first %s of %s.", count(listed), count(damage.Count))
		}
	}
	if len(v.app.Gaps) > 0 {
		v.section("Dropped by the application", newTable(v.view, tableOptions{name: "gaps"}, v.app.Gaps,
			timeColumn(v.view, "Time", func(g events.Gap) int64 { return g.Time }),
			textColumn("Queue", func(g events.Gap) string { return g.Queue }),
			amountColumn("Events", count, func(g events.Gap) int64 { return g.Dropped }),
		)).Note = "Its listener bus had a full queue, or the NATS stream lacks them."
	}
}
