package pages

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/layout"
	"github.com/sparklog/sparklog/status"
)

// An operator is a node of a plan, with the metrics that tell most about it.
type operator struct {
	*status.PlanNode
	id      int
	metrics []planMetric // those that have a value

	time, size  planMetric // the highest of each kind; timers overlap, so they are not added up
	rows, spill int64
	hasRows     bool
	costly      bool
}

type planMetric struct {
	events.PlanMetric
	status.MetricValue
}

func (m planMetric) millis() int64 {
	switch m.Type {
	case "timing":
		return m.Total
	case "nsTiming":
		return m.Total / 1e6
	}
	return 0
}

func (m planMetric) bytes() int64 {
	if m.Type == "size" {
		return m.Total
	}
	return 0
}

func (m planMetric) format(n int64) string {
	switch m.Type {
	case "size":
		return size(n)
	case "timing":
		return duration(n)
	case "nsTiming":
		return nanoseconds(n)
	case "average":
		return format.Tenths(max(0, n))
	}
	return count(n)
}

// hasSpread reports whether Min, Median and Max mean anything.
func (m planMetric) hasSpread() bool { return m.Count > 1 && m.Max > 0 }

// notItsOwn marks the metrics that take in other operators' work, or whose sum over tasks says little.
var notItsOwn = []string{"cumulative", "stage duration", "memory", "average", "smallest", "largest", " dist"}

func operatorsOf(query *status.Execution) []*operator {
	values := query.MetricValues()
	operators := make([]*operator, len(query.Plan.Nodes))
	for id := range operators {
		op := &operator{PlanNode: &query.Plan.Nodes[id], id: id}
		for _, described := range query.Plan.MetricsOf(id) {
			value, ok := values.Lookup(described.AccumulatorID)
			if !ok {
				continue
			}
			m := planMetric{described, value}
			op.metrics = append(op.metrics, m)
			switch name := m.Name; {
			case strings.HasSuffix(name, "output rows"), name == "shuffle records written" && !op.hasRows:
				op.rows, op.hasRows = m.Total, true
			case m.bytes() > 0 && strings.Contains(name, "spill"):
				op.spill = max(op.spill, m.Total)
			case slices.ContainsFunc(notItsOwn, func(word string) bool { return strings.Contains(name, word) }):
			case m.millis() > op.time.millis():
				op.time = m
			case m.bytes() > op.size.Total:
				op.size = m
			}
		}
		operators[id] = op
	}
	return operators
}

// The costly operators are the few slowest, if each takes at least a twentieth of the tasks' run time, and any that spills.
const (
	costlyOperators = 3
	costlyShare     = 20
)

// markCostly ranks clusters apart from operators, whose times they include. It returns the costliest node.
func markCostly(operators []*operator, runTime int64) (costliest *operator) {
	slowest := slices.SortedStableFunc(slices.Values(operators), func(a, b *operator) int { return cmp.Compare(b.time.millis(), a.time.millis()) })
	marked := map[bool]int{}
	for _, op := range slowest {
		slow := op.time.millis() > 0 && op.time.millis() >= runTime/costlyShare && marked[op.IsCluster()] < costlyOperators
		if slow {
			marked[op.IsCluster()]++
		}
		if op.costly = slow || op.spill > 0; costliest == nil && !op.IsCluster() {
			costliest = op
		}
	}
	return cmp.Or(costliest, slowest[0])
}

var expressionID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`#\d+L?`) })

// gist is the start of an operator's description, without its name or the ids of expressions.
func (op *operator) gist() string {
	text := clip(op.Description, maxLine)
	for word := range strings.FieldsSeq(op.Name) {
		text = strings.TrimPrefix(strings.TrimSpace(text), word)
	}
	return shortTitle(expressionID().ReplaceAllString(text, ""))
}

func (op *operator) lines() []string {
	lines := []string{op.gist()}
	if op.hasRows {
		lines = append(lines, format.Counted(op.rows, "row"))
	}
	for _, m := range []planMetric{op.time, op.size} {
		if m.Total > 0 {
			lines = append(lines, m.format(m.Total)+" "+m.Name)
		}
	}
	if op.spill > 0 {
		lines = append(lines, size(op.spill)+" spilled")
	}
	return lines
}

func (v *appView) operatorURL(op *operator) string { return v.with("node", decimal(op.id)) }

func (v *appView) addPlan(query *status.Execution, runTime int64) {
	operators := operatorsOf(query)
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
	measured := func(title string, value func(row) int64, metric func(row) planMetric) column[row] {
		return amountColumn(title, count, value).showing(func(op row) cell {
			if m := metric(op); m.Total > 0 {
				return cell{Text: m.format(m.Total), Sub: clip(m.Name, maxWord)}
			}
			return cell{}
		})
	}
	took := measured("Time", func(op row) int64 { return op.time.millis() }, func(op row) planMetric { return op.time }).
		explained("Its longest timer, added up over tasks. A WholeStageCodegen's includes the operators in it, and waiting for their input.")
	v.section("Operators", newTable(v.view, tableOptions{name: "operators", sort: "-time", size: 10}, operators,
		titleColumn("Operator", func(op row) string { return op.Name }, func(op row) cell {
			c := titleCell(op.Name, op.gist(), v.operatorURL(op)+"#plan")
			if op.costly {
				c.Class = "marked"
			}
			return c
		}),
		took,
		amountColumn("Rows", count, func(op row) int64 { return op.rows }),
		measured("Size", func(op row) int64 { return op.size.Total }, func(op row) planMetric { return op.size }),
		amountColumn("Spill", size, func(op row) int64 { return op.spill })))
}

// planDrawing draws the plan from its root. Of a plan that is too large for that
// to reach the chosen operator, it draws the part around that operator.
func (v *appView) planDrawing(query *status.Execution, operators []*operator, chosen *operator) *drawing {
	edges := make([]layout.Edge, len(query.Plan.Edges))
	consumer := map[int]int{}
	for i, e := range query.Plan.Edges {
		edges[i], consumer[int(e.From)] = layout.Edge{From: int(e.From), To: int(e.To)}, int(e.To)
	}
	groups, focus := map[int32]*layout.Group{}, chosen.id
	var boxes int
	var roots []int
	for _, op := range slices.Backward(operators) {
		_, feeds := consumer[op.id]
		switch {
		case op.IsCluster():
			groups[int32(op.id)] = v.clusterGroup(op, chosen)
			continue
		case op.Cluster == int32(chosen.id):
			focus = op.id
		}
		if boxes++; !feeds {
			roots = append(roots, op.id)
		}
	}
	if kept, _, _ := layout.Trim(len(operators), edges, roots, maxBoxes); len(kept) < boxes && !operators[focus].IsCluster() {
		roots = surroundings(focus, consumer)
	}
	d := newDrawing(len(operators), edges, roots, func(id int, cut bool) layout.Node {
		op := operators[id]
		node := layout.Node{Title: op.Name, Lines: op.lines(), Href: v.operatorURL(op), Group: groups[op.Cluster], Class: marks(op, chosen)}
		if id == focus {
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
func surroundings(id int, consumer map[int]int) []int {
	path := []int{id}
	for next, ok := consumer[id]; ok && len(path) < maxBoxes/8; next, ok = consumer[next] {
		path = append(path, next)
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
	label := clip(strings.Replace(cluster.Name, "WholeStageCodegen", "codegen", 1), 16)
	if cluster.time.millis() > 0 {
		label += " " + duration(cluster.time.millis())
	}
	return &layout.Group{Label: label, Class: marks(cluster, chosen), Href: v.operatorURL(cluster)}
}

func (v *appView) addOperator(op *operator) {
	const maxMetrics = 150
	metrics := &table{Headers: []header{{Title: "Metric"}, {Title: "Total", Class: "number"}}, Empty: "It reported no metrics."}
	var stages []*status.Stage
	var zeros []string
	slices.SortStableFunc(op.metrics, func(a, b planMetric) int {
		return cmp.Or(cmp.Compare(b.millis(), a.millis()), cmp.Compare(b.bytes(), a.bytes()), cmp.Compare(b.Total, a.Total))
	})
	for _, m := range firstOf(op.metrics, maxMetrics) {
		if m.Total == 0 {
			zeros = append(zeros, m.Name)
			continue
		}
		name, total := cell{Text: clip(m.Name, 2*maxWord)}, cell{Text: m.format(m.Total)}
		if m.Type == "average" && m.Count > 1 {
			total.Text = m.format(m.Median)
		}
		if m.hasSpread() {
			name.Sub = fmt.Sprintf("min %s, median %s, max %s", m.format(m.Min), m.format(m.Median), m.format(m.Max))
		}
		if stage := v.app.Stage(int(m.Stage), int(m.Attempt)); stage != nil {
			if m.hasSpread() {
				total.Href, total.Hint = v.taskURL(stage.ID, stage.Attempt, m.Task), fmt.Sprintf("Task %d had the most", m.Task)
			}
			if !slices.Contains(stages, stage) {
				stages = append(stages, stage)
			}
		}
		metrics.Rows = append(metrics.Rows, []tableCell{{"prose", name}, {"number", total}})
	}
	var f factList
	f.add("Ran in stage", linksCell(stages, maxLinks, func(s *status.Stage) link {
		return link{Text: facts.StageNumber(s.ID, s.Attempt), Href: v.stageURL(s.ID, s.Attempt)}
	}))
	s := v.section(clip(op.Name, 2*maxWord), &listing{Text: clip(op.Description, 8*maxParagraph)}, f)
	s.ID, s.Class = "operator", "narrow dense"
	if len(metrics.Rows) > 0 || len(zeros) == 0 {
		s.Blocks = append(s.Blocks, metrics)
	}
	if len(zeros) > 0 {
		s.Blocks = append(s.Blocks, remark(clip("Zero: "+strings.Join(zeros, ", ")+".", 2*maxParagraph)))
	}
}
