package facts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// Cause is an error that failed jobs, queries or streams. It gives the place
// where the error first did so, as far as the log tells.
type Cause struct {
	Message string `json:"message"`          // one line
	Detail  string `json:"detail,omitempty"` // the whole text, with its stack trace; only in the first MaxDetails causes
	Ending  string `json:"ending,omitempty"` // how the job ended, if by something other than this error
	Time    int64  `json:"time"`
	Fatal   bool   `json:"fatal"` // the application ended, and nothing succeeded after this

	TaskID       events.Opt[int64] `json:"taskId,omitzero"`
	ExecutorID   string            `json:"executorId,omitempty"`
	Host         string            `json:"host,omitempty"`
	StageID      events.Opt[int]   `json:"stageId,omitzero"`
	StageAttempt int               `json:"stageAttempt"`
	JobID        events.Opt[int]   `json:"jobId,omitzero"`
	ExecutionID  events.Opt[int64] `json:"executionId,omitzero"`

	Tasks int `json:"tasks"` // attempts that failed with this error, in those jobs
	Jobs  int `json:"jobs"`  // that it failed, with those cancelled after it

	cancelled bool          // its job did not fail by itself
	shutDown  bool          // it was cancelled with its context
	detail    func() string // puts Detail together
}

// MaxDetails is how many causes have their whole text. Those of thousands would not fit in memory.
const MaxDetails = 10

// Causes returns each distinct error that failed a job, a query or a stream.
// The one that ended the application comes first, and the others in order of time.
// Errors that a retry overcame are left out, and so are the cancellations that followed one.
//
//  1. Make one cause for each failed job, query and stream.
//  2. Mark as fatal those after which no job succeeded, and sort them first.
//  3. Merge causes whose messages differ only in numbers, and cancellations into the error that led to them.
//  4. Put the driver's own failure or exit code first, if no cause explains it.
func Causes(app *status.App) []Cause {
	all := failures(app)
	lastSuccess := &status.Job{ID: -1}
	for _, job := range app.Jobs {
		if job.Status == status.JobSucceeded && job.SubmissionTime >= lastSuccess.SubmissionTime {
			lastSuccess = job
		}
	}
	for i := range all {
		c := &all[i]
		wentOn := lastSuccess.SubmissionTime > c.Time
		if job := app.Job(c.JobID.Value); c.JobID.Valid {
			// Ids decide within a millisecond, and in logs so old that jobs have no times.
			wentOn = cmp.Or(cmp.Compare(lastSuccess.SubmissionTime, job.CompletionTime), cmp.Compare(lastSuccess.ID, job.ID)) > 0
		}
		onRequest := c.cancelled && !c.TaskID.Valid && !c.shutDown
		c.Fatal = app.EndTime > 0 && !wentOn && !onRequest
	}
	slices.SortStableFunc(all, func(a, b Cause) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Time, b.Time))
	})

	var causes []Cause
	groups, ofQuery := map[string]int{}, map[int64]int{} // indices of causes, by pattern and by root query
	for _, c := range all {
		pattern := Pattern(c.Message)
		i, known := groups[pattern]
		onlyCancelled := c.cancelled && !c.TaskID.Valid
		if !known && onlyCancelled && c.Fatal && len(causes) > 0 {
			i, known = 0, true
		}
		if !known {
			i = len(causes)
		}
		if query := app.Execution(c.ExecutionID.Value); query != nil && c.ExecutionID.Valid {
			if !onlyCancelled {
				ofQuery[query.RootID] = i
			} else if failure, ok := ofQuery[query.RootID]; ok { // a query that fails cancels its other jobs
				i, known = failure, true
			}
		}
		if known {
			causes[i].Tasks += c.Tasks
			causes[i].Jobs += c.Jobs
			continue
		}
		groups[pattern], causes = i, append(causes, c)
	}
	if app.Failure != "" && (len(causes) == 0 || !causes[0].explains(app)) {
		causes = slices.Insert(causes, 0, Cause{Message: Headline(app.Failure), Detail: app.Failure, Time: app.EndTime, Fatal: true})
	}
	if code := app.ExitCode.Value; code != 0 && (len(causes) == 0 || !causes[0].Fatal) {
		message := fmt.Sprintf("The driver exited with code %d; only its own log can say why", code)
		causes = slices.Insert(causes, 0, Cause{Message: message, Time: app.EndTime, Fatal: true})
	}
	for i := range causes {
		if i < MaxDetails && causes[i].detail != nil {
			causes[i].Detail = causes[i].detail()
		}
		causes[i].detail = nil
	}
	return causes
}

// explains reports whether a Go application failed by returning the error of c's job.
func (c *Cause) explains(app *status.App) bool {
	return c.Fatal && c.JobID.Valid && strings.Contains(app.Failure, app.Text(app.Job(c.JobID.Value).Failure))
}

// rank puts what ended the application first, and an error before a cancellation.
func (c *Cause) rank() (rank int) {
	for _, lesser := range [...]bool{!c.Fatal, c.cancelled, c.cancelled && !c.TaskID.Valid} {
		rank *= 2
		if lesser {
			rank++
		}
	}
	return rank
}

const shutDown = "SparkContext was shut down"

// failures returns one cause for each failed job, and for each query or stream that failed without one.
func failures(app *status.App) (all []Cause) {
	explained := map[int64]bool{} // queries, by the id of their root
	stopped := map[string]bool{}  // streams, by the id of their run
	for _, stream := range app.Streams {
		stopped[stream.RunID] = stream.Terminated
	}
	failedTasks, lastFailed := failuresByJob(app), map[int]*status.Stage{}
	for _, stage := range app.Stages {
		if stage.Status == status.StageFailed {
			lastFailed[stage.ID] = stage
		}
	}
	for _, job := range app.Jobs {
		if job.Status != status.JobFailed || cancelledNormally(app, job, stopped) {
			continue
		}
		cause := jobCause(app, job, failedTasks[job.ID], lastFailed)
		if query := app.Execution(job.ExecutionID.Value); query != nil && job.ExecutionID.Valid && !cause.cancelled {
			explained[query.RootID] = true
		}
		all = append(all, cause)
	}
	for _, query := range slices.Backward(app.Executions) { // a nested query is nearer to the error than its root
		detail := func() string { return app.Text(query.Error.Value) }
		if text := detail(); text != "" && !explained[query.RootID] && !isInterruption(Headline(text)) {
			explained[query.RootID] = true
			cause := Cause{Message: Headline(text), detail: detail, Time: query.CompletionTime, ExecutionID: events.Some(query.ID)}
			all = append(all, cause)
		}
	}
	for _, stream := range app.Streams {
		detail := func() string { return app.Text(stream.Error) }
		if text := detail(); text != "" {
			all = append(all, Cause{Message: Headline(text), detail: detail, Time: stream.EndTime})
		}
	}
	return all
}

// cancelledNormally reports whether a job was cancelled in the ordinary course of things:
// adaptive execution drops the jobs that it no longer needs, and so does a stream that is stopped.
func cancelledNormally(app *status.App, job *status.Job, stoppedStreams map[string]bool) bool {
	failure := app.Text(job.Failure)
	if !isCancellation(failure) {
		return false
	}
	query := app.Execution(job.ExecutionID.Value)
	if query != nil && job.ExecutionID.Valid && query.Error.Valid && query.Error.Value == 0 {
		return !strings.Contains(failure, shutDown)
	}
	return stoppedStreams[job.Group.Value]
}

var jobCancelled = lazyRegexp(`\bJob (?:\d+ )?cancelled`)

// isCancellation recognizes Spark's message for a cancelled job. What a database cancels is an error like any other.
func isCancellation(text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	return jobCancelled().MatchString(line) && !strings.Contains(line, "due to stage failure")
}

// isInterruption recognizes the headlines of errors in work that is being stopped for some other reason.
func isInterruption(line string) bool {
	return isCancellation(line) || slices.ContainsFunc(
		[]string{
			"InterruptedException", "InterruptedIOException", "ClosedByInterruptException", "TaskKilledException", "Filesystem closed",
		},
		func(sign string) bool { return strings.Contains(line, sign) })
}

// jobCause returns the cause of a failed job. lastFailed holds the last failed attempt at each stage, by stage id.
func jobCause(app *status.App, job *status.Job, failed jobFailures, lastFailed map[int]*status.Stage) Cause {
	detail := func() string { return app.Text(job.Failure) }
	failure := detail()
	c := Cause{
		Message: cmp.Or(Headline(failure), fmt.Sprintf("Job %d failed with no message", job.ID)), detail: detail,
		Time: job.CompletionTime, JobID: events.Some(job.ID), ExecutionID: job.ExecutionID, Jobs: 1,
		cancelled: isCancellation(failure), shutDown: strings.Contains(failure, shutDown),
	}
	rootTask := failed.rootTask(failure)
	if rootTask == nil {
		for _, id := range job.StageIDs {
			if stage := lastFailed[id]; stage != nil {
				c.StageID, c.StageAttempt = events.Some(stage.ID), stage.Attempt
			}
		}
		return c
	}

	task, ending := app.Task(rootTask.ref), c.Message
	c.Message, c.Time = Headline(task.Error), rootTask.end
	c.detail = func() string { return app.Text(app.TaskError(rootTask.ref)) }
	c.TaskID, c.ExecutorID, c.Host = events.Some(task.ID), task.ExecutorID, task.Host
	c.StageID, c.StageAttempt = events.Some(rootTask.stage.ID), rootTask.stage.Attempt
	pattern := Pattern(c.Message)
	for _, f := range failed {
		c.Tasks += f.ofPattern[pattern]
	}
	if source := FetchSource(app, task.Error); source != nil && source.Removed {
		c.Message = lossHeadline(source.ID, source.RemoveReason)
	}
	if Pattern(ending) != Pattern(c.Message) {
		c.Ending = ending
	}
	return c
}

// FetchSource returns the executor that a task failed to fetch from, or nil if its error is another.
func FetchSource(app *status.App, taskError string) *status.Executor {
	address, ok := strings.CutPrefix(taskError, fetchFailed+"BlockManagerId(")
	if !ok {
		return nil
	}
	id, _, _ := strings.Cut(address, ",")
	return app.Executor(id)
}
