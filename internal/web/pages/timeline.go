package pages

import (
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

// A timeline is a block that shows spans in a window of time, which the parameters from and to narrow.
type timeline struct {
	*chart.Timeline
	Legend []chart.Phase
	Zoom   links
}

// window returns the part of whole that the request asks for.
func (v *view) window(whole chart.Window) chart.Window {
	from, hasFrom := v.number("from")
	to, hasTo := v.number("to")
	if w := (chart.Window{From: max(from, whole.From), To: min(to, whole.To)}); hasFrom && hasTo && w.From < w.To {
		return w
	}
	return whole
}

func (v *view) newTimeline(whole chart.Window, legend []chart.Phase, tracks ...chart.Track) *timeline {
	w := v.window(whole)
	move := func(text string, from, to int64) link {
		shift := max(0, whole.From-from) - max(0, to-whole.To)
		switch next := (chart.Window{From: max(whole.From, from+shift), To: min(whole.To, to+shift)}); {
		case next == w || next.From >= next.To:
			return link{Text: text}
		case next == whole:
			return link{Text: text, Href: v.with("from", "", "to", "")}
		default:
			return link{Text: text, Href: v.with("from", decimal(next.From), "to", decimal(next.To))}
		}
	}
	half, drawn := w.Length()/2, chart.NewTimeline(w, tracks)
	legend = slices.DeleteFunc(legend, func(p chart.Phase) bool { return !drawn.Shows(p.Class) })
	return &timeline{drawn, legend, links{
		move("‹ Earlier", w.From-half, w.To-half),
		move("Zoom in", w.From+half/2, w.To-half/2),
		move("Zoom out", w.From-half-1, w.To+half+1),
		move("Later ›", w.From+half, w.To+half),
		move("All", whole.From, whole.To),
	}}
}

// A bar names a query, job or stage on a timeline.
type bar struct{ kind, id, title, href string }

// newTrack returns a track with a span for each row. Only the rows that are drawn as bars are named.
func newTrack[R any](v *appView, title string, rows []R, stateOf func(R) state,
	times func(R) (int64, int64), name func(R) bar) chart.Track {
	track := chart.Track{Title: title, Describe: func(i int) chart.Detail {
		b, took := name(rows[i]), duration(v.elapsed(times(rows[i])))
		text := clip(shortTitle(b.title), 2*maxWord)
		hint := fmt.Sprintf("%s %s, %s, %s\n%s", b.kind, b.id, stateOf(rows[i]).word, took, text)
		return chart.Detail{Label: b.id + " " + clip(text, maxWord), Href: b.href, Hint: hint}
	}}
	for i, row := range rows {
		start, end := times(row)
		track.Spans = append(track.Spans, v.span(i, start, end, stateOf(row)))
	}
	return track
}

// span returns the time of something that began, coloured by its state.
func (v *appView) span(ref int, start, end int64, s state) chart.Span {
	return chart.Span{Ref: ref, Start: start, End: start + v.elapsed(start, end), Class: s.class, Urgent: s == failed}
}

func (v *appView) legend() []chart.Phase {
	return []chart.Phase{succeeded.inLegend(), {Class: failed.class, Label: "failed or lost"}, v.underWay().inLegend()}
}

func (s state) inLegend() chart.Phase { return chart.Phase{Class: s.class, Label: s.word} }
