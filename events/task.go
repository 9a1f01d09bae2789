package events

// TaskStart says that a task was launched.
type TaskStart struct {
	StageID        int      `json:"Stage ID" spark:"required"`
	StageAttemptID int      `json:"Stage Attempt ID"`
	Task           TaskInfo `json:"Task Info" spark:"required"`
}

func (*TaskStart) EventName() string { return "SparkListenerTaskStart" }

// TaskGettingResult says that the driver began to fetch a large result.
type TaskGettingResult struct {
	Task TaskInfo `json:"Task Info" spark:"required"`
}

func (*TaskGettingResult) EventName() string { return "SparkListenerTaskGettingResult" }

// TaskEnd gives a task's outcome and what it used.
type TaskEnd struct {
	StageID         int              `json:"Stage ID" spark:"required"`
	StageAttemptID  int              `json:"Stage Attempt ID"`
	TaskType        string           `json:"Task Type" spark:"required"` // ResultTask or ShuffleMapTask
	Reason          TaskEndReason    `json:"Task End Reason" spark:"required"`
	Task            TaskInfo         `json:"Task Info" spark:"required"`
	ExecutorMetrics ExecutorMetrics  `json:"Task Executor Metrics" spark:"repeats"`
	Metrics         Opt[TaskMetrics] `json:"Task Metrics,omitzero"`
}

func (*TaskEnd) EventName() string { return "SparkListenerTaskEnd" }

// SpeculativeTaskSubmitted says that a slow task will get a second copy. It is never logged.
type SpeculativeTaskSubmitted struct {
	StageID        int `json:"stageId"`
	StageAttemptID int `json:"stageAttemptId"`
}

func (*SpeculativeTaskSubmitted) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerSpeculativeTaskSubmitted"
}

// TaskInfo describes one attempt at a task.
type TaskInfo struct {
	TaskID            int64         `json:"Task ID" spark:"required"`
	Index             int           `json:"Index" spark:"required"`
	Attempt           int           `json:"Attempt" spark:"default=1"`
	PartitionID       int           `json:"Partition ID" spark:"default=-1"`
	LaunchTime        int64         `json:"Launch Time" spark:"required"`
	ExecutorID        string        `json:"Executor ID" spark:"required"`
	Host              string        `json:"Host" spark:"required"`
	Locality          string        `json:"Locality" spark:"required,default=ANY"`
	Speculative       bool          `json:"Speculative"`
	GettingResultTime int64         `json:"Getting Result Time" spark:"required"`
	FinishTime        int64         `json:"Finish Time" spark:"required"`
	Failed            bool          `json:"Failed" spark:"required"`
	Killed            bool          `json:"Killed"`
	Accumulables      []Accumulable `json:"Accumulables"`
}

// The values of [TaskEndReason.Reason].
const (
	Success             = "Success"
	Resubmitted         = "Resubmitted"
	FetchFailed         = "FetchFailed"
	ExceptionFailure    = "ExceptionFailure"
	TaskResultLost      = "TaskResultLost"
	TaskKilled          = "TaskKilled"
	TaskCommitDenied    = "TaskCommitDenied"
	ExecutorLostFailure = "ExecutorLostFailure"
	UnknownReason       = "UnknownReason"
)

// TaskEndReason says how a task ended. Reason decides which other fields apply.
type TaskEndReason struct {
	Reason string `json:"Reason" spark:"required,default=Success"`

	BlockManager Opt[BlockManagerID] `json:"Block Manager Address,omitzero" spark:"when=FetchFailed"`
	ShuffleID    int                 `json:"Shuffle ID" spark:"when=FetchFailed"`
	MapID        int64               `json:"Map ID" spark:"when=FetchFailed"`
	MapIndex     int                 `json:"Map Index" spark:"when=FetchFailed,default=-2147483648"`
	ReduceID     int                 `json:"Reduce ID" spark:"when=FetchFailed"`
	Message      Opt[string]         `json:"Message" spark:"when=FetchFailed"`

	ClassName      string       `json:"Class Name" spark:"when=ExceptionFailure"`
	Description    Opt[string]  `json:"Description" spark:"when=ExceptionFailure"`
	StackTrace     []StackFrame `json:"Stack Trace" spark:"when=ExceptionFailure"`
	FullStackTrace Opt[string]  `json:"Full Stack Trace" spark:"when=ExceptionFailure"`

	KillReason         string        `json:"Kill Reason" spark:"when=TaskKilled,default=unknown reason"`
	AccumulatorUpdates []Accumulable `json:"Accumulator Updates" spark:"when=ExceptionFailure|TaskKilled"`

	JobID         int `json:"Job ID" spark:"when=TaskCommitDenied,default=-1"`
	PartitionID   int `json:"Partition ID" spark:"when=TaskCommitDenied,default=-1"`
	AttemptNumber int `json:"Attempt Number" spark:"when=TaskCommitDenied,default=-1"`

	ExecutorID      string      `json:"Executor ID" spark:"when=ExecutorLostFailure,default=Unknown"`
	ExitCausedByApp bool        `json:"Exit Caused By App" spark:"when=ExecutorLostFailure,default=true"`
	LossReason      Opt[string] `json:"Loss Reason,omitzero" spark:"when=ExecutorLostFailure"`
}

// TaskMetrics is what a task used. Times are milliseconds, but for CPU times
// and the shuffle's write time, which are nanoseconds.
type TaskMetrics struct {
	DeserializeTime            int64               `json:"Executor Deserialize Time" spark:"required"`
	DeserializeCPUTime         int64               `json:"Executor Deserialize CPU Time"`
	RunTime                    int64               `json:"Executor Run Time" spark:"required"`
	CPUTime                    int64               `json:"Executor CPU Time"`
	PeakExecutionMemory        int64               `json:"Peak Execution Memory"`
	PeakOnHeapExecutionMemory  int64               `json:"Peak On Heap Execution Memory"`
	PeakOffHeapExecutionMemory int64               `json:"Peak Off Heap Execution Memory"`
	ResultSize                 int64               `json:"Result Size" spark:"required"`
	GCTime                     int64               `json:"JVM GC Time" spark:"required"`
	ResultSerializationTime    int64               `json:"Result Serialization Time" spark:"required"`
	MemoryBytesSpilled         int64               `json:"Memory Bytes Spilled" spark:"required"`
	DiskBytesSpilled           int64               `json:"Disk Bytes Spilled" spark:"required"`
	ShuffleRead                ShuffleReadMetrics  `json:"Shuffle Read Metrics" spark:"repeats"`
	ShuffleWrite               ShuffleWriteMetrics `json:"Shuffle Write Metrics"`
	Input                      InputMetrics        `json:"Input Metrics"`
	Output                     OutputMetrics       `json:"Output Metrics"`
	UpdatedBlocks              []UpdatedBlock      `json:"Updated Blocks"`
}

// ShuffleReadMetrics is what a task read from a shuffle.
type ShuffleReadMetrics struct {
	RemoteBlocksFetched    int64              `json:"Remote Blocks Fetched"`
	LocalBlocksFetched     int64              `json:"Local Blocks Fetched"`
	FetchWaitTime          int64              `json:"Fetch Wait Time"`
	RemoteBytesRead        int64              `json:"Remote Bytes Read"`
	RemoteBytesReadToDisk  int64              `json:"Remote Bytes Read To Disk"`
	LocalBytesRead         int64              `json:"Local Bytes Read"`
	RecordsRead            int64              `json:"Total Records Read"`
	RemoteRequestsDuration int64              `json:"Remote Requests Duration"`
	Push                   ShufflePushMetrics `json:"Push Based Shuffle" spark:"repeats"`
}

// ShufflePushMetrics is what a task read from blocks that a push-based shuffle merged.
type ShufflePushMetrics struct {
	CorruptBlockChunks     int64 `json:"Corrupt Merged Block Chunks"`
	FetchFallbackCount     int64 `json:"Merged Fetch Fallback Count"`
	RemoteBlocksFetched    int64 `json:"Merged Remote Blocks Fetched"`
	LocalBlocksFetched     int64 `json:"Merged Local Blocks Fetched"`
	RemoteChunksFetched    int64 `json:"Merged Remote Chunks Fetched"`
	LocalChunksFetched     int64 `json:"Merged Local Chunks Fetched"`
	RemoteBytesRead        int64 `json:"Merged Remote Bytes Read"`
	LocalBytesRead         int64 `json:"Merged Local Bytes Read"`
	RemoteRequestsDuration int64 `json:"Merged Remote Requests Duration"`
}

// ShuffleWriteMetrics is what a task wrote to a shuffle.
type ShuffleWriteMetrics struct {
	BytesWritten   int64 `json:"Shuffle Bytes Written"`
	WriteTime      int64 `json:"Shuffle Write Time"`
	RecordsWritten int64 `json:"Shuffle Records Written"`
}

// InputMetrics is what a task read from storage or a cache.
type InputMetrics struct {
	BytesRead   int64 `json:"Bytes Read"`
	RecordsRead int64 `json:"Records Read"`
}

// OutputMetrics is what a task wrote to storage.
type OutputMetrics struct {
	BytesWritten   int64 `json:"Bytes Written"`
	RecordsWritten int64 `json:"Records Written"`
}
