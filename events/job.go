package events

// JobStart announces a job and every stage that it might run.
type JobStart struct {
	JobID      int         `json:"Job ID" spark:"required"`
	Time       int64       `json:"Submission Time" spark:"default=-1"`
	Stages     []StageInfo `json:"Stage Infos"`
	StageIDs   []int       `json:"Stage IDs" spark:"required"`
	Properties Properties  `json:"Properties,omitzero"`
}

func (*JobStart) EventName() string { return "SparkListenerJobStart" }

// upgrade describes the stages of a log so old that it only numbers them.
func (e *JobStart) upgrade() {
	if e.Stages != nil {
		return
	}
	for _, id := range e.StageIDs {
		e.Stages = append(e.Stages, StageInfo{StageID: id, Name: "unknown", Details: "unknown"})
	}
}

// JobEnd gives a job's result.
type JobEnd struct {
	JobID  int       `json:"Job ID" spark:"required"`
	Time   int64     `json:"Completion Time" spark:"default=-1"`
	Result JobResult `json:"Job Result" spark:"required"`
}

func (*JobEnd) EventName() string { return "SparkListenerJobEnd" }

// The values of [JobResult.Result].
const (
	JobSucceeded = "JobSucceeded"
	JobFailed    = "JobFailed"
)

// JobResult says whether a job succeeded, and if not, why.
type JobResult struct {
	Result    string    `json:"Result" spark:"required,default=JobSucceeded"`
	Exception Exception `json:"Exception" spark:"when=JobFailed"`
}

// Exception is the error that ended a job.
type Exception struct {
	Message    Opt[string]  `json:"Message"`
	StackTrace []StackFrame `json:"Stack Trace"`
}

// StackFrame is one call in a stack trace.
type StackFrame struct {
	Class  string      `json:"Declaring Class"`
	Method string      `json:"Method Name"`
	File   Opt[string] `json:"File Name"`
	Line   int         `json:"Line Number"`
}

// StageSubmitted starts an attempt at a stage.
type StageSubmitted struct {
	Stage      StageInfo  `json:"Stage Info" spark:"required"`
	Properties Properties `json:"Properties,omitzero"`
}

func (*StageSubmitted) EventName() string { return "SparkListenerStageSubmitted" }

// StageCompleted ends an attempt at a stage, whether or not it succeeded.
type StageCompleted struct {
	Stage StageInfo `json:"Stage Info" spark:"required"`
}

func (*StageCompleted) EventName() string { return "SparkListenerStageCompleted" }

// StageInfo describes an attempt at a stage.
type StageInfo struct {
	StageID            int           `json:"Stage ID" spark:"required"`
	AttemptID          int           `json:"Stage Attempt ID"`
	Name               string        `json:"Stage Name" spark:"required"`
	NumTasks           int           `json:"Number of Tasks" spark:"required"`
	RDDs               []RDDInfo     `json:"RDD Info" spark:"required"`
	ParentIDs          []int         `json:"Parent IDs"`
	Details            string        `json:"Details"`
	SubmissionTime     Opt[int64]    `json:"Submission Time,omitzero"`
	CompletionTime     Opt[int64]    `json:"Completion Time,omitzero"`
	FailureReason      Opt[string]   `json:"Failure Reason,omitzero"`
	Accumulables       []Accumulable `json:"Accumulables"`
	ResourceProfileID  int           `json:"Resource Profile Id"`
	ShufflePushEnabled bool          `json:"Shuffle Push Enabled"`
	ShufflePushMergers int           `json:"Shuffle Push Mergers Count"`
}

// RDDInfo describes one of the datasets that a stage computes.
type RDDInfo struct {
	ID                  int          `json:"RDD ID" spark:"required"`
	Name                string       `json:"Name" spark:"required"`
	Scope               string       `json:"Scope,omitzero"` // JSON text: {"id":…,"name":…,"parent":…}
	CallSite            string       `json:"Callsite"`
	ParentIDs           []int        `json:"Parent IDs"`
	StorageLevel        StorageLevel `json:"Storage Level" spark:"required,repeats"`
	Barrier             bool         `json:"Barrier"`
	DeterministicLevel  string       `json:"DeterministicLevel" spark:"default=DETERMINATE"`
	NumPartitions       int          `json:"Number of Partitions" spark:"required"`
	NumCachedPartitions int          `json:"Number of Cached Partitions"`
	MemorySize          int64        `json:"Memory Size"`
	DiskSize            int64        `json:"Disk Size"`
}

// StageExecutorMetrics gives one executor's peak figures during a stage attempt.
type StageExecutorMetrics struct {
	ExecutorID     string          `json:"Executor ID" spark:"required"`
	StageID        int             `json:"Stage ID" spark:"required"`
	StageAttemptID int             `json:"Stage Attempt ID" spark:"required"`
	Metrics        ExecutorMetrics `json:"Executor Metrics" spark:"required"`
}

func (*StageExecutorMetrics) EventName() string { return "SparkListenerStageExecutorMetrics" }

// UnschedulableTaskSetAdded says that exclusions leave a stage nowhere to run. It is never logged.
type UnschedulableTaskSetAdded struct {
	StageID        int `json:"stageId"`
	StageAttemptID int `json:"stageAttemptId"`
}

func (*UnschedulableTaskSetAdded) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerUnschedulableTaskSetAdded"
}

// UnschedulableTaskSetRemoved says that a stage can run again. It is never logged.
type UnschedulableTaskSetRemoved UnschedulableTaskSetAdded

func (*UnschedulableTaskSetRemoved) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerUnschedulableTaskSetRemoved"
}
