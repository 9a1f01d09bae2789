package findings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
)

// A Gate is the conditions on which a report should fail a build.
type Gate struct {
	conditions []string // rules, and the names of reportConditions
	share      float64  // the least that fails any finding; above 1 if none does
}

var reportConditions = []struct {
	name    string
	holds   func(*Report) bool
	message string
}{
	{"failed", func(r *Report) bool { return r.Summary.Outcome == facts.Failed }, "the application failed"},
	{"failed-jobs", func(r *Report) bool { return len(r.Causes) > 0 }, "a job, a query or the driver failed"},
	{"unfinished", func(r *Report) bool {
		return r.Summary.Outcome == facts.Running || r.Summary.Outcome == facts.Silent
	}, "the application has no end"},
	{"damaged", func(r *Report) bool { return r.Problems > 0 }, "events are missing from the log"},
}

// Conditions returns the names that [NewGate] takes.
func Conditions() []string {
	conditions := []string{"any"}
	for _, condition := range reportConditions {
		conditions = append(conditions, condition.name)
	}
	return append(conditions, Rules()...)
}

// NewGate reads conditions: each is one of [Conditions], or a share such as 20%.
func NewGate(conditions []string) (Gate, error) {
	known := Conditions()
	g := Gate{share: 2}
	for _, condition := range conditions {
		word := strings.ToLower(strings.TrimSpace(condition))
		digits, isShare := strings.CutSuffix(word, "%")
		switch share, err := strconv.ParseFloat(digits, 64); {
		case isShare && err == nil && share >= 0 && share <= 100:
			g.share = min(g.share, share/100)
		case word == "any":
			g.share = 0
		case slices.Contains(known, word):
			g.conditions = append(g.conditions, word)
		default:
			return g, fmt.Errorf("%q is not a share from 0%% to 100%%, nor one of: %s", condition, strings.Join(known, ", "))
		}
	}
	return g, nil
}

// Check returns a message for each condition that a report meets, or returns nil.
func (g Gate) Check(r *Report) (tripped []string) {
	for _, condition := range reportConditions {
		if slices.Contains(g.conditions, condition.name) && condition.holds(r) {
			tripped = append(tripped, condition.message)
		}
	}
	for _, f := range r.Findings {
		if f.Share >= g.share || slices.Contains(g.conditions, f.Rule) {
			tripped = append(tripped, fmt.Sprintf("%s costs %s of the run", f.Rule, format.Percent(f.Share)))
		}
	}
	return tripped
}
