package findings

import (
	"fmt"
	"iter"
	"sync"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

// query is a query with what its operators share, each part worked out when it is first needed.
type query struct {
	*status.Execution
	values   status.MetricValues
	inputs   func() map[int32][]int32 // of each node
	taskTime func() float64           // of all its tasks, which no estimate for one of its operators may pass
}

func (a *analysis) newQuery(e *status.Execution) *query {
	return &query{
		Execution: e, values: e.MetricValues(),
		inputs:   sync.OnceValue(func() map[int32][]int32 { return inputsOf(&e.Plan) }),
		taskTime: sync.OnceValue(func() float64 { return a.taskTime(e) }),
	}
}

func inputsOf(plan *status.Plan) map[int32][]int32 {
	inputs := map[int32][]int32{}
	for _, edge := range plan.Edges {
		inputs[edge.To] = append(inputs[edge.To], edge.From)
	}
	return inputs
}

// operator is a node of a query's plan.
type operator struct {
	query *query
	id    int
}

// operators yields the nodes of all plans whose name is wanted.
func (a *analysis) operators(wanted func(name string) bool) iter.Seq[operator] {
	return func(yield func(operator) bool) {
		for _, e := range a.app.Executions {
			var q *query
			for id := range e.Plan.Nodes {
				if !wanted(e.Plan.Nodes[id].Name) {
					continue
				}
				if q == nil {
					q = a.newQuery(e)
				}
				if !yield(operator{q, id}) {
					return
				}
			}
		}
	}
}

func (o operator) node() *status.PlanNode { return &o.query.Plan.Nodes[o.id] }
func (o operator) at(id int32) operator   { return operator{o.query, int(id)} }

// metric returns the total of the first of the named metrics that has a value.
func (o operator) metric(names ...string) (total int64, ok bool) {
	for _, name := range names {
		for _, metric := range o.query.Plan.MetricsOf(o.id) {
			if metric.Name != name {
				continue
			}
			if value, ok := o.query.values.Lookup(metric.AccumulatorID); ok {
				return value.Total, true
			}
		}
	}
	return 0, false
}

// sum adds up the named metrics.
func (o operator) sum(names ...string) (sum float64) {
	for _, name := range names {
		total, _ := o.metric(name)
		sum += float64(total)
	}
	return sum
}

func (o operator) place(c cost, change, format string, args ...any) place {
	text := fmt.Sprintf("Query %d (%s): %s.", o.query.ID, facts.Label(o.query.Description), fmt.Sprintf(format, args...))
	return place{c, text, facts.QueryLink(o.query.ID), change}
}

func (a *analysis) taskTime(query *status.Execution) (sum float64) {
	seen := map[int]bool{}
	for _, jobID := range query.JobIDs {
		for _, id := range a.app.Job(jobID).StageIDs {
			if runs := submittedSince(a.runsOf(id), query.SubmissionTime); len(runs) > 0 && !seen[id] {
				sum += runs[0].taskTimeSince
			}
			seen[id] = true
		}
	}
	return sum
}
