package insight

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// Cause is an error that failed jobs, queries or streams. It gives the place
// where the error first did so, as far as the log tells.
type Cause struct {
	Message string `json:"message"`          // one line
	Detail  string `json:"detail,omitempty"` // the whole text, with its stack trace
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

	cancelled bool // its job did not fail by itself
}

// Causes returns each distinct error that failed a job, a query or a stream.
// The one that ended the application comes first, and the others in order of time.
// Errors that a retry overcame are left out, and so are the cancellations that followed one.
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
		onRequest := c.cancelled && !c.TaskID.Valid && !strings.Contains(c.Detail, shutDown)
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
	if code := app.ExitCode.Value; code != 0 && (len(causes) == 0 || !causes[0].Fatal) {
		message := fmt.Sprintf("The driver exited with code %d; only its own log can say why", code)
		causes = slices.Insert(causes, 0, Cause{Message: message, Time: app.EndTime, Fatal: true})
	}
	return causes
}

// rank puts what ended the application first, and an error before a cancellation.
func (c *Cause) rank() (rank int) {
	for _, lesser := range [...]bool{!c.Fatal, c.cancelled, c.cancelled && !c.TaskID.Valid} {
		if rank *= 2; lesser {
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
	for _, job := range app.Jobs {
		if job.Status != status.JobFailed || givenUp(app, job, stopped) {
			continue
		}
		cause := jobCause(app, job)
		if query := app.Execution(job.ExecutionID.Value); query != nil && job.ExecutionID.Valid && !cause.cancelled {
			explained[query.RootID] = true
		}
		all = append(all, cause)
	}
	for _, query := range slices.Backward(app.Executions) { // a nested query is nearer to the error than its root
		if text := query.Error.Value; text != "" && !explained[query.RootID] && !isAftermath(text) {
			explained[query.RootID] = true
			all = append(all, Cause{Message: Headline(text), Detail: text, Time: query.CompletionTime, ExecutionID: events.Some(query.ID)})
		}
	}
	for _, stream := range app.Streams {
		if stream.Error != "" {
			all = append(all, Cause{Message: Headline(stream.Error), Detail: stream.Error, Time: stream.EndTime})
		}
	}
	return all
}

// givenUp reports whether a job was cancelled in the ordinary course of things:
// adaptive execution drops the jobs that it no longer needs, and so does a stream that is stopped.
func givenUp(app *status.App, job *status.Job, stoppedStreams map[string]bool) bool {
	if !isCancellation(job.Failure) {
		return false
	}
	if query := app.Execution(job.ExecutionID.Value); query != nil && job.ExecutionID.Valid && query.Error == events.Some("") {
		return !strings.Contains(job.Failure, shutDown)
	}
	return stoppedStreams[job.Group.Value]
}

var jobCancelled = lazily(`\bJob (?:\d+ )?cancelled`)

// isCancellation knows Spark's own words: what a database cancels is an error like any other.
func isCancellation(text string) bool {
	line, _, _ := strings.Cut(text, "\n")
	return jobCancelled().MatchString(line) && !strings.Contains(line, "due to stage failure")
}

// isAftermath recognizes the errors of work that is being stopped for some other reason.
func isAftermath(text string) bool {
	line := Headline(text)
	return isCancellation(line) || slices.ContainsFunc(
		[]string{"InterruptedException", "InterruptedIOException", "ClosedByInterruptException", "TaskKilledException", "Filesystem closed"},
		func(sign string) bool { return strings.Contains(line, sign) })
}

// A failedTask is an attempt that failed for a reason of its own, or lost its input.
type failedTask struct {
	status.Task
	stage *status.Stage
}

func (t *failedTask) end() int64 { return t.LaunchTime + t.Duration }

// secondary errors only tell of something that happened elsewhere.
func (t *failedTask) secondary() bool {
	return IsFetchFailure(t.Error) || strings.Contains(t.Error, "unrelated to the running tasks")
}

func failedTasks(app *status.App, job *status.Job) (failed []failedTask) {
	for _, id := range job.StageIDs {
		for _, stage := range app.StageAttempts(id) {
			if stage.FailedTasks == 0 || !slices.Contains(stage.JobIDs, job.ID) {
				continue
			}
			for _, ref := range stage.Tasks {
				if app.TaskStatus(ref) == status.TaskFailed {
					failed = append(failed, failedTask{app.Task(ref), stage})
				}
			}
		}
	}
	slices.SortStableFunc(failed, func(a, b failedTask) int { return cmp.Compare(a.end(), b.end()) })
	return failed
}

var lastStraw = lazily(`most recent failure: Lost task \S+ in stage \S+ \(TID (\d+)`)

// culprit picks the attempt whose error explains a job's failure, or nil.
func culprit(job *status.Job, failed []failedTask) *failedTask {
	pick := func(wanted func(*failedTask) bool) *failedTask {
		if i := slices.IndexFunc(failed, func(t failedTask) bool { return wanted(&t) }); i >= 0 {
			return &failed[i]
		}
		return nil
	}
	if match := lastStraw().FindStringSubmatch(job.Failure); match != nil {
		id, _ := strconv.ParseInt(match[1], 10, 64) // one out of range matches no task
		last := pick(func(t *failedTask) bool { return t.ID == id })
		if last == nil {
			return nil
		}
		// Spark quotes the last attempt, which often only trips over what the first left behind.
		return cmp.Or(pick(func(t *failedTask) bool { return t.stage == last.stage && t.Index == last.Index && !t.secondary() }), last)
	}
	switch {
	case strings.Contains(job.Failure, "FetchFailed"):
		return cmp.Or(
			pick(func(t *failedTask) bool { return IsExecutorLoss(t.Error) }),
			pick((*failedTask).secondary))
	case strings.Contains(job.Failure, shutDown), strings.Contains(job.Failure, "cannot run anywhere"), strings.Contains(job.Failure, "barrier"):
		return pick(func(t *failedTask) bool {
			return t.stage.Status != status.StageComplete && !t.secondary() && !isAftermath(t.Error)
		})
	}
	return nil
}

func jobCause(app *status.App, job *status.Job) Cause {
	c := Cause{
		Message: cmp.Or(Headline(job.Failure), fmt.Sprintf("Job %d failed with no message", job.ID)), Detail: job.Failure,
		Time: job.CompletionTime, JobID: events.Some(job.ID), ExecutionID: job.ExecutionID, Jobs: 1,
		cancelled: isCancellation(job.Failure),
	}
	failed := failedTasks(app, job)
	task := culprit(job, failed)
	if task == nil {
		for _, id := range job.StageIDs {
			for _, stage := range app.StageAttempts(id) {
				if stage.Status == status.StageFailed {
					c.StageID, c.StageAttempt = events.Some(stage.ID), stage.Attempt
				}
			}
		}
		return c
	}

	ending := c.Message
	c.Message, c.Detail, c.Time = Headline(task.Error), task.Error, task.end()
	c.TaskID, c.ExecutorID, c.Host = events.Some(task.ID), task.ExecutorID, task.Host
	c.StageID, c.StageAttempt = events.Some(task.stage.ID), task.stage.Attempt
	pattern, patterns := Pattern(c.Message), map[string]string{}
	for i := range failed {
		text := failed[i].Error
		if _, known := patterns[text]; !known {
			patterns[text] = Pattern(Headline(text))
		}
		if patterns[text] == pattern {
			c.Tasks++
		}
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
