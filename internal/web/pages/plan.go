package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/layout"
	"github.com/sparklog/sparklog/status"
)

// An operator is a node of a plan, as its page shows it.
type operator struct {
	plan.Operator
	plan.Cost
	costly bool
}

func (op *operator) isCluster() bool { return op.Kind() == plan.Codegen }

// formatMetric formats one of a metric's values in the metric's unit.
func formatMetric(m plan.Metric, n int64) string {
	switch m.Type {
	case "size":
		return size(n)
	case "timing":
		return duration(n)
	case "nsTiming":
		return format.Nanoseconds(n)
	case "average":
		return format.Tenths(max(0, n))
	}
	return count(n)
}

// The costly operators are the few slowest, if each takes at least a twentieth of the tasks' run time, and any that spills.
const (
	costlyOperators = 3
	costlyShare     = 20
)

// markCostly marks the costly operators and returns the costliest. Clusters are ranked apart, as their times include their operators'.
func markCostly(operators []*operator, runTime int64) (costliest *operator) {
	slowest := slices.SortedStableFunc(slices.Values(operators),
		func(a, b *operator) int { return cmp.Compare(b.Time.Millis(), a.Time.Millis()) })
	marked := map[bool]int{}
	for _, op := range slowest {
		slow := op.Time.Millis() > 0 && op.Time.Millis() >= runTime/costlyShare && marked[op.isCluster()] < costlyOperators
		if slow {
			marked[op.isCluster()]++
		}
		op.costly = slow || op.Spill > 0
		if costliest == nil && !op.isCluster() {
			costliest = op
		}
	}
	return cmp.Or(costliest, slowest[0])
}

// summary is the start of an operator's description, without its name or the ids of expressions.
func (op *operator) summary() string {
	text := clip(op.Description(), maxLine)
	for word := range strings.FieldsSeq(op.Name()) {
		text = strings.TrimPrefix(strings.TrimSpace(text), word)
	}
	return shortTitle(plan.WithoutIDs(text))
}

func (op *operator) lines() []string {
	lines := []string{op.summary()}
	if rows := op.Total(plan.OutputRows); rows.Valid {
		lines = append(lines, format.Counted(rows.Value, "row"))
	}
	for _, m := range []plan.Metric{op.Time, op.Size} {
		if m.Total > 0 {
			lines = append(lines, formatMetric(m, m.Total)+" "+m.Name)
		}
	}
	if op.Spill > 0 {
		lines = append(lines, size(op.Spill)+" spilled")
	}
	return lines
}

func (v *appView) operatorURL(op *operator) string { return v.with("node", decimal(op.ID)) }

func (v *appView) addPlan(query *status.Execution, runTime int64) {
	var operators []*operator
	for op := range plan.New(v.app, query).Operators {
		operators = append(operators, &operator{Operator: op, Cost: op.Cost()})
	}
	if len(operators) == 0 {
		return
	}
	chosen := markCostly(operators, runTime)
	if id, ok := v.number("node"); ok && 0 <= id && id < int64(len(operators)) {
		chosen = operators[id]
	}
	s := v.section("Plan", v.planDrawing(query, operators, chosen))
	s.Class, s.Note = "wide", "Rows flow down. Costly operators are marked; choose any to see its metrics."
	v.addOperator(chosen)

	type row = *operator
	measured := func(title string, value func(row) int64, metric func(row) plan.Metric) column[row] {
		return amountColumn(title, count, value).showing(func(op row) cell {
			if m := metric(op); m.Total > 0 {
				return cell{Text: formatMetric(m, m.Total), Sub: clip(m.Name, maxWord)}
			}
			return cell{}
		})
	}
	took := measured("Time", func(op row) int64 { return op.Time.Millis() }, func(op row) plan.Metric { return op.Time }).
		explained("Its longest timer, added up over tasks. " +
			"A WholeStageCodegen's includes the operators in it, and waiting for their input.")
	v.section("Operators", newTable(v.view, tableOptions{name: "operators", sort: "-time", size: 10}, operators,
		titleColumn("Operator", func(op row) string { return op.Name() }, func(op row) cell {
			c := titleCell(op.Name(), op.summary(), v.operatorURL(op)+"#plan")
			if op.costly {
				c.Class = "marked"
			}
			return c
		}),
		took,
		amountColumn("Rows", count, func(op row) int64 { return op.Total(plan.OutputRows).Value }),
		measured("Size", func(op row) int64 { return op.Size.Total }, func(op row) plan.Metric { return op.Size }),
		amountColumn("Spill", size, func(op row) int64 { return op.Spill })))
}

// planDrawing draws the plan from its root. Of a plan that is too large for that
// to reach the chosen operator, it draws the part around that operator.
func (v *appView) planDrawing(query *status.Execution, operators []*operator, chosen *operator) *drawing {
	edges := mapped(query.Plan.Edges, func(e status.PlanEdge) layout.Edge { return layout.Edge{From: int(e.From), To: int(e.To)} })
	groups, focus := map[plan.Operator]*layout.Group{}, chosen
	var boxes int
	var roots []int
	for _, op := range slices.Backward(operators) {
		if op.isCluster() {
			groups[op.Operator] = v.clusterGroup(op, chosen)
			continue
		}
		if cluster, _ := op.Cluster(); cluster == chosen.Operator {
			focus = op
		}
		boxes++
		if len(op.Parents()) == 0 {
			roots = append(roots, op.ID)
		}
	}
	if kept, _, _ := layout.Trim(len(operators), edges, roots, maxBoxes); len(kept) < boxes && !focus.isCluster() {
		roots = surroundings(focus.Operator)
	}
	d := newDrawing(len(operators), edges, roots, func(id int, cut bool) layout.Node {
		op := operators[id]
		cluster, _ := op.Cluster()
		node := layout.Node{Title: op.Name(), Lines: op.lines(), Href: v.operatorURL(op), Group: groups[cluster], Class: marks(op, chosen)}
		if op == focus {
			node.Class += " focus"
		}
		if cut {
			node.Lines = append(node.Lines, "▲ choose to see more inputs")
		}
		return node
	})
	d.LeftOut = boxes - len(d.Boxes)
	return d
}

// surroundings returns an operator and the next few that its rows pass through.
func surroundings(op plan.Operator) []int {
	path := []int{op.ID}
	for parents := op.Parents(); len(parents) > 0 && len(path) < maxBoxes/8; parents = op.Parents() {
		op = parents[len(parents)-1]
		path = append(path, op.ID)
	}
	return path
}

func marks(op, chosen *operator) (class string) {
	if op.costly {
		class = "costly"
	}
	if op == chosen {
		class += " chosen"
	}
	return class
}

func (v *appView) clusterGroup(cluster, chosen *operator) *layout.Group {
	label := clip(strings.Replace(cluster.Name(), "WholeStageCodegen", "codegen", 1), 16)
	if cluster.Time.Millis() > 0 {
		label += " " + duration(cluster.Time.Millis())
	}
	return &layout.Group{Label: label, Class: marks(cluster, chosen), Href: v.operatorURL(cluster)}
}

func (v *appView) addOperator(op *operator) {
	const maxMetrics = 150
	metrics := &table{Headers: []header{{Title: "Metric"}, {Title: "Total", Class: "number"}}, Empty: "It reported no metrics."}
	var zeros []string
	sorted := slices.SortedStableFunc(op.Metrics, func(a, b plan.Metric) int {
		return cmp.Or(cmp.Compare(b.Millis(), a.Millis()), cmp.Compare(b.Bytes(), a.Bytes()), cmp.Compare(b.Total, a.Total))
	})
	for _, m := range firstOf(sorted, maxMetrics) {
		if m.Total == 0 {
			zeros = append(zeros, m.Name)
			continue
		}
		name, total := cell{Text: clip(m.Name, 2*maxWord)}, cell{Text: formatMetric(m, m.Total)}
		if m.Type == "average" && m.Count > 1 {
			total.Text = formatMetric(m, m.Median)
		}
		if m.Count > 1 && m.Max > 0 { // or else Min, Median and Max mean nothing
			name.Sub = fmt.Sprintf("min %s, median %s, max %s", formatMetric(m, m.Min), formatMetric(m, m.Median), formatMetric(m, m.Max))
			if stage := v.app.Stage(int(m.Stage), int(m.Attempt)); stage != nil {
				total.Href, total.Hint = v.taskURL(stage.ID, stage.Attempt, m.Task), fmt.Sprintf("Task %d had the most", m.Task)
			}
		}
		metrics.Rows = append(metrics.Rows, []tableCell{{"prose", name}, {"number", total}})
	}
	var f factList
	f.add("Ran in stage", linksCell(op.Stages(), maxLinks, func(s *status.Stage) link {
		return link{Text: facts.StageNumber(s.ID, s.Attempt), Href: v.stageURL(s.ID, s.Attempt)}
	}))
	s := v.section(clip(op.Name(), 2*maxWord), &listing{Text: clip(op.Description(), 8*maxParagraph)}, f)
	s.ID, s.Class = "operator", "narrow dense"
	if len(metrics.Rows) > 0 || len(zeros) == 0 {
		s.Blocks = append(s.Blocks, metrics)
	}
	if len(zeros) > 0 {
		s.Blocks = append(s.Blocks, remark(clip("Zero: "+strings.Join(zeros, ", ")+".", 2*maxParagraph)))
	}
}
