package status

import (
	"math"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/events"
)

// Stream is one run of a structured streaming query.
type Stream struct {
	ID, RunID, Name    string
	StartTime, EndTime int64
	Terminated         bool
	Error              Trace
	Sources            []string
	Sink               string
	Batches            []Batch

	counted counted `snapshot:"-"`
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
		stream = &Stream{ID: l.keep(id), RunID: l.keep(runID)}
		l.streams[stream.RunID] = stream
		l.app.size += sizeOf[Stream]()
		push(l.app, &l.app.Streams, stream)
	}
	return stream
}

func (l *AppStatusListener) streamStarted(e *events.QueryStarted) {
	stream := l.stream(e.ID, e.RunID)
	stream.Name, stream.StartTime = l.keep(e.Name.Value), l.seen(parseTime(e.Timestamp.Value))
}

func (l *AppStatusListener) streamTerminated(e *events.QueryTerminated) {
	stream := l.stream(e.ID, e.RunID)
	// The event has no time of its own.
	stream.Terminated, stream.Error, stream.EndTime = true, l.app.addTrace(e.Exception.Value), l.app.LastEventTime
}

func (l *AppStatusListener) streamProgress(p *events.BatchProgress) {
	stream := l.stream(p.ID, p.RunID)
	batch := Batch{
		ID:        p.BatchID,
		Time:      l.seen(parseTime(p.Timestamp)),
		Duration:  validTime(max(p.BatchDuration, p.Durations.Get("triggerExecution"))),
		Phases:    keepSlice(l.app, p.Durations),
		Watermark: parseTime(p.EventTime.Get("watermark")),
	}
	stream.Name, stream.Sink, stream.Sources = l.keep(p.Name.Value), p.Sink.Description, stream.Sources[:0]
	for i, phase := range batch.Phases {
		batch.Phases[i].Key = l.keep(phase.Key)
	}
	texts := textSize(stream.Sink)
	for _, source := range p.Sources {
		texts += textSize(source.Description)
		stream.Sources = append(stream.Sources, source.Description)
		batch.InputRows += source.InputRows
		backlog, _ := strconv.ParseInt(source.Metrics.Get("maxOffsetsBehindLatest"), 10, 64) // 0 if it has none
		batch.Backlog += backlog
		batch.InputRate += validRate(source.InputRowsPerSecond)
		batch.ProcessedRate += validRate(source.ProcessedRowsPerSecond)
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
	push(l.app, &stream.Batches, batch)
	l.app.recount(&stream.counted, texts+sliceSize(stream.Sources))
}

// validRate counts as zero the NaN that older releases give for a first batch, and any rate too large to be added up.
func validRate(rate events.Float) float64 {
	if rate > 0 && rate <= math.MaxInt64 {
		return float64(rate)
	}
	return 0
}
