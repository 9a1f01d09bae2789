package status

import (
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// Plan is a query's physical plan as a graph. Wrappers that do no work are left
// out, and a reused exchange or subquery is one node with several edges.
type Plan struct {
	Nodes   []PlanNode // a node's id is its index; the root comes first
	Edges   []PlanEdge
	Metrics []events.PlanMetric // of all nodes, in the nodes' order

	metadata []nodeMetadata // in the nodes' order
}

type nodeMetadata struct {
	node, key int32 // the key is an index into metadataKeys
	value     string
}

// metadataKeys is the metadata that is kept: what a scan reads. A node's description has the same values, but cut short.
var metadataKeys = []string{"Location", "Format", "PartitionFilters", "PushedFilters", "DataFilters"}

// PlanNode is an operator, or a cluster of operators that were compiled together.
type PlanNode struct {
	Name, Description string
	Cluster           int32 // the id of the cluster around it, or NoNode
	metricsEnd        int32
}

// NoNode is the cluster of a node that is in none.
const NoNode = -1

// IsCluster reports whether the node stands for whole-stage code generation.
func (n *PlanNode) IsCluster() bool { return isCluster(n.Name) }

func isCluster(name string) bool { return strings.HasPrefix(name, "WholeStageCodegen") }

// PlanEdge says that rows flow from one node to another.
type PlanEdge struct{ From, To int32 }

// MetricsOf returns a node's metrics.
func (p *Plan) MetricsOf(node int) []events.PlanMetric {
	start := int32(0)
	if node > 0 {
		start = p.Nodes[node-1].metricsEnd
	}
	return p.Metrics[start:p.Nodes[node].metricsEnd]
}

// Metadata returns a scan's Location, Format, PartitionFilters, PushedFilters or DataFilters as Spark logged it, or "".
func (p *Plan) Metadata(node int, key string) string {
	i, _ := slices.BinarySearchFunc(p.metadata, node, func(m nodeMetadata, node int) int { return int(m.node) - node })
	for ; i < len(p.metadata) && int(p.metadata[i].node) == node; i++ {
		if metadataKeys[p.metadata[i].key] == key {
			return p.metadata[i].value
		}
	}
	return ""
}

func (p *Plan) clone() Plan {
	return Plan{slices.Clone(p.Nodes), slices.Clone(p.Edges), slices.Clone(p.Metrics), slices.Clone(p.metadata)}
}

// size returns the bytes used, without the texts.
func (p *Plan) size() int64 {
	return sliceSize(p.Nodes) + sliceSize(p.Edges) + sliceSize(p.Metrics) + sliceSize(p.metadata)
}

func (p *Plan) textsSize() (size int64) {
	for i := range p.Nodes {
		size += int64(len(p.Nodes[i].Name) + len(p.Nodes[i].Description))
	}
	for i := range p.Metrics {
		size += int64(len(p.Metrics[i].Name) + len(p.Metrics[i].Type))
	}
	for _, m := range p.metadata {
		size += int64(len(m.value))
	}
	return size
}

// keepTexts makes a plan that will not change again share its texts with the others.
func (l *AppStatusListener) keepTexts(p *Plan) {
	for i := range p.Nodes {
		node := &p.Nodes[i]
		node.Name, node.Description = l.keep(node.Name), l.keep(node.Description)
	}
	for i := range p.Metrics {
		metric := &p.Metrics[i]
		metric.Name, metric.Type = l.keep(metric.Name), l.keep(metric.Type)
	}
	for i := range p.metadata {
		p.metadata[i].value = l.keep(p.metadata[i].value)
	}
}

// planBuilder rebuilds a Plan in place: adaptive execution replaces it many times.
type planBuilder struct {
	plan   *Plan
	shared map[string][]sharedNode // exchanges and subqueries, by description
}

type sharedNode struct {
	operator *events.PlanNode
	id       int32
}

func (b *planBuilder) build(plan *Plan, root *events.PlanNode) {
	*plan = Plan{plan.Nodes[:0], plan.Edges[:0], plan.Metrics[:0], plan.metadata[:0]}
	b.plan = plan
	b.visit(root, NoNode, NoNode)
	clear(b.shared)
}

// visit adds an operator and its inputs, by the rules of Spark's SparkPlanGraph.
func (b *planBuilder) visit(op *events.PlanNode, parent, cluster int32) {
	if op.Name == "Subquery" {
		cluster = NoNode
		if b.reuse(op, parent) {
			return
		}
	}
	if len(op.Children) > 0 {
		switch child := &op.Children[0]; op.Name {
		case "BroadcastQueryStage", "ShuffleQueryStage":
			if !b.reuse(child, parent) {
				b.visit(child, parent, NoNode)
			}
			return
		case "InputAdapter", "TableCacheQueryStage", "ResultQueryStage":
			b.visit(child, parent, NoNode)
			return
		case "ReusedSubquery": // it may come before the original
			b.visit(child, parent, cluster)
			return
		case "ReusedExchange":
			if b.reuse(child, parent) {
				return
			}
		default:
			if isCluster(op.Name) {
				b.visit(child, parent, b.add(op, NoNode))
				return
			}
		}
	}

	id := b.add(op, cluster)
	b.connect(id, parent)
	if op.Name == "Subquery" || strings.Contains(op.Name, "Exchange") {
		b.shared[op.SimpleString] = append(b.shared[op.SimpleString], sharedNode{op, id})
	}
	for i := range op.Children {
		b.visit(&op.Children[i], id, cluster)
	}
}

func (b *planBuilder) add(op *events.PlanNode, cluster int32) int32 {
	p := b.plan
	for _, entry := range op.Metadata {
		if key := slices.Index(metadataKeys, entry.Key); key >= 0 {
			p.metadata = append(p.metadata, nodeMetadata{int32(len(p.Nodes)), int32(key), entry.Value})
		}
	}
	p.Metrics = append(p.Metrics, op.Metrics...)
	p.Nodes = append(p.Nodes, PlanNode{op.Name, op.SimpleString, cluster, int32(len(p.Metrics))})
	return int32(len(p.Nodes) - 1)
}

func (b *planBuilder) connect(from, to int32) {
	if to != NoNode {
		b.plan.Edges = append(b.plan.Edges, PlanEdge{from, to})
	}
}

// reuse points parent at an earlier node for the same operator, if there is one.
func (b *planBuilder) reuse(op *events.PlanNode, parent int32) bool {
	for _, earlier := range slices.Backward(b.shared[op.SimpleString]) {
		if sameOperator(*earlier.operator, *op) {
			if op.Name != "Subquery" || !slices.Contains(b.plan.Edges, PlanEdge{earlier.id, parent}) {
				b.connect(earlier.id, parent)
			}
			return true
		}
	}
	return false
}

func sameOperator(a, b events.PlanNode) bool {
	return a.Name == b.Name && a.SimpleString == b.SimpleString && slices.EqualFunc(a.Children, b.Children, sameOperator)
}
