package findings

import (
	"fmt"
	"iter"

	"github.com/sparklog/sparklog/internal/insight"
	"github.com/sparklog/sparklog/status"
)

// operator is a node of a query's plan, with its metrics' values.
type operator struct {
	query  *status.Execution
	values status.MetricValues
	id     int
}

// operators yields the nodes of all plans whose name is wanted.
func (a *analysis) operators(wanted func(name string) bool) iter.Seq[operator] {
	return func(yield func(operator) bool) {
		for _, query := range a.app.Executions {
			var values status.MetricValues
			for id := range query.Plan.Nodes {
				if !wanted(query.Plan.Nodes[id].Name) {
					continue
				}
				if values == nil {
					values = query.MetricValues()
				}
				if !yield(operator{query, values, id}) {
					return
				}
			}
		}
	}
}

func (o operator) node() *status.PlanNode { return &o.query.Plan.Nodes[o.id] }
func (o operator) at(id int32) operator   { return operator{o.query, o.values, int(id)} }

// metric returns the total of the first of the named metrics that has a value.
func (o operator) metric(names ...string) (total int64, ok bool) {
	for _, name := range names {
		for _, metric := range o.query.Plan.MetricsOf(o.id) {
			if metric.Name != name {
				continue
			}
			if value, ok := o.values.Lookup(metric.AccumulatorID); ok {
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
	text := fmt.Sprintf("Query %d (%s): %s.", o.query.ID, insight.Label(o.query.Description), fmt.Sprintf(format, args...))
	return place{c, text, insight.QueryLink(o.query.ID), change}
}

// taskTime returns how long all the tasks of a query took, which no estimate for one of its operators may pass.
func (a *analysis) taskTime(query *status.Execution) (sum float64) {
	seen := map[int]bool{}
	for _, jobID := range query.JobIDs {
		for _, id := range a.app.Job(jobID).StageIDs {
			for _, s := range a.app.StageAttempts(id) {
				if !seen[id] && s.SubmissionTime >= query.SubmissionTime {
					sum += float64(insight.TaskTime(s))
				}
			}
			seen[id] = true
		}
	}
	return sum
}
