package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

// plan is a query's plan, split into what it computes and how.
type plan struct {
	shape     string              // what no choice of the planner's can change
	joins     map[string][]string // the strategies of the joins on each set of keys
	operators map[string]int      // all but joins, by name
}

// Operators that come and go with the planner's choices, by a part of their name.
var physical = []string{
	"Exchange", "Sort", "ShuffleRead", "Adaptive", "Columnar", "Project", "Filter", "Subquery", "Aggregate", "QueryStage", "WriteFiles",
}

func planOf(p *status.Plan) plan {
	result := plan{joins: map[string][]string{}, operators: map[string]int{}}
	hasInput := make([]bool, len(p.Nodes))
	for _, edge := range p.Edges {
		hasInput[edge.To] = true
	}
	var shape []string
	for i := range p.Nodes {
		node := &p.Nodes[i]
		name := strings.TrimSpace(node.Name)
		switch {
		case node.IsCluster():
			continue
		case strings.HasSuffix(name, "Join") || name == "CartesianProduct":
			keys := joinKeys(node.Description)
			result.joins[keys], shape = append(result.joins[keys], name), append(shape, "Join "+keys)
			continue
		case !hasInput[i]:
			columns, _ := bracketed(node.Description)
			shape = append(shape, facts.Recurring(name)+facts.WithoutIDs(columns))
		case !slices.ContainsFunc(physical, func(part string) bool { return strings.Contains(name, part) }):
			shape = append(shape, name)
		}
		result.operators[facts.Recurring(name)]++
	}
	slices.Sort(shape)
	result.shape = strings.Join(slices.Compact(shape), "\n")
	return result
}

// joinKeys reads "SortMergeJoin [a#1], [b#2], Inner" as "a = b", whichever side is which.
func joinKeys(description string) string {
	left, rest := bracketed(description)
	right, _ := bracketed(rest)
	if right == "" {
		return ""
	}
	left, right = facts.WithoutIDs(left), facts.WithoutIDs(right)
	if left == right {
		return left
	}
	return min(left, right) + " = " + max(left, right)
}

func bracketed(text string) (inside, rest string) {
	_, rest, _ = strings.Cut(text, "[")
	inside, rest, _ = strings.Cut(rest, "]")
	return inside, rest
}

// changesTo words how another plan differs, joins first.
func (p plan) changesTo(other plan) (changes []string) {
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

func listed(strategies []string) string {
	var parts []string
	for rest := slices.Sorted(slices.Values(strategies)); len(rest) > 0; {
		n, _ := slices.BinarySearch(rest, rest[0]+"\x00")
		if parts = append(parts, rest[0]); n > 1 {
			parts[len(parts)-1] = fmt.Sprintf("%d × %s", n, rest[0])
		}
		rest = rest[n:]
	}
	if parts == nil {
		return "none"
	}
	return strings.Join(parts, ", ")
}

func unionOfKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
