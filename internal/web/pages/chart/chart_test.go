package chart_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

var plain = chart.Unit{Format: func(v float64) string { return fmt.Sprint(v) }, Whole: true}

func track(spans ...chart.Span) []chart.Track {
	return []chart.Track{{Spans: spans, Describe: func(ref int) chart.Detail { return chart.Detail{Hint: fmt.Sprint(ref)} }}}
}

func TestSpansThatOverlapGetLanesOfTheirOwn(t *testing.T) {
	timeline := chart.NewTimeline(chart.Window{From: 1000, To: 2000}, track(
		chart.Span{Ref: 2, Start: 1500, End: 3000}, chart.Span{Ref: 0, Start: 1000, End: 1500},
		chart.Span{Ref: 1, Start: 1250, End: 1750}, chart.Span{Ref: 3, Start: 0, End: 900}))
	want := []chart.Bar{{X: 0, Width: 50, Y: 1, Hint: "0"}, {X: 25, Width: 50, Y: 21, Hint: "1"}, {X: 50, Width: 50, Y: 1, Hint: "2"}}
	if diff := cmp.Diff(want, timeline.Rows[0].Bars); diff != "" {
		t.Error(diff)
	}
}

func TestAmongManySpansTheUrgentAndTheLongKeepTheirBars(t *testing.T) {
	spans := make([]chart.Span, 10_000)
	for i := range spans {
		spans[i] = chart.Span{Ref: i, Start: int64(10 * i), End: int64(10*i + 10), Class: "ok"}
	}
	spans[70].Urgent, spans[9999].End = true, 100_500
	timeline := chart.NewTimeline(chart.Window{To: 200_000}, track(spans...))
	row := timeline.Rows[0]
	if len(row.Bars) != 2 || row.Bars[0].Hint != "70" || row.Bars[1].Hint != "9999" || timeline.Merged != 9998 {
		t.Errorf("%d are merged, and the bars are %+v", timeline.Merged, row.Bars)
	}
	if want := []chart.Shape{{Class: "ok", Path: "M0 10H50"}}; !slices.Equal(row.Runs, want) {
		t.Errorf("the runs are %v, want %v", row.Runs, want)
	}
}

func TestAPlotStacksAreasOnARoundScale(t *testing.T) {
	samples := chart.Samples{
		Count: 2, Time: func(i int) int64 { return int64(30_000 * i) }, Name: func(i, _ int) string { return fmt.Sprint(i) },
	}
	plot := chart.NewPlot(chart.Window{To: 60_000}, 5, plain, samples,
		chart.Series{Name: "a", Style: chart.StackedArea, Value: func(i int) float64 { return float64(10 + 10*i) }},
		chart.Series{Name: "b", Style: chart.StackedArea, Value: func(int) float64 { return 16 }})
	got := []string{plot.Levels[len(plot.Levels)-1].Label, plot.Areas[1].Path, plot.Hints[1].Text, plot.Ticks[0].Label}
	if diff := cmp.Diff([]string{"40", "M0 35V35H50V10H100V50H50V75H0Z", "1\na: 20\nb: 16", "00:00:15"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAHistogramCountsEveryValueInsideItsBox(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := slices.Sorted(slices.Values(rapid.SliceOf(rapid.Int64()).Draw(t, "values")))
		unit := plain
		unit.Bytes = rapid.Bool().Draw(t, "bytes")
		total := 0
		for _, bin := range chart.NewHistogram(values, unit, plain).Bins {
			total += bin.Count
			if bin.X < 0 || bin.X+bin.Width > 100 || bin.Y < 0 || bin.Height < 2 {
				t.Fatalf("the bin %+v cannot be seen", bin)
			}
		}
		if total != len(values) {
			t.Fatalf("the bins hold %d of %d values", total, len(values))
		}
	})
}
