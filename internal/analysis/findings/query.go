package findings

import (
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
)

// operators returns the operators of some kinds in all the application's plans.
func (a *analysis) operators(kinds ...plan.Kind) (found []plan.Operator) {
	for _, p := range a.plans {
		for op := range p.Operators {
			if slices.Contains(kinds, op.Kind()) {
				found = append(found, op)
			}
		}
	}
	return found
}

// queryTaskTime returns the time of all the tasks of an operator's query, which no estimate for the operator may exceed.
func (a *analysis) queryTaskTime(op plan.Operator) float64 {
	if a.queryTaskTimes == nil {
		a.queryTaskTimes = map[int64]float64{}
		for id, stages := range facts.StagesByQuery(a.app) {
			for _, s := range stages {
				a.queryTaskTimes[id] += float64(facts.TaskTime(s))
			}
		}
	}
	return a.queryTaskTimes[op.Plan.Query.ID]
}

func operatorPlace(op plan.Operator, c cost, change, format string, args ...any) place {
	query := op.Plan.Query
	text := fmt.Sprintf("Query %d (%s): %s.", query.ID, facts.Label(query.Description), fmt.Sprintf(format, args...))
	return place{c, text, facts.QueryLink(query.ID), change}
}
