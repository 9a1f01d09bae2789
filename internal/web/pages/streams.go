package pages

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

func (v *appView) streamState(stream *status.Stream) state {
	switch {
	case stream.Error != 0:
		return failed
	case stream.Terminated:
		return state{"stopped", "ok"}
	}
	return v.underWay()
}

func streamName(stream *status.Stream) string { return cmp.Or(stream.Name, "Unnamed stream") }

// meanRate returns hundredths of a row a second, averaged over batches.
func meanRate(stream *status.Stream, rate func(*status.Batch) float64) int64 {
	var sum float64
	for i := range stream.Batches {
		sum += rate(&stream.Batches[i])
	}
	return hundredths(sum / float64(max(1, len(stream.Batches))))
}

func hundredths(v float64) int64 { return int64(min(max(0, 100*v), 1<<62)) }

func rowsPerSecond(hundredths int64) string { return compact(float64(hundredths)/100) + " rows/s" }

func inputRate(b *status.Batch) float64     { return b.InputRate }
func processedRate(b *status.Batch) float64 { return b.ProcessedRate }

func streamsPage(v *appView) {
	type row = *status.Stream
	href := func(s row) string {
		if len(s.RunID) > maxLine {
			return ""
		}
		return v.base + "StreamingQuery/statistics/?id=" + url.QueryEscape(s.RunID)
	}
	v.section("", newTable(v.view, tableOptions{sort: "-started", empty: "This application has no streaming queries."}, v.app.Streams,
		titleColumn("Name", streamName, func(s row) cell { return titleCell(streamName(s), "run "+s.RunID, href(s)) }),
		stateColumn("Status", v.streamState),
		timeColumn(v.view, "Started", func(s row) int64 { return s.StartTime }),
		barColumn("Duration", duration, func(s row) int64 { return v.elapsed(s.StartTime, s.EndTime) }),
		amountColumn("Batches", count, func(s row) int64 { return int64(len(s.Batches)) }),
		amountColumn("Mean input", rowsPerSecond, func(s row) int64 { return meanRate(s, inputRate) }),
		amountColumn("Mean processing", rowsPerSecond, func(s row) int64 { return meanRate(s, processedRate) }),
		errorColumn("Error", func(s row) string { return v.app.Text(s.Error) }, href)))
	if streams := v.app.Streams; len(streams) == 1 {
		v.addStreamCharts(streams[0])
	}
}

func streamPage(v *appView) {
	runID := v.query.Get("id")
	i := slices.IndexFunc(v.app.Streams, func(s *status.Stream) bool { return s.RunID == runID })
	if i < 0 {
		v.notFound("This application has no streaming query with the run id %q.", runID)
		return
	}
	stream := v.app.Streams[i]
	v.heading(shortTitle(streamName(stream)))
	f := v.lifeFacts(v.streamState(stream), "Started", stream.StartTime, stream.EndTime)
	f.text("Batches", count(int64(len(stream.Batches))))
	if slices.ContainsFunc(v.app.Jobs, func(j *status.Job) bool { return j.Group.Value == runID }) {
		f.add("Jobs", cell{Text: "List them", Href: v.base + "jobs/?q=" + url.QueryEscape(runID)})
	}
	f.text("Id", stream.ID)
	f.text("Run id", stream.RunID)
	f.text("Sources", strings.Join(stream.Sources, "; "))
	f.text("Sink", stream.Sink)
	v.section("", f)
	if stream.Error != 0 {
		v.addFailure(v.app.Text(stream.Error))
	}
	v.addStreamCharts(stream)

	type row = status.Batch
	v.section("Batches", newTable(v.view, tableOptions{sort: "-batch", size: 20, empty: "No batch has finished."}, stream.Batches,
		idColumn("Batch", func(b row) int64 { return b.ID }, func(row) string { return "" }),
		timeColumn(v.view, "Started", func(b row) int64 { return b.Time }),
		barColumn("Duration", duration, func(b row) int64 { return b.Duration }),
		amountColumn("Input rows", count, func(b row) int64 { return b.InputRows }),
		amountColumn("Input", rowsPerSecond, func(b row) int64 { return hundredths(b.InputRate) }),
		amountColumn("Processing", rowsPerSecond, func(b row) int64 { return hundredths(b.ProcessedRate) }),
		amountColumn("State rows", count, func(b row) int64 { return b.StateRows }),
		amountColumn("State memory", size, func(b row) int64 { return b.StateMemory }),
		amountColumn("Late rows", count, func(b row) int64 { return b.LateRows }),
		timeColumn(v.view, "Watermark", func(b row) int64 { return b.Watermark })))
}

// batchPhases names the parts of a batch, each with the keys that Spark's releases give it.
var batchPhases = []struct {
	name, class string
	keys        []string
}{
	{"finding offsets", "c2", []string{"latestOffset", "getOffset", "setOffsetRange", "getEndOffset", "getBatch"}},
	{"planning", "c3", []string{"queryPlanning"}},
	{"running", "c1", []string{"addBatch"}},
	{"committing", "c4", []string{"walCommit", "commitOffsets", "commitBatch"}},
}

func (v *appView) addStreamCharts(stream *status.Stream) {
	batches := stream.Batches
	if len(batches) == 0 {
		return
	}
	last := &batches[len(batches)-1]
	w := chart.Window{From: batches[0].Time, To: last.Time + max(last.Duration, (last.Time-batches[0].Time)/int64(len(batches)))}
	samples := chart.Samples{Count: len(batches), Time: func(i int) int64 { return batches[i].Time }, Name: func(first, last int) string {
		if first == last {
			return fmt.Sprintf("Batch %d", batches[first].ID)
		}
		return fmt.Sprintf("Mean of batches %d to %d", batches[first].ID, batches[last].ID)
	}}
	series := func(name, class string, style chart.Style, value func(*status.Batch) float64) chart.Series {
		return chart.Series{Name: name, Class: class, Style: style, Value: func(i int) float64 { return value(&batches[i]) }}
	}
	// A chart whose first series is always zero is left out.
	plot := func(title string, unit chart.Unit, all ...chart.Series) {
		for i := range batches {
			if all[0].Value(i) > 0 {
				v.section(title, chart.NewPlot(w, 7, unit, samples, all...)).Class = "half"
				return
			}
		}
	}
	plot("Rows a second", rateUnit, series("processed", "c1", chart.Line, processedRate), series("arriving", "c4", chart.Line, inputRate))
	durations := []chart.Series{series("whole batch", "held", chart.Area, func(b *status.Batch) float64 { return float64(b.Duration) })}
	for _, phase := range batchPhases {
		durations = append(durations, series(phase.name, phase.class, chart.StackedArea, func(b *status.Batch) (total float64) {
			for _, key := range phase.keys {
				total += float64(b.Phases.Get(key))
			}
			return total
		}))
	}
	plot("Batch duration", durationUnit, durations...)
	took := mapped(batches, func(b status.Batch) int64 { return b.Duration })
	v.section("Batches by duration", chart.NewHistogram(took, durationUnit, countUnit)).Class = "half"
	plot("Input rows", countUnit,
		series("rows in a batch", "c1", chart.Area, func(b *status.Batch) float64 { return float64(b.InputRows) }))
	plot("State rows", countUnit,
		series("kept", "c1", chart.Line, func(b *status.Batch) float64 { return float64(b.StateRows) }),
		series("updated", "c4", chart.Line, func(b *status.Batch) float64 { return float64(b.StateUpdated) }),
		series("removed", "c3", chart.Line, func(b *status.Batch) float64 { return float64(b.StateRemoved) }))
	plot("State memory", sizeUnit, series("used", "c1", chart.Area, func(b *status.Batch) float64 { return float64(b.StateMemory) }))
	plot("Watermark gap", durationUnit, series("behind the batch's start", "c1", chart.Line, func(b *status.Batch) float64 {
		if b.Watermark <= 0 {
			return 0
		}
		return float64(b.Time - b.Watermark)
	}))
	plot("Late rows", countUnit,
		series("dropped by the watermark", "bad", chart.Area, func(b *status.Batch) float64 { return float64(b.LateRows) }))
}
