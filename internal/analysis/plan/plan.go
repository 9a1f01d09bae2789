// Package plan interprets a query's physical plan: what kind each operator is, what it read, joined, shuffled or wrote,
// and what it measured. It treats the operators of Photon, RAPIDS, Comet and Gluten as the Spark operators that they replace.
//
// [New] only classifies the operators. Metrics, edges and descriptions are worked out when they are asked for, so it is
// cheap to go through every query of an application. A Plan is for one goroutine, and is valid while the caller holds the
// application for reading.
package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// Plan is the latest physical plan of a query.
type Plan struct {
	Query *status.Execution

	app       *status.App
	kinds     []Kind                          // by operator id
	values    events.Opt[status.MetricValues] // see metricValues
	neighbors []neighbors                     // by operator id; see neighborsOf
}

type neighbors struct{ inputs, parents []Operator }

// New returns the plan of one of app's queries.
func New(app *status.App, query *status.Execution) *Plan {
	p := &Plan{Query: query, app: app, kinds: make([]Kind, len(query.Plan.Nodes))}
	for id := range p.kinds {
		p.kinds[id] = identify(query.Plan.Nodes[id].Name).kind
	}
	return p
}

// Len returns the number of operators. Their ids count from 0, which is the root.
func (p *Plan) Len() int { return len(p.kinds) }

// Operator returns the operator with an id.
func (p *Plan) Operator(id int) Operator { return Operator{p, id} }

// Operators yields every operator in order of id.
func (p *Plan) Operators(yield func(Operator) bool) {
	for id := range p.kinds {
		if !yield(Operator{p, id}) {
			return
		}
	}
}

func (p *Plan) metricValues() status.MetricValues {
	if !p.values.Valid {
		p.values = events.Some(p.Query.MetricValues())
	}
	return p.values.Value
}

func (p *Plan) neighborsOf(id int) neighbors {
	if p.neighbors == nil {
		p.neighbors = make([]neighbors, p.Len())
		room := make([]Operator, 2*p.Len()) // for the one input and one parent that most operators have
		for i := range p.neighbors {
			p.neighbors[i] = neighbors{room[2*i : 2*i : 2*i+1], room[2*i+1 : 2*i+1 : 2*i+2]}
		}
		for _, edge := range p.Query.Plan.Edges {
			from, to := &p.neighbors[edge.From], &p.neighbors[edge.To]
			from.parents = append(from.parents, p.Operator(int(edge.To)))
			to.inputs = append(to.inputs, p.Operator(int(edge.From)))
		}
	}
	return p.neighbors[id]
}

// Operator is one node of a plan. Values can be compared with ==.
type Operator struct {
	Plan *Plan
	ID   int
}

func (o Operator) node() *status.PlanNode { return &o.Plan.Query.Plan.Nodes[o.ID] }

// Name returns the name as logged, such as "SortMergeJoin(skew=true)" or "Scan parquet default.orders".
func (o Operator) Name() string { return strings.TrimSpace(o.node().Name) }

// Description returns the operator's line in the plan's text. See [WithoutIDs].
func (o Operator) Description() string { return o.node().Description }

// Kind returns what the operator does.
func (o Operator) Kind() Kind { return o.Plan.kinds[o.ID] }

// Engine returns what ran the operator.
func (o Operator) Engine() Engine { return identify(o.Name()).engine }

// SparkName returns the name of the same operator in Spark, without arguments: "ShuffledHashJoin" for a CometHashJoin.
func (o Operator) SparkName() string { return identify(o.Name()).sparkName }

// Inputs returns the operators whose rows this one takes, a join's left side first. Subqueries are among them.
func (o Operator) Inputs() []Operator { return o.Plan.neighborsOf(o.ID).inputs }

// Parents returns the operators that take this one's rows: none for the root, and several for a reused exchange or subquery.
func (o Operator) Parents() []Operator { return o.Plan.neighborsOf(o.ID).parents }

// Cluster returns the [Codegen] operator that this one was compiled into, if there is one.
func (o Operator) Cluster() (cluster Operator, ok bool) {
	id := o.node().Cluster
	return o.Plan.Operator(int(id)), id != status.NoNode
}

// Stages returns the stages in which the operator ran, in order of id. Each metric gives the stage of its highest value, so
// some are missing for an operator that ran in many. One that measures nothing, such as a projection, has its cluster's.
func (o Operator) Stages() (stages []*status.Stage) {
	for m := range o.Metrics {
		stage := o.Plan.app.Stage(int(m.Stage), int(m.Attempt))
		if stage != nil {
			stages = append(stages, stage)
		}
	}
	if cluster, ok := o.Cluster(); ok && stages == nil {
		return cluster.Stages()
	}
	slices.SortFunc(stages, func(a, b *status.Stage) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Attempt, b.Attempt))
	})
	return slices.Compact(stages)
}
