// Package layout lays out query plans and other graphs that are nearly trees.
//
// Data flows down the page: a box stands above every box that it feeds. Each
// hangs from the highest of them, and the trees that result are pushed together
// as closely as their outlines allow. Sizes are in pixels.
package layout

import (
	"fmt"
	"slices"
)

// The measures of a drawing.
const (
	BoxWidth = 232

	titleHeight = 30
	lineHeight  = 16
	gapAcross   = 28
	gapDown     = 40
	margin      = 28
)

// Node is a box with a title and some lines of text.
type Node struct {
	Title             string
	Lines             []string
	Class, Hint, Href string
	Group             *Group // nil for most
}

// Group is a connected set of nodes that share a background.
type Group struct{ Label, Class, Href string }

// Edge says that the node with one index feeds the node with another.
type Edge struct{ From, To int }

// Drawing is a graph, laid out.
type Drawing struct {
	Width, Height int
	Boxes         []Box // in the nodes' order
	Arrows        []Arrow
	Patches       []Patch
}

// Box is a node in its place.
type Box struct {
	Node
	X, Y, Width, Height int
}

// Arrow is an edge as an SVG path. A Shared one leads from a box that hangs elsewhere.
type Arrow struct {
	Path   string
	Shared bool
}

// Patch is a group's background as an SVG path, and the place for its label.
type Patch struct {
	Group
	Path string
	X, Y int
}

// Layout places nodes so that no two overlap:
//
//  1. Give each node one parent among the nodes that it feeds, which makes a forest. A cycle is cut anywhere.
//  2. From the leaves to the roots, push each node's subtrees together as closely as their outlines allow.
//  3. Turn depths and offsets into pixels, then draw the edges and the groups' backgrounds.
func Layout(nodes []Node, edges []Edge) *Drawing {
	f := newForest(len(nodes), edges)
	d := &Drawing{Boxes: make([]Box, len(nodes))}
	for i, node := range nodes {
		d.Boxes[i] = Box{Node: node, Width: BoxWidth, Height: titleHeight + lineHeight*len(node.Lines)}
	}
	d.placeAcross(f)
	d.placeDown(f)
	for _, e := range edges {
		d.Arrows = append(d.Arrows, Arrow{"M" + curve(&d.Boxes[e.From], &d.Boxes[e.To]), f.parent[e.From] != e.To})
	}
	d.patchGroups(f)
	return d
}

const noParent = -1

// forest is the edges that decide the layout. A node's parent is a node that it feeds.
type forest struct {
	order    []int // parents before their children
	parent   []int
	children [][]int
	depth    []int
	roots    []int
}

func newForest(n int, edges []Edge) *forest {
	f := &forest{parent: slices.Repeat([]int{noParent}, n), children: make([][]int, n), depth: make([]int, n)}
	inputs, waiting := make([][]int, n), make([]int, n)
	for _, e := range edges {
		inputs[e.To] = append(inputs[e.To], e.From)
		waiting[e.From]++
	}
	queued := make([]bool, n)
	enqueue := func(node int) { f.order, queued[node] = append(f.order, node), true }
	for node := range n {
		if waiting[node] == 0 {
			enqueue(node)
		}
	}
	for i := range n {
		if i == len(f.order) { // only cycles are left
			enqueue(slices.Index(queued, false))
		}
		node := f.order[i]
		for _, input := range inputs[node] {
			if queued[input] {
				continue
			}
			if f.depth[node] >= f.depth[input] {
				f.parent[input], f.depth[input] = node, f.depth[node]+1
			}
			waiting[input]--
			if waiting[input] == 0 {
				enqueue(input)
			}
		}
	}
	for node, parent := range f.parent {
		if parent == noParent {
			f.roots = append(f.roots, node)
		} else {
			f.children[parent] = append(f.children[parent], node)
		}
	}
	return f
}

// outline is the leftmost and rightmost box at each depth of a tree, measured from its root.
type outline []struct{ left, right int }

// pushTogether sets the offsets of trees that stand side by side, and returns their joint outline.
func pushTogether(trees []int, outlines []outline, offsets []int) (joint outline) {
	for _, tree := range trees {
		own := outlines[tree]
		for level := range min(len(joint), len(own)) {
			offsets[tree] = max(offsets[tree], joint[level].right+BoxWidth+gapAcross-own[level].left)
		}
		for level, extent := range own {
			if level == len(joint) {
				joint = append(joint, extent)
				joint[level].left += offsets[tree]
			}
			joint[level].right = extent.right + offsets[tree]
		}
		outlines[tree] = nil
	}
	return joint
}

func (d *Drawing) placeAcross(f *forest) {
	outlines, offsets := make([]outline, len(d.Boxes)), make([]int, len(d.Boxes))
	for _, node := range slices.Backward(f.order) {
		children := f.children[node]
		joint, centre := pushTogether(children, outlines, offsets), 0
		if len(children) > 0 {
			centre = offsets[children[len(children)-1]] / 2
		}
		// A group that runs through a join stays in one column.
		sameGroup := func(child int) bool {
			return d.Boxes[child].Group != nil && d.Boxes[child].Group == d.Boxes[node].Group
		}
		if i := slices.IndexFunc(children, sameGroup); i >= 0 && !slices.ContainsFunc(children[i+1:], sameGroup) {
			centre = offsets[children[i]]
		}
		for _, child := range children {
			offsets[child] -= centre
		}
		for level := range joint {
			joint[level].left -= centre
			joint[level].right -= centre
		}
		outlines[node] = append(outline{{}}, joint...)
	}
	var left, right int
	for _, extent := range pushTogether(f.roots, outlines, offsets) {
		left, right = min(left, extent.left), max(right, extent.right)
	}
	d.Width = right - left + BoxWidth + 2*margin
	for _, node := range f.order {
		if parent := f.parent[node]; parent == noParent {
			d.Boxes[node].X = margin - left + offsets[node]
		} else {
			d.Boxes[node].X = d.Boxes[parent].X + offsets[node]
		}
	}
}

func (d *Drawing) placeDown(f *forest) {
	heights := make([]int, len(d.Boxes))
	for node, depth := range f.depth {
		heights[depth] = max(heights[depth], d.Boxes[node].Height)
	}
	bottoms, y := make([]int, len(heights)), margin-gapDown
	for depth, height := range slices.Backward(heights) {
		if height > 0 {
			y += gapDown + height
			bottoms[depth] = y
		}
	}
	d.Height = max(0, y) + margin
	for node, depth := range f.depth {
		d.Boxes[node].Y = bottoms[depth] - d.Boxes[node].Height
	}
}

// curve leads from the foot of one box to the head of another. It bends in the
// gap below the first, where no box is.
func curve(from, to *Box) string {
	x1, y1, x2 := from.X+BoxWidth/2, from.Y+from.Height, to.X+BoxWidth/2
	if x1 == x2 {
		return fmt.Sprintf("%d %dV%d", x1, y1, to.Y)
	}
	x2 += min(BoxWidth/3, max(-BoxWidth/3, (x1-x2)/6))
	return fmt.Sprintf("%d %dC%d %d %d %d %d %dV%d", x1, y1, x1, y1+gapDown-8, x2, y1, x2, y1+gapDown-8, to.Y)
}

// patchGroups puts a patch behind each box of a group and joins it to its
// parent's. A box around the whole group would take in boxes that are not of it.
func (d *Drawing) patchGroups(f *forest) {
	const pad, labelRoom = 8, 18
	index := map[*Group]int{}
	for _, node := range f.order {
		box := &d.Boxes[node]
		if box.Group == nil {
			continue
		}
		i, ok := index[box.Group]
		if !ok {
			i, index[box.Group] = len(d.Patches), len(d.Patches)
			d.Patches = append(d.Patches, Patch{Group: *box.Group, X: box.X, Y: box.Y + box.Height + labelRoom - 5})
		}
		foot, path := box.Y+box.Height, &d.Patches[i].Path
		*path += fmt.Sprintf("M%d %dh%dV%d", box.X-pad, box.Y-pad, BoxWidth+2*pad, foot+labelRoom)
		if parent := f.parent[node]; parent != noParent && d.Boxes[parent].Group == box.Group {
			below := &d.Boxes[parent]
			*path += fmt.Sprintf("L%d %dV%dh%dV%dL%d %dZ", below.X+BoxWidth+pad, foot+gapDown-pad, below.Y, -BoxWidth-2*pad,
				foot+gapDown-pad, box.X-pad, foot+labelRoom)
		} else {
			*path += fmt.Sprintf("H%dZ", box.X-pad)
		}
	}
}

// Trim keeps the most nodes that are nearest to the starts, going against the
// flow. It returns the old index of each, in order, the edges among them by new
// index, and for each whether any of its inputs was left out.
func Trim(n int, edges []Edge, starts []int, most int) (kept []int, among []Edge, cut []bool) {
	inputs := make([][]int, n)
	for _, e := range edges {
		inputs[e.To] = append(inputs[e.To], e.From)
	}
	index := map[int]int{}
	keep := func(nodes []int) {
		for _, node := range nodes {
			if _, seen := index[node]; !seen && len(kept) < most {
				kept, index[node] = append(kept, node), 0
			}
		}
	}
	keep(starts)
	for i := 0; i < len(kept); i++ {
		keep(inputs[kept[i]])
	}
	slices.Sort(kept)
	for i, node := range kept {
		index[node] = i
	}
	cut = make([]bool, len(kept))
	for _, e := range edges {
		from, hasFrom := index[e.From]
		switch to, hasTo := index[e.To]; {
		case hasFrom && hasTo && len(among) < 3*most:
			among = append(among, Edge{from, to})
		case hasTo:
			cut[to] = true
		}
	}
	return kept, among, cut
}
