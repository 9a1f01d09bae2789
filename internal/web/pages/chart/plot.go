package chart

import (
	"math"
	"strings"
)

const maxPoints = 160

// Style is how a series is drawn.
type Style int

// The styles of a series. A value of an area holds until the next time.
const (
	Line        Style = iota
	Area              // from the axis
	StackedArea       // from the top of the stacked area before it
)

// Series is a figure over time.
type Series struct {
	Name, Class string
	Style       Style
	Value       func(i int) float64
}

// Samples is the times, in rising order, at which every series of a plot has a value.
type Samples struct {
	Count int
	Time  func(i int) int64
	Name  func(first, last int) string // of a stretch of them
}

// Plot is series over time. Its shapes are in a box of 100 by 100.
type Plot struct {
	Window
	Ticks, Levels []Tick
	Lines, Areas  []Shape
	Legend        []Phase
	Hints         []Hint
}

// Hint lists the values under a strip of a plot.
type Hint struct {
	X, Width Percent
	Text     string
}

// NewPlot draws series, with at most timeTicks labels on the axis of time.
// If there are many samples, it draws the means of neighbours.
func NewPlot(w Window, timeTicks int64, unit Unit, samples Samples, series ...Series) *Plot {
	plot := &Plot{Window: w, Ticks: w.ticks(timeTicks)}
	n := min(samples.Count, maxPoints)
	xs := make([]Percent, n+1)
	xs[n] = 100
	tops, bases := make([][]float64, len(series)), make([][]float64, len(series))
	var highest float64
	for p := range n {
		first, end := p*samples.Count/n, (p+1)*samples.Count/n
		xs[p] = w.place(samples.Time(first))
		hint, stack := samples.Name(first, end-1), 0.0
		for s, one := range series {
			value, base := mean(one.Value, first, end), 0.0
			if one.Style == StackedArea {
				base, stack = stack, stack+value
			}
			bases[s], tops[s] = append(bases[s], base), append(tops[s], base+value)
			highest = max(highest, base+value)
			hint += "\n" + one.Name + ": " + unit.Format(value)
		}
		plot.Hints = append(plot.Hints, Hint{X: xs[p], Text: hint})
	}
	for p := range plot.Hints {
		plot.Hints[p].Width = max(0, xs[p+1]-xs[p])
	}

	var top float64
	top, plot.Levels = unit.scale(highest)
	y := func(v float64) string { return number(100 - 100*v/top) }
	x := func(p int) string { return number(float64(xs[p])) }
	for s, one := range series {
		plot.Legend = append(plot.Legend, Phase{Class: one.Class, Label: one.Name})
		if n == 0 {
			continue
		}
		var path strings.Builder
		path.WriteString("M" + x(0) + " " + y(tops[s][0]))
		for p := range n {
			path.WriteString("V" + y(tops[s][p]) + "H" + x(p+1))
		}
		if one.Style == Line {
			plot.Lines = append(plot.Lines, Shape{one.Class, path.String()})
			continue
		}
		for p := n - 1; p >= 0; p-- {
			path.WriteString("V" + y(bases[s][p]) + "H" + x(p))
		}
		plot.Areas = append(plot.Areas, Shape{one.Class, path.String() + "Z"})
	}
	return plot
}

// mean returns an average that can be drawn: nothing below zero, and nothing near infinity.
func mean(value func(int) float64, first, end int) (sum float64) {
	for i := first; i < end; i++ {
		if v := value(i); v > 0 {
			sum += min(v, math.MaxInt64/2)
		}
	}
	return sum / float64(end-first)
}

// Template returns the name of the template that draws it.
func (*Plot) Template() string { return "Plot" }
