package findings

import (
	"math"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/internal/text/format"
)

func joinExplosion(a *analysis) (places []place) {
	for _, join := range a.operators(plan.Join) {
		out := join.Total(plan.OutputRows).Value
		if out < explosionRows {
			continue
		}
		in := join.InputRows().Value
		if in <= 0 || out/explosionRatio < in {
			continue
		}
		time := a.queryTaskTime(join)
		if cluster, ok := join.Cluster(); ok {
			time = min(time, float64(cluster.Total(plan.ClusterTime).Or(math.MaxInt64)))
		}
		places = append(places, operatorPlace(join, a.work(time*(1-float64(in)/float64(out))),
			"The join's key repeats on both sides. Add the missing condition, or deduplicate or aggregate one side first.",
			"%s made %s rows from %s", facts.Label(plan.WithoutIDs(join.Description())), format.Count(out), format.Count(in)))
	}
	return places
}
