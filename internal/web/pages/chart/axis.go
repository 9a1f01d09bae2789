// Package chart works out the geometry of timelines, plots and histograms.
//
// It writes no markup. Horizontal places are percentages, so that a chart fills
// any width while its text keeps its size, and a chart has a bounded number of
// shapes however much it is given to show.
package chart

import (
	"math"
	"strconv"
	"time"
)

// Percent is a share of a chart's width or height.
type Percent float64

func (p Percent) String() string { return number(float64(p)) + "%" }

func number(v float64) string { return strconv.FormatFloat(math.Round(v*100)/100, 'f', -1, 64) }

// Window is the stretch of time that a chart shows, in milliseconds since the epoch.
type Window struct{ From, To int64 }

// Length is at least 1, so that it can be divided by.
func (w Window) Length() int64 { return max(1, w.To-w.From) }

func (w Window) place(t int64) Percent {
	return Percent(100 * min(1, max(0, float64(t-w.From)/float64(w.Length()))))
}

// Tick is a labelled place on an axis.
type Tick struct {
	At    Percent
	Label string

	// On an axis of time, Label is Time in UTC, written by Layout.
	Time   int64
	Layout string
}

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

var timeSteps = [...]int64{
	1, 2, 5, 10, 20, 50, 100, 200, 500,
	second, 2 * second, 5 * second, 10 * second, 15 * second, 30 * second,
	minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
	hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day,
}

// ticks marks at most n round times.
func (w Window) ticks(n int64) []Tick {
	step := (w.Length()/n/day + 1) * day
	for _, round := range timeSteps {
		if w.Length()/round < n {
			step = round
			break
		}
	}
	layout := "01-02 15:04"
	switch {
	case step < second:
		layout = "15:04:05.000"
	case step < minute:
		layout = "15:04:05"
	case step < 3*hour:
		layout = "15:04"
	}
	var ticks []Tick
	for i := range n {
		t := (w.From/step + 1 + i) * step
		if at := w.place(t); 3 < at && at < 97 { // a label at the very edge would be cut
			ticks = append(ticks, Tick{at, time.UnixMilli(t).UTC().Format(layout), t, layout})
		}
	}
	return ticks
}

// Unit says how to format an axis's values, and which of them are round.
type Unit struct {
	Format func(float64) string
	Bytes  bool // round values are powers of two
	Whole  bool // there are no fractions
}

// step returns the least round value that is no less than atLeast.
func (u Unit) step(atLeast float64) float64 {
	if atLeast <= 0 || atLeast < 1 && (u.Whole || u.Bytes) {
		return 1
	}
	if u.Bytes {
		return math.Exp2(math.Ceil(math.Log2(atLeast)))
	}
	power := math.Pow(10, math.Floor(math.Log10(atLeast)))
	for _, factor := range [...]float64{1, 2, 5} {
		if factor*power >= atLeast {
			return factor * power
		}
	}
	return 10 * power
}

// scale returns the top of a vertical axis that has room for highest, and its ticks.
func (u Unit) scale(highest float64) (top float64, ticks []Tick) {
	step := u.step(highest / 4)
	steps := max(1, math.Ceil(highest/step))
	for i := 0.0; i <= steps; i++ {
		ticks = append(ticks, Tick{At: Percent(100 - 100*i/steps), Label: u.Format(i * step)})
	}
	return steps * step, ticks
}
