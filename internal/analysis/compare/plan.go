package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
)

// fingerprint is what is compared of a query's plan: what it computes, and how.
type fingerprint struct {
	shape     string              // what no choice of the planner's can change
	joins     map[string][]string // the names of the joins on each set of keys
	operators map[string]int      // all but joins, by name
}

// plannerChoices is the kinds of operator that come and go with the planner's choices.
var plannerChoices = []plan.Kind{
	plan.Shuffle, plan.Broadcast, plan.ShuffleRead, plan.Sort, plan.Project, plan.Filter, plan.Aggregate,
	plan.Subquery, plan.FileWriter, plan.Conversion, plan.Wrapper,
}

func fingerprintOf(p *plan.Plan) fingerprint {
	result := fingerprint{joins: map[string][]string{}, operators: map[string]int{}}
	var shape []string
	for op := range p.Operators {
		switch {
		case op.Kind() == plan.Codegen:
			continue
		case op.Kind() == plan.Join:
			keys := joinKeys(op.Join())
			result.joins[keys], shape = append(result.joins[keys], op.Name()), append(shape, "Join "+keys)
			continue
		case len(op.Inputs()) == 0:
			shape = append(shape, facts.Recurring(op.Name())+strings.Join(op.Columns(), ","))
		case !slices.Contains(plannerChoices, op.Kind()):
			shape = append(shape, op.Name())
		}
		result.operators[facts.Recurring(op.Name())]++
	}
	slices.Sort(shape)
	result.shape = strings.Join(slices.Compact(shape), "\n")
	return result
}

// joinKeys returns "a = b" whichever side is which, or "a" if both sides have the same keys.
func joinKeys(join plan.JoinInfo) string {
	left, right := strings.Join(join.LeftKeys, ", "), strings.Join(join.RightKeys, ", ")
	if left == right {
		return left
	}
	return min(left, right) + " = " + max(left, right)
}

// changesTo describes how another plan differs, joins first.
func (p fingerprint) changesTo(other fingerprint) (changes []string) {
	if maps.Equal(p.operators, other.operators) && maps.EqualFunc(p.joins, other.joins, slices.Equal) {
		return nil
	}
	for _, keys := range unionOfKeys(p.joins, other.joins) {
		if before, after := listed(p.joins[keys]), listed(other.joins[keys]); before != after {
			on := "with no keys"
			if keys != "" {
				on = "on " + facts.Label(keys)
			}
			changes = append(changes, fmt.Sprintf("join %s: %s → %s", on, before, after))
		}
	}
	var counts []string
	for _, name := range unionOfKeys(p.operators, other.operators) {
		if more := other.operators[name] - p.operators[name]; more != 0 {
			counts = append(counts, fmt.Sprintf("%+d %s", more, facts.Label(name)))
		}
	}
	if counts != nil {
		changes = append(changes, "operators: "+strings.Join(counts[:min(len(counts), maxRows)], ", "))
	}
	return changes[:min(len(changes), maxRows)]
}

// listed formats the names of joins: "2 × SortMergeJoin, BroadcastHashJoin".
func listed(strategies []string) string {
	var parts []string
	for rest := slices.Sorted(slices.Values(strategies)); len(rest) > 0; {
		n, _ := slices.BinarySearch(rest, rest[0]+"\x00")
		parts = append(parts, rest[0])
		if n > 1 {
			parts[len(parts)-1] = fmt.Sprintf("%d × %s", n, rest[0])
		}
		rest = rest[n:]
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func unionOfKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
