package chart

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/status"
)

// The limits that bound a timeline's size.
const (
	MaxTracks = 24 // callers with more should put several in one

	maxLanes        = 64 // in all tracks
	maxLanesInTrack = 16
	maxBars         = 300
	columns         = 400 // how finely the spans that get no bar are drawn
)

// Span is something that took time.
type Span struct {
	Start, End int64
	Class      string
	Urgent     bool // it is drawn in full before any that is not
	Ref        int  // the caller's own number for it
}

// Detail is what a span says when it has a bar to itself.
type Detail struct {
	Label, Hint, Href string
	Phases            []Phase
}

// Phase is a part of a span, or of any other whole.
type Phase struct {
	Class, Label string
	Amount       int64
}

// Track is a titled row of a timeline.
type Track struct {
	Title, Href string
	Spans       []Span
	Lanes       int // the most that it needs, if that is known
	Describe    func(ref int) Detail
}

// Timeline is spans packed into lanes.
type Timeline struct {
	Window
	Ticks  []Tick
	Rows   []Row
	Merged int // spans that are drawn run together
}

// Row is a track, laid out. Heights are in pixels.
type Row struct {
	Title, Href       string
	Height, BarHeight int
	Bars              []Bar
	Runs              []Shape // in a box that is 100 wide and Height high
}

// Bar is one span.
type Bar struct {
	X, Width          Percent
	Y                 int
	Class             string
	Label, Hint, Href string
	Slices            []Slice
}

// Shape is an SVG path.
type Shape struct{ Class, Path string }

// Slice is a phase's place in its whole.
type Slice struct {
	Phase
	X, Width Percent
}

// Divide places phases side by side, leaving out those narrower than least.
func Divide(phases []Phase, least Percent) (parts []Slice) {
	var total float64
	for _, phase := range phases {
		total += float64(max(0, phase.Amount))
	}
	var x Percent
	for _, phase := range phases {
		if phase.Amount <= 0 {
			continue
		}
		width := Percent(100 * float64(phase.Amount) / total)
		if width >= least {
			parts = append(parts, Slice{phase, x, width})
		}
		x += width
	}
	return parts
}

// NewTimeline lays out the spans that touch a window. The urgent and the longest
// get a bar each. It reorders the tracks' spans.
func NewTimeline(w Window, tracks []Track) *Timeline {
	timeline := &Timeline{Window: w, Ticks: w.ticks(9)}
	for i := range tracks {
		spans := slices.DeleteFunc(tracks[i].Spans, func(s Span) bool { return s.End < w.From || s.Start > w.To })
		slices.SortStableFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
		tracks[i].Spans = spans
	}
	least := leastWeightOfBar(tracks)
	for _, track := range tracks {
		lanes, used := pack(track.Spans, max(1, min(cmp.Or(track.Lanes, maxLanes), maxLanesInTrack, maxLanes/len(tracks))))
		pitch := 20
		if used > 4 || len(tracks) > 8 && used > 1 {
			pitch = 8
		}
		row := Row{Title: track.Title, Href: track.Href, Height: max(1, used) * pitch, BarHeight: pitch - 2}
		cells := make([][columns]string, used)
		for i, span := range track.Spans {
			x, end := w.place(span.Start), w.place(span.End)
			if span.weight() < least {
				timeline.Merged++
				last := min(columns-1, int(end*columns/100))
				for c := min(last, int(x*columns/100)); c <= last; c++ {
					if cell := &cells[lanes[i]][c]; *cell == "" || span.Urgent {
						*cell = span.Class
					}
				}
				continue
			}
			const thinnest = 0.15
			detail := track.Describe(span.Ref)
			bar := Bar{X: min(x, 100-thinnest), Width: max(thinnest, end-x), Y: lanes[i]*pitch + 1,
				Class: span.Class, Hint: detail.Hint, Href: detail.Href}
			if pitch == 20 && bar.Width > 2 {
				bar.Label = detail.Label
			}
			if w.From <= span.Start && span.End <= w.To {
				bar.Slices = Divide(detail.Phases, 10/bar.Width) // a thousandth of the chart
			}
			row.Bars = append(row.Bars, bar)
		}
		row.Runs = runs(cells, pitch)
		timeline.Rows = append(timeline.Rows, row)
	}
	return timeline
}

// Shows reports whether anything of a class is drawn.
func (t *Timeline) Shows(class string) bool {
	inBar := func(bar Bar) bool {
		return bar.Class == class || slices.ContainsFunc(bar.Slices, func(s Slice) bool { return s.Class == class })
	}
	return slices.ContainsFunc(t.Rows, func(row Row) bool {
		return slices.ContainsFunc(row.Bars, inBar) || slices.ContainsFunc(row.Runs, func(s Shape) bool { return s.Class == class })
	})
}

func (s Span) weight() int64 {
	const urgency = 1 << 60
	length := min(max(0, s.End-s.Start), urgency-1)
	if s.Urgent {
		return urgency + length
	}
	return length
}

// leastWeightOfBar returns a weight that at most maxBars spans reach.
func leastWeightOfBar(tracks []Track) int64 {
	var weights []int64
	for _, track := range tracks {
		for _, span := range track.Spans {
			weights = append(weights, span.weight())
		}
	}
	if len(weights) <= maxBars {
		return 0
	}
	return status.Quantiles(weights, 1-(maxBars+0.5)/float64(len(weights)))[0] + 1
}

// pack gives each span the first lane that is free, or else the one that frees soonest.
func pack(spans []Span, most int) (lanes []int, used int) {
	lanes = make([]int, len(spans))
	var ends []int64
	for i, span := range spans {
		// The driver notes a task's end a little after it has started the next one.
		slack := (span.End - span.Start) / 10
		lane := slices.IndexFunc(ends, func(end int64) bool { return end <= span.Start+slack })
		switch {
		case lane >= 0:
		case len(ends) < most:
			lane, ends = len(ends), append(ends, span.End)
		default:
			lane = slices.Index(ends, slices.Min(ends))
		}
		lanes[i], ends[lane] = lane, max(ends[lane], span.End)
	}
	return lanes, len(ends)
}

// runs joins neighbouring cells of one class into strokes, with one path for each class.
func runs(cells [][columns]string, pitch int) (shapes []Shape) {
	paths := map[string][]byte{}
	for lane := range cells {
		for start, end := 0, 0; start < columns; start = end {
			class := cells[lane][start]
			for end < columns && cells[lane][end] == class {
				end++
			}
			if class == "" {
				continue
			}
			if paths[class] == nil {
				shapes = append(shapes, Shape{Class: class})
			}
			paths[class] = fmt.Appendf(paths[class], "M%g %dH%g", float64(start)*100/columns, lane*pitch+pitch/2, float64(end)*100/columns)
		}
	}
	for i := range shapes {
		shapes[i].Path = string(paths[shapes[i].Class])
	}
	return shapes
}
