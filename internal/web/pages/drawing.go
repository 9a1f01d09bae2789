package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/web/pages/layout"
	"github.com/sparklog/sparklog/status"
)

const (
	maxBoxes   = 400
	maxBoxLine = 34 // characters
)

// A drawing is a block that shows a graph, to be panned and zoomed.
type drawing struct {
	*layout.Drawing
	LeftOut int
}

// newDrawing draws the boxes nearest to the starts, of n nodes. It tells box if a node has inputs that are left out.
func newDrawing(n int, edges []layout.Edge, starts []int, box func(i int, cut bool) layout.Node) *drawing {
	kept, among, cut := layout.Trim(n, edges, starts, maxBoxes)
	nodes := make([]layout.Node, len(kept))
	for i, index := range kept {
		node := box(index, cut[i])
		node.Title = clip(node.Title, maxBoxLine-9)
		node.Lines = slices.DeleteFunc(node.Lines, func(line string) bool { return line == "" })
		for j, line := range node.Lines {
			node.Lines[j] = clip(line, maxBoxLine)
		}
		nodes[i] = node
	}
	return &drawing{layout.Layout(nodes, among), n - len(kept)}
}

// lineage draws things that name their parents by id.
func lineage[T any](all []T, family func(T) (id int, parents []int), box func(T) layout.Node) *drawing {
	index := map[int]int{}
	for i, one := range all {
		id, _ := family(one)
		index[id] = i
	}
	var edges []layout.Edge
	feeds := make([]bool, len(all))
	for i, one := range all {
		_, parents := family(one)
		for _, id := range parents {
			if parent, ok := index[id]; ok {
				edges, feeds[parent] = append(edges, layout.Edge{From: parent, To: i}), true
			}
		}
	}
	var results []int
	for i := range all {
		if !feeds[i] {
			results = append(results, i)
		}
	}
	return newDrawing(len(all), edges, results, func(i int, _ bool) layout.Node { return box(all[i]) })
}

func sortedByID(rdds []status.StageRDD) []status.StageRDD {
	return slices.SortedFunc(slices.Values(rdds), func(a, b status.StageRDD) int { return cmp.Compare(a.ID, b.ID) })
}

// operations lists the first few steps of a stage, but for those of generated code, whose names are only numbers.
func operations(stage *status.Stage) (names []string) {
	const most = 4
	for _, rdd := range sortedByID(stage.RDDs) {
		if name := shortTitle(rdd.Operation()); !slices.Contains(names, name) && !strings.HasPrefix(name, "WholeStageCodegen") {
			if len(names) == most {
				return append(names, "…")
			}
			names = append(names, name)
		}
	}
	return names
}

func stageGraph(stage *status.Stage) *drawing {
	family := func(rdd status.StageRDD) (int, []int) { return rdd.ID, rdd.ParentIDs }
	return lineage(sortedByID(stage.RDDs), family, func(rdd status.StageRDD) layout.Node {
		node := layout.Node{Title: shortTitle(rdd.Operation()), Hint: clip(rdd.CallSite, 2*maxWord),
			Lines: []string{fmt.Sprintf("[%d] %s", rdd.ID, shortTitle(rdd.Name)), shortTitle(rdd.CallSite)}}
		if rdd.Cached {
			node.Class, node.Lines = "ok", append(node.Lines, "cached")
		}
		return node
	})
}
