package chart

import (
	"fmt"
	"math"
	"slices"
)

const maxBins = 40

// Histogram counts values in bins of equal width.
type Histogram struct {
	Ticks, Levels []Tick
	Bins          []Bin
}

// Bin is a bar of a histogram. Empty bins are left out.
type Bin struct {
	X, Y, Width, Height Percent
	Count               int
	Range               string
}

// NewHistogram bins values from zero up. The unit counts formats the vertical axis.
func NewHistogram(values []int64, unit, counts Unit) *Histogram {
	histogram := &Histogram{}
	if len(values) == 0 {
		return histogram
	}
	highest := max(0, float64(slices.Max(values)))
	width := unit.step((highest + 1) / maxBins)
	bins := make([]int, max(10, int(highest/width)+1))
	for _, v := range values {
		bins[int(max(0, float64(v))/width)]++
	}
	var top float64
	top, histogram.Levels = counts.scale(float64(slices.Max(bins)))
	share, labelEvery := 100/Percent(len(bins)), int(math.Round(unit.step(width*float64(len(bins))/6)/width))
	for i, count := range bins {
		x, from := Percent(i)*share, float64(i)*width
		if i%labelEvery == 0 && x < 97 {
			histogram.Ticks = append(histogram.Ticks, Tick{At: x, Label: unit.Format(from)})
		}
		if count > 0 {
			height := max(2, Percent(100*float64(count)/top)) // one straggler among thousands must show
			histogram.Bins = append(histogram.Bins, Bin{x, 100 - height, share * 0.92, height, count,
				fmt.Sprintf("%s to %s", unit.Format(from), unit.Format(from+width))})
		}
	}
	return histogram
}

// Template returns the name of the template that draws it.
func (*Histogram) Template() string { return "Histogram" }
