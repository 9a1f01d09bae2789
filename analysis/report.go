package analysis

import "github.com/sparklog/sparklog/events"

// Report says how an application ended and why, where its time went, and what to change.
type Report struct {
	ID        string    `json:"id"`
	AttemptID string    `json:"attemptId,omitempty"`
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Problems  int64     `json:"problems"` // places where the log is damaged or lacks events; figures may then be too low
	Summary   Summary   `json:"summary"`
	Causes    []Cause   `json:"causes"` // at most ten, the root cause first
	WallTime  WallTime  `json:"wallTime"`
	Findings  []Finding `json:"findings"` // the costliest first
}

// Outcome is how an application ended, or that it has not.
type Outcome string

// The outcomes. Spark gives exit code 0 to many failed runs, so they are read from the events.
const (
	Succeeded  Outcome = "succeeded"
	FailedJobs Outcome = "finished with failed jobs" // and went on to do other work
	Failed     Outcome = "failed"                    // nothing succeeded after a failure, or the exit code is not 0
	Running    Outcome = "running"
	Silent     Outcome = "silent" // it has no end, and has had no event for 15 minutes
)

// Summary is an application's outcome and totals.
type Summary struct {
	Outcome       Outcome           `json:"outcome"`
	Cause         string            `json:"cause,omitempty"` // the root cause of a failure, in one line
	Jobs          int               `json:"jobs"`
	FailedJobs    int               `json:"failedJobs"` // without those that a query or stream cancelled on purpose
	Tasks         int               `json:"tasks"`
	Duration      int64             `json:"duration"` // so far, if it has no end
	LastEventTime int64             `json:"lastEventTime"`
	InputBytes    int64             `json:"inputBytes"`
	CoreTimeHeld  events.Opt[int64] `json:"coreTimeHeld"` // core-milliseconds of executors, if the log tells
	CoreTimeBusy  events.Opt[int64] `json:"coreTimeBusy"` // those in which a task ran, if the log tells
}

// Cause is an error that failed jobs, queries or streams, with the place where it first did so.
type Cause struct {
	Message      string            `json:"message"`          // one line
	Detail       string            `json:"detail,omitempty"` // the whole text, with its stack trace
	Ending       string            `json:"ending,omitempty"` // how the job ended, if by something other than this error
	Time         int64             `json:"time"`
	Fatal        bool              `json:"fatal"` // the application ended, and nothing succeeded after this
	TaskID       events.Opt[int64] `json:"taskId,omitzero"`
	ExecutorID   string            `json:"executorId,omitempty"`
	Host         string            `json:"host,omitempty"`
	StageID      events.Opt[int]   `json:"stageId,omitzero"`
	StageAttempt int               `json:"stageAttempt"`
	JobID        events.Opt[int]   `json:"jobId,omitzero"`
	ExecutionID  events.Opt[int64] `json:"executionId,omitzero"` // of the SQL query
	Tasks        int               `json:"tasks"`                // task attempts that failed with this error
	Jobs         int               `json:"jobs"`                 // jobs that it failed, with those cancelled after it
}

// WallTime says where an application's time went. StartUp, DriverOnly, Unknown and Stages add up to Total.
type WallTime struct {
	Total      int64      `json:"total"`
	StartUp    int64      `json:"startUp"`    // before the first stage
	DriverOnly int64      `json:"driverOnly"` // later, while no stage ran
	Unknown    int64      `json:"unknown"`    // in place of those two, if the log lacks jobs that may have run then
	Stages     int64      `json:"stages"`
	Critical   []PathStep `json:"criticalPath"` // the ten stages that the run waited for longest, the longest first
}

// PathStep is the time for which the application waited for one stage.
type PathStep struct {
	StageID int    `json:"stageId"`
	Attempt int    `json:"attempt"`
	Name    string `json:"name"`
	Time    int64  `json:"time"`
}

// Finding is one performance problem, such as skew or spill, over all the places where the application has it.
type Finding struct {
	Rule     string     `json:"rule"` // its name in docs/findings.md and for "sparklog report --fail-on"
	Title    string     `json:"title"`
	Change   string     `json:"change"`   // what to do about it
	Time     int64      `json:"time"`     // by how much the run would be shorter without it
	CoreTime int64      `json:"coreTime"` // core-milliseconds that it wastes
	Share    float64    `json:"share"`    // of the run's duration or of its core time, whichever is more; from 0 to 1
	Evidence []Evidence `json:"evidence"` // the costliest places
	Places   int        `json:"places"`   // how many places there are in all
}

// Evidence is one place where a problem shows.
type Evidence struct {
	Text string `json:"text"`
	Link string `json:"link"`
}
