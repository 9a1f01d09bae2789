package layout_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/internal/web/pages/layout"
)

// anyGraph draws a graph that, unless it may be cyclic, has edges only towards lower indices.
func anyGraph(t *rapid.T, cyclic bool) ([]layout.Node, []layout.Edge) {
	nodes := make([]layout.Node, rapid.IntRange(0, 60).Draw(t, "nodes"))
	groups := []*layout.Group{nil, {Label: "one"}, {Label: "two"}}
	var edges []layout.Edge
	for i := range nodes {
		nodes[i] = layout.Node{
			Lines: make([]string, rapid.IntRange(0, 5).Draw(t, "lines")), Group: rapid.SampledFrom(groups).Draw(t, "group"),
		}
		highest := i - 1
		if cyclic {
			highest = len(nodes) - 1
		}
		if highest >= 0 {
			for _, to := range rapid.SliceOfN(rapid.IntRange(0, highest), 0, 2).Draw(t, "feeds") {
				edges = append(edges, layout.Edge{From: i, To: to})
			}
		}
	}
	return nodes, edges
}

func TestBoxesAreInsideTheDrawingAndApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := layout.Layout(anyGraph(t, rapid.Bool().Draw(t, "cyclic")))
		for i, a := range d.Boxes {
			if a.X < 0 || a.Y < 0 || a.X+a.Width > d.Width || a.Y+a.Height > d.Height {
				t.Fatalf("box %d is outside", i)
			}
			for j, b := range d.Boxes[:i] {
				if a.X < b.X+b.Width && b.X < a.X+a.Width && a.Y < b.Y+b.Height && b.Y < a.Y+a.Height {
					t.Fatalf("boxes %d and %d overlap", i, j)
				}
			}
		}
	})
}

func TestDataFlowsDown(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes, edges := anyGraph(t, false)
		d := layout.Layout(nodes, edges)
		for _, e := range edges {
			if from, to := d.Boxes[e.From], d.Boxes[e.To]; from.Y+from.Height >= to.Y {
				t.Fatalf("box %d is not above box %d", e.From, e.To)
			}
		}
	})
}

func TestAJoinIsCentredUnlessItsGroupRunsThroughIt(t *testing.T) {
	edges := []layout.Edge{{From: 1, To: 0}, {From: 2, To: 0}}
	if b := layout.Layout(make([]layout.Node, 3), edges).Boxes; 2*b[0].X != b[1].X+b[2].X {
		t.Errorf("the join is at %d, and its inputs at %d and %d", b[0].X, b[1].X, b[2].X)
	}
	group := &layout.Group{}
	if d := layout.Layout([]layout.Node{{Group: group}, {}, {Group: group}}, edges); d.Boxes[0].X != d.Boxes[2].X || len(d.Patches) != 1 {
		t.Errorf("the group is not one column: %+v", d)
	}
}

func TestTrimKeepsTheNearestAndSaysWhereItCut(t *testing.T) {
	kept, among, cut := layout.Trim(5, []layout.Edge{{From: 1, To: 0}, {From: 2, To: 1}, {From: 3, To: 2}, {From: 4, To: 0}}, []int{0}, 3)
	if !slices.Equal(kept, []int{0, 1, 4}) || !slices.Equal(among, []layout.Edge{{From: 1}, {From: 2}}) ||
		!slices.Equal(cut, []bool{false, true, false}) {
		t.Errorf("kept %v with edges %v, cut at %v", kept, among, cut)
	}
}
