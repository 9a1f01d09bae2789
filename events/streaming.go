package events

import "encoding/json"

// QueryStarted announces a run of a structured streaming query.
type QueryStarted struct {
	ID        string      `json:"id" spark:"required"`
	RunID     string      `json:"runId" spark:"required"`
	Name      Opt[string] `json:"name"`
	Timestamp Opt[string] `json:"timestamp"` // RFC 3339; absent before Spark 3.0
	JobTags   []string    `json:"jobTags"`
}

func (*QueryStarted) EventName() string {
	return "org.apache.spark.sql.streaming.StreamingQueryListener$QueryStartedEvent"
}

// QueryProgress reports a batch of a streaming query.
type QueryProgress struct {
	Progress BatchProgress `json:"progress" spark:"required"`
}

func (*QueryProgress) EventName() string {
	return "org.apache.spark.sql.streaming.StreamingQueryListener$QueryProgressEvent"
}

// QueryIdle says that a streaming query is waiting for data.
type QueryIdle struct {
	ID        string `json:"id" spark:"required"`
	RunID     string `json:"runId" spark:"required"`
	Timestamp string `json:"timestamp"`
}

func (*QueryIdle) EventName() string {
	return "org.apache.spark.sql.streaming.StreamingQueryListener$QueryIdleEvent"
}

// QueryTerminated ends a run of a streaming query.
type QueryTerminated struct {
	ID         string      `json:"id" spark:"required"`
	RunID      string      `json:"runId" spark:"required"`
	Exception  Opt[string] `json:"exception"`
	ErrorClass Opt[string] `json:"errorClassOnException"`
}

func (*QueryTerminated) EventName() string {
	return "org.apache.spark.sql.streaming.StreamingQueryListener$QueryTerminatedEvent"
}

// BatchProgress is what one batch of a streaming query did.
type BatchProgress struct {
	ID              string               `json:"id" spark:"required"`
	RunID           string               `json:"runId" spark:"required"`
	Name            Opt[string]          `json:"name"`
	Timestamp       string               `json:"timestamp"`
	BatchID         int64                `json:"batchId"`
	BatchDuration   int64                `json:"batchDuration"`
	Durations       Map[int64]           `json:"durationMs"`
	EventTime       Properties           `json:"eventTime"`
	StateOperators  []StateProgress      `json:"stateOperators"`
	Sources         []SourceProgress     `json:"sources"`
	Sink            SinkProgress         `json:"sink"`
	ObservedMetrics Map[json.RawMessage] `json:"observedMetrics"`
}

// StateProgress is what a stateful operator did in a batch.
type StateProgress struct {
	OperatorName           string     `json:"operatorName"`
	RowsTotal              int64      `json:"numRowsTotal"`
	RowsUpdated            int64      `json:"numRowsUpdated"`
	UpdatesTime            int64      `json:"allUpdatesTimeMs"`
	RowsRemoved            int64      `json:"numRowsRemoved"`
	RemovalsTime           int64      `json:"allRemovalsTimeMs"`
	CommitTime             int64      `json:"commitTimeMs"`
	MemoryUsed             int64      `json:"memoryUsedBytes"`
	RowsDroppedByWatermark int64      `json:"numRowsDroppedByWatermark"`
	ShufflePartitions      int64      `json:"numShufflePartitions"`
	StateStoreInstances    int64      `json:"numStateStoreInstances"`
	CustomMetrics          Map[int64] `json:"customMetrics"`
}

// SourceProgress is what a batch read from one source.
type SourceProgress struct {
	Description            string      `json:"description"`
	StartOffset            Opt[string] `json:"startOffset"`
	EndOffset              Opt[string] `json:"endOffset"`
	LatestOffset           Opt[string] `json:"latestOffset"`
	InputRows              int64       `json:"numInputRows"`
	InputRowsPerSecond     Float       `json:"inputRowsPerSecond"`
	ProcessedRowsPerSecond Float       `json:"processedRowsPerSecond"`
	Metrics                Properties  `json:"metrics"`
}

// SinkProgress is what a batch wrote.
type SinkProgress struct {
	Description string     `json:"description"`
	OutputRows  int64      `json:"numOutputRows"`
	Metrics     Properties `json:"metrics"`
}
