package facts

import (
	"cmp"
	"time"

	"github.com/sparklog/sparklog/events"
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
	InputBytes    int64   `json:"inputBytes"`

	// Each is absent if the log does not tell it.
	CoreTimeHeld events.Opt[int64] `json:"coreTimeHeld"` // core-milliseconds of executors
	CoreTimeBusy events.Opt[int64] `json:"coreTimeBusy"` // those in which a task ran
}

// Summarize sums up an application. The result does not depend on the clock,
// so it can be stored: it is never [Silent] until [Summary.At] says so.
func Summarize(app *status.App) Summary { return SummarizeWith(app, Causes(app)) }

// SummarizeWith is [Summarize] for a caller that has the application's [Causes] already.
func SummarizeWith(app *status.App, causes []Cause) Summary {
	start, end := Span(app)
	s := Summary{
		Outcome:       Succeeded,
		Jobs:          len(app.Jobs),
		Tasks:         app.NumTasks(),
		Duration:      end - start,
		LastEventTime: app.LastEventTime,
	}
	s.CoreTimeHeld, s.CoreTimeBusy = coreTime(app)
	for _, stage := range app.Stages {
		s.InputBytes += stage.Totals[status.InputBytes]
	}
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

// At returns the summary as it stands at a time: a running application becomes
// [Silent] after [SilenceLimit]. Leave it out for one that is known to be alive.
func (s Summary) At(now time.Time) Summary {
	if s.Outcome == Running && now.Sub(time.UnixMilli(s.LastEventTime)) > SilenceLimit {
		s.Outcome = Silent
	}
	return s
}

// CoreTimeIdle returns the core-milliseconds that were held with no task to run, if the log tells both.
func (s *Summary) CoreTimeIdle() (idle events.Opt[int64]) {
	if s.CoreTimeHeld.Valid && s.CoreTimeBusy.Valid {
		idle = events.Some(s.CoreTimeHeld.Value - s.CoreTimeBusy.Value)
	}
	return idle
}

// Span returns when an application started, and when it ended or was last heard of.
func Span(app *status.App) (start, end int64) {
	start, end = app.StartTime, cmp.Or(app.EndTime, app.LastEventTime)
	if start == 0 { // the log has lost its start event
		start = end
		if len(app.Jobs) > 0 && app.Jobs[0].SubmissionTime > 0 {
			start = app.Jobs[0].SubmissionTime
		}
	}
	return start, max(start, end)
}
