package status

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/events"
)

// Stream is one run of a structured streaming query.
type Stream struct {
	ID, RunID, Name    string
	StartTime, EndTime int64
	Terminated         bool
	Error              string
	Sources            []string
	Sink               string
	Batches            []Batch
}

// Batch is what one trigger of a streaming query did, over all its sources and operators.
type Batch struct {
	ID                       int64
	Time, Duration           int64
	Phases                   events.Map[int64] // milliseconds in addBatch, walCommit and so on
	InputRows                int64
	InputRate, ProcessedRate float64 // rows a second
	Backlog                  int64   // offsets yet to be read, where a source such as Kafka tells
	Watermark                int64
	StateRows, StateUpdated  int64
	StateRemoved             int64
	StateMemory, LateRows    int64
}

func parseTime(text string) int64 {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0
	}
	return t.UnixMilli()
}

func (l *AppStatusListener) stream(id, runID string) *Stream {
	stream := l.streams[runID]
	if stream == nil {
		stream = &Stream{ID: id, RunID: runID}
		l.streams[runID], l.app.Streams = stream, append(l.app.Streams, stream)
	}
	return stream
}

func (l *AppStatusListener) streamStarted(e *events.QueryStarted) {
	stream := l.stream(e.ID, e.RunID)
	stream.Name, stream.StartTime = e.Name.Value, l.seen(parseTime(e.Timestamp.Value))
}

func (l *AppStatusListener) streamTerminated(e *events.QueryTerminated) {
	stream := l.stream(e.ID, e.RunID)
	// The event has no time of its own.
	stream.Terminated, stream.Error, stream.EndTime = true, e.Exception.Value, l.app.LastEventTime
}

func (l *AppStatusListener) streamProgress(p *events.BatchProgress) {
	stream := l.stream(p.ID, p.RunID)
	batch := Batch{
		ID:        p.BatchID,
		Time:      l.seen(parseTime(p.Timestamp)),
		Duration:  max(p.BatchDuration, p.Durations.Get("triggerExecution")),
		Phases:    slices.Clone(p.Durations),
		Watermark: parseTime(p.EventTime.Get("watermark")),
	}
	stream.Name, stream.Sink, stream.Sources = p.Name.Value, p.Sink.Description, stream.Sources[:0]
	for _, source := range p.Sources {
		stream.Sources = append(stream.Sources, source.Description)
		batch.InputRows += source.InputRows
		backlog, _ := strconv.ParseInt(source.Metrics.Get("maxOffsetsBehindLatest"), 10, 64) // 0 if it has none
		batch.Backlog += backlog
		batch.InputRate += finite(source.InputRowsPerSecond)
		batch.ProcessedRate += finite(source.ProcessedRowsPerSecond)
	}
	for _, state := range p.StateOperators {
		batch.StateRows += state.RowsTotal
		batch.StateUpdated += state.RowsUpdated
		batch.StateRemoved += state.RowsRemoved
		batch.StateMemory += state.MemoryUsed
		batch.LateRows += state.RowsDroppedByWatermark
	}
	if stream.StartTime == 0 {
		stream.StartTime = batch.Time
	}
	stream.Batches = append(stream.Batches, batch)
}

// finite counts as zero the rate of a first batch, which older releases give as NaN.
func finite(rate events.Float) float64 {
	if math.IsNaN(float64(rate)) || math.IsInf(float64(rate), 0) {
		return 0
	}
	return float64(rate)
}
