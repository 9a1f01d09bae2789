package findings

import (
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

const outputRows = "number of output rows"

func joinExplosion(a *analysis) (places []place) {
	isJoin := func(name string) bool {
		return strings.Contains(name, "Join") || strings.Contains(name, "CartesianProduct")
	}
	for join := range a.operators(isJoin) {
		out, _ := join.metric(outputRows)
		if out < explosionRows {
			continue
		}
		in, known := join.rowsIn()
		if !known || out/explosionRatio < in {
			continue
		}
		time := join.query.taskTime()
		if cluster := join.node().Cluster; cluster != status.NoNode {
			if own, ok := join.at(cluster).metric("duration"); ok {
				time = min(time, float64(own))
			}
		}
		places = append(places, join.place(a.work(time*(1-float64(in)/float64(out))),
			"The join's key repeats on both sides. Add the missing condition, or deduplicate or aggregate one side first.",
			"%s made %s rows from %s", facts.Label(facts.WithoutIDs(join.node().Description)), format.Count(out), format.Count(in)))
	}
	return places
}

// rowsIn counts an operator's input at the nearest operators below it that count their rows.
func (o operator) rowsIn() (rows int64, known bool) {
	inputs := o.query.inputs()
	pending := slices.Clone(inputs[int32(o.id)])
	for steps := 0; len(pending) > 0; steps++ {
		input := o.at(pending[0])
		if n, ok := input.metric(outputRows, "shuffle records written", "records read"); ok {
			rows, pending = rows+n, pending[1:]
			continue
		}
		below := inputs[pending[0]]
		if len(below) == 0 || steps > 2*len(o.query.Plan.Edges) {
			return 0, false
		}
		pending = append(pending[1:], below...)
	}
	return rows, rows > 0
}
