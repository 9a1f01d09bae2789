package report

import (
	"io"

	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/text/format"
)

// WriteComparison writes what changed between two runs.
func WriteComparison(w io.Writer, c *compare.Comparison) error {
	var d document
	for i, run := range []*compare.Run{c.Before, c.After} {
		d.add("%s %s (%s): %s", []string{"Before:", "After: "}[i], run.Name,
			format.Attempt(run.ID, run.AttemptID), describeOutcome(run.Summary))
		if run.Summary.Cause != "" {
			d.add("        %s", run.Summary.Cause)
		}
	}
	section := func(title string, rows int) {
		if rows == 0 {
			title += ": no change"
		}
		d.heading(title)
	}
	section("Settings", len(c.Settings))
	for _, s := range c.Settings {
		when := ""
		if s.Query != "" {
			when = " (at run time, for " + s.Query + ")"
		}
		d.add("  %s: %s → %s%s", s.Key, s.Values()[0], s.Values()[1], when)
	}
	section("Plans", len(c.Plans))
	for _, p := range c.Plans {
		d.add("  %s, %s → %s", p.Name, format.Duration(p.Before.Time), format.Duration(p.After.Time))
		for _, difference := range p.Differences {
			d.add("    %s", difference)
		}
	}
	section("Input", len(c.Inputs))
	for _, in := range c.Inputs {
		d.add("  %s: %s → %s, %s → %s records", in.Name, format.Size(in.Before.InputBytes), format.Size(in.After.InputBytes),
			format.Count(in.Before.InputRecords), format.Count(in.After.InputRecords))
	}

	change := func(what string, c compare.Change) {
		d.add("  %12s  %s%s, %s → %s", format.SignedDuration(c.Slower()), what,
			c.Name, format.Duration(c.Before.Time), format.Duration(c.After.Time))
		for _, detail := range []string{c.Operations, c.Details()} {
			if detail != "" {
				d.add("  %12s    %s", "", detail)
			}
		}
	}
	d.heading("Time: " + format.SignedDuration(c.Slower()))
	for _, stage := range c.Stages {
		change("stage of ", stage)
	}
	d.add("  %12s  other stages", format.SignedDuration(c.OtherStages))
	for _, part := range c.OutsideStages() {
		d.add("  %12s  %s", format.SignedDuration(part.Slower), part.Name)
	}
	if len(c.Queries) > 0 {
		d.heading("The same time, by query")
	}
	for _, query := range c.Queries {
		change("", query)
	}
	return d.print(w)
}
