package insight

import (
	"time"

	"github.com/sparklog/sparklog/status"
)

// Outcome is how an application ended, or that it has not.
type Outcome string

// The outcomes. Spark gives exit code 0 to many failed runs, so they are read from the events.
const (
	Succeeded  Outcome = "succeeded"
	FailedJobs Outcome = "finished with failed jobs" // and went on to do other work
	Failed     Outcome = "failed"                    // nothing succeeded after a failure, or the exit code is not 0
	Running    Outcome = "running"
	Silent     Outcome = "silent" // it has no end, and no event since Summary.LastEventTime
)

// SilenceLimit is how long an unfinished application counts as running after its last event.
const SilenceLimit = 15 * time.Minute

// Summary is what a list of applications shows of each.
type Summary struct {
	Outcome       Outcome `json:"outcome"`
	Cause         string  `json:"cause,omitempty"` // one line
	Jobs          int     `json:"jobs"`
	FailedJobs    int     `json:"failedJobs"` // but for those that a query or stream gave up on purpose
	Tasks         int     `json:"tasks"`
	Duration      int64   `json:"duration"` // so far, if it has no end
	LastEventTime int64   `json:"lastEventTime"`
	CoreTimeHeld  int64   `json:"coreTimeHeld"` // core-milliseconds of executors
	CoreTimeBusy  int64   `json:"coreTimeBusy"` // those in which a task ran
	InputBytes    int64   `json:"inputBytes"`
	WorkMissing   bool    `json:"workMissing,omitzero"` // the log lacks a tenth of the jobs or tasks, so CoreTimeBusy is too low
}

// Summarize sums up an application. The result does not depend on the clock,
// so it can be stored: it is never [Silent] until [Summary.At] says so.
func Summarize(app *status.App) Summary {
	start, end := Span(app)
	s := Summary{
		Outcome:       Succeeded,
		Jobs:          len(app.Jobs),
		Tasks:         app.NumTasks(),
		Duration:      end - start,
		LastEventTime: app.LastEventTime,
		WorkMissing:   workMissing(app),
	}
	s.CoreTimeHeld, s.CoreTimeBusy = CoreTime(app)
	for _, stage := range app.Stages {
		s.InputBytes += stage.Totals[status.InputBytes]
	}
	causes := Causes(app)
	for _, cause := range causes {
		s.FailedJobs += cause.Jobs
	}
	if len(causes) > 0 {
		s.Outcome, s.Cause = FailedJobs, causes[0].Message
		if causes[0].Fatal {
			s.Outcome = Failed
		}
	}
	if app.EndTime == 0 {
		s.Outcome = Running
	}
	return s
}

// workMissing sees the jobs that Spark's compaction removes, and the tasks whose events it drops or is told to leave out.
func workMissing(app *status.App) bool {
	// Only the ids before the first job count, and not just one: Spark 2 spends an id on an empty job and logs nothing.
	if len(app.Jobs) > 0 && app.Jobs[0].ID > max(1, len(app.Jobs)/9) {
		return true
	}
	var tasks, missingTasks int
	for _, stage := range app.Stages {
		if stage.Status == status.StageComplete && stage.SubmissionTime > 0 {
			tasks, missingTasks = tasks+stage.NumTasks, missingTasks+max(0, stage.NumTasks-len(stage.Tasks))
		}
	}
	return missingTasks > tasks/10
}

// At returns the summary as it stands at a time: a running application falls
// [Silent] after [SilenceLimit]. Leave it out for one that is known to be alive.
func (s Summary) At(now time.Time) Summary {
	if s.Outcome == Running && now.Sub(time.UnixMilli(s.LastEventTime)) > SilenceLimit {
		s.Outcome = Silent
	}
	return s
}

// CoreTimeIdle returns the core-milliseconds that were held with no task to run.
// It is 0 if work is missing, which would pass for idleness.
func (s Summary) CoreTimeIdle() int64 {
	if s.WorkMissing {
		return 0
	}
	return s.CoreTimeHeld - s.CoreTimeBusy
}

// Span returns when an application started, and when it ended or was last heard of.
func Span(app *status.App) (start, end int64) {
	start, end = app.StartTime, app.EndTime
	if end == 0 {
		end = app.LastEventTime
	}
	if start == 0 { // the log has lost its start event
		start = end
		if len(app.Jobs) > 0 && app.Jobs[0].SubmissionTime > 0 {
			start = app.Jobs[0].SubmissionTime
		}
	}
	return start, max(start, end)
}
