package facts_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	it "github.com/sparklog/sparklog/internal/testkit/apptest"
)

func TestOutcomesOfRealLogs(t *testing.T) {
	const division = "ZeroDivisionError: integer division or modulo by zero"
	for name, want := range map[string]struct {
		outcome facts.Outcome
		cause   string
	}{
		"app-20270102132406-0000.snappy":     {facts.Succeeded, ""}, // it lost an executor, and recovered
		"local-1798896215175.lz4":            {facts.Succeeded, ""}, // a stream, stopped in mid-batch
		"eventlog_v2_local-1798896146689":    {facts.Failed, division},
		"local-1798896425349.lzf":            {facts.Failed, division},
		"local-1798896508867.lz4":            {facts.Failed, division},
		"local-1798896545301.lz4":            {facts.Failed, division},
		"local-1798896085886":                {facts.FailedJobs, division}, // not the earlier error that a retry overcame
		"local-1798896465995.snappy":         {facts.FailedJobs, division},
		"local-1798897198066.lzf":            {facts.FailedJobs, division},
		"local-1798896402420.lz4.inprogress": {facts.Running, ""},
	} {
		if got := it.Read(it.Open(t, it.Sample(name)), facts.Summarize); got.Outcome != want.outcome ||
			got.Cause != want.cause || !got.CoreTimeIdle().Valid {
			t.Errorf("%s: %+v; want %s, %q", name, got, want.outcome, want.cause)
		}
	}
}

func TestRootCauseNamesItsPlace(t *testing.T) {
	c := it.Read(it.Open(t, it.Sample("eventlog_v2_local-1798896146689")), facts.Causes)[0]
	got := fmt.Sprint(c.TaskID.Value, c.StageID.Value, c.JobID.Value,
		c.ExecutionID.Value, c.Tasks, c.Jobs, strings.Contains(c.Detail, "workload.py"))
	if want := "43 33 20 9 6 1 true"; got != want {
		t.Errorf("task, stage, job, query, tasks, jobs, trace: %s, want %s", got, want)
	}
}

func TestRunningFallsSilent(t *testing.T) {
	s := it.Read(it.NewScript(1, 1).Job("", nil, it.Task{To: 1000}).Opened(), facts.Summarize)
	limit := time.UnixMilli(it.Epoch + 1000).Add(facts.SilenceLimit)
	if before, after := s.At(limit).Outcome, s.At(limit.Add(time.Second)).Outcome; before != facts.Running || after != facts.Silent {
		t.Errorf("%s at the limit and %s after it", before, after)
	}
}

func aborted(taskID int, text string) string {
	return fmt.Sprintf("Job aborted due to stage failure: Task 0 in stage 0.0 failed 2 times, most recent failure: "+
		"Lost task 0.1 in stage 0.0 (TID %d) (node0 executor 0): %s\n\nDriver stacktrace:", taskID, text)
}

func TestCauses(t *testing.T) {
	const (
		heap     = "java.lang.OutOfMemoryError: Java heap space"
		exists   = "org.apache.hadoop.fs.FileAlreadyExistsException: part-0"
		shutDown = "Job 1 cancelled because SparkContext was shut down"
	)
	fails := func(from int64, trace string) it.Task {
		return it.Task{From: from, To: from + 10, Reason: it.Threw(trace)}
	}
	succeeds := func(from int64) it.Task { return it.Task{From: from, To: from + 10} }
	inQuery := events.Properties{{Key: "spark.sql.execution.id", Value: "0"}}
	queryEnds := func(message string) events.Event {
		return &events.SQLExecutionEnd{Time: it.Epoch + 50, ErrorMessage: events.Some(message)}
	}
	script := func() *it.Script { return it.NewScript(2, 1) }

	for name, c := range map[string]struct {
		app        *apps.Opened
		outcome    facts.Outcome
		causes     string
		failedJobs int
	}{
		"the first attempt's error, not the last's": {
			script().Job(aborted(1, exists), nil, fails(0, heap), fails(10, exists)).End(99), facts.Failed, heap, 1,
		},
		"not the cancellations after it": {
			script().Job(aborted(0, heap), nil, fails(0, heap)).Job(shutDown, nil, succeeds(5)).End(99), facts.Failed, heap, 2,
		},
		"what ended the run comes before what it survived": {
			script().Job(aborted(0, exists), nil, fails(0, exists)).
				Job("", nil, succeeds(20)).Job(aborted(2, heap), nil, fails(40, heap)).End(99),
			facts.Failed, heap + "|" + exists, 2,
		},
		"errors that differ in their numbers are one": {
			script().Job(aborted(0, "Bad: row 17"), nil, fails(0, "Bad: row 17")).
				Job(aborted(1, "Bad: row 5"), nil, fails(20, "Bad: row 5")).
				Job("", nil, succeeds(40)).End(99),
			facts.FailedJobs, "Bad: row 17", 2,
		},
		"a job that starts in the millisecond of the failure": {
			script().Job(aborted(0, heap), nil, fails(0, heap)).Job("", nil, succeeds(10)).End(99), facts.FailedJobs, heap, 1,
		},
		"a shutdown, not the errors that it causes": {
			script().Job(shutDown, nil, fails(0, "java.io.IOException: Filesystem closed")).End(99), facts.Failed, shutDown, 1,
		},
		"the error behind a shutdown": {script().Job(shutDown, nil, fails(0, heap)).End(99), facts.Failed, heap, 1},
		"the executor behind fetch failures": {
			script().Post(&events.ExecutorRemoved{Time: it.Epoch, ExecutorID: "1", Reason: "Reason: OOMKilled"}).Job(
				"Job aborted due to stage failure: ResultStage 0 has failed the maximum allowable number of times: 4. "+
					"Most recent failure reason:\norg.apache.spark.shuffle.FetchFailedException: refused", nil,
				it.Task{To: 10, Reason: events.TaskEndReason{
					Reason: events.FetchFailed, BlockManager: events.Some(events.BlockManagerID{ExecutorID: "1"}),
				}},
			).End(99),
			facts.Failed, "Executor 1 was lost (out of memory): Reason: OOMKilled", 1,
		},
		"an abort with no failed task": {
			script().Job("Job aborted due to stage failure: Task not serializable", nil, succeeds(0)).End(99),
			facts.Failed, "Task not serializable", 1,
		},
		"a query that fails with no job": {
			script().Post(&events.SQLExecutionStart{Time: it.Epoch}, queryEnds("[PATH_ALREADY_EXISTS] out")).End(99),
			facts.Failed, "[PATH_ALREADY_EXISTS] out", 0,
		},
		"a job that its query no longer needed": {
			script().Post(&events.SQLExecutionStart{Time: it.Epoch}).
				Job("Job 0 cancelled part of cancelled job tag x", inQuery, succeeds(0)).
				Post(queryEnds("")).End(99),
			facts.Succeeded, "", 0,
		},
		"not the jobs that a failed query takes with it": {
			script().Post(&events.SQLExecutionStart{Time: it.Epoch}).Job(aborted(0, heap), inQuery, fails(0, heap)).
				Job("[SPARK_JOB_CANCELLED] Job 1 cancelled The corresponding SQL query has failed.", inQuery, succeeds(5)).
				Post(queryEnds(heap)).End(99),
			facts.Failed, heap, 2,
		},
		"nor those of a query that fails on the driver, in a run that goes on": {
			script().Post(&events.SQLExecutionStart{Time: it.Epoch}).
				Job("Job 0 cancelled part of cancelled job tag x", inQuery, succeeds(0)).
				Post(queryEnds("Could not execute broadcast in 300 secs")).Job("", nil, succeeds(60)).End(99),
			facts.FailedJobs, "Could not execute broadcast in 300 secs", 1,
		},
		"what a database cancelled is an error": {
			script().Post(&events.SQLExecutionStart{Time: it.Epoch},
				queryEnds("a.SQLTimeoutException: Statement cancelled due to timeout")).End(99),
			facts.Failed, "a.SQLTimeoutException: Statement cancelled due to timeout", 0,
		},
		"a job cancelled on request": {
			script().Job("Job 0 cancelled from Web UI", nil, succeeds(0)).End(99), facts.FailedJobs, "Job 0 cancelled from Web UI", 1,
		},
		"a stream's error": {
			script().Job("", nil, succeeds(0)).
				Post(&events.QueryTerminated{RunID: "r", Exception: events.Some("Offsets: out of range")}).End(99),
			facts.Failed, "Offsets: out of range", 0,
		},
		"a Go program's failure, with no job": {
			script().Post(&events.ApplicationEnd{Time: it.Epoch + 99, ExitCode: events.Some(1), Failure: "panic: no\n\nmain.f()"}).Opened(),
			facts.Failed, "panic: no", 0,
		},
		"one that passes on a job's error": {
			script().Job(aborted(0, heap), nil, fails(0, heap)).
				Post(&events.ApplicationEnd{Time: it.Epoch + 99, Failure: "load: " + aborted(0, heap)}).Opened(),
			facts.Failed, heap, 1,
		},
		"one with another error than its job's": {
			script().Job(aborted(0, heap), nil, fails(0, heap)).
				Post(&events.ApplicationEnd{Time: it.Epoch + 99, Failure: "no input"}).Opened(),
			facts.Failed, "no input|" + heap, 1,
		},
		"an exit code": {
			script().Job("", nil, succeeds(0)).Post(&events.ApplicationEnd{Time: it.Epoch + 99, ExitCode: events.Some(13)}).Opened(),
			facts.Failed, "The driver exited with code 13; only its own log can say why", 0,
		},
	} {
		var messages []string
		for _, cause := range it.Read(c.app, facts.Causes) {
			messages = append(messages, cause.Message)
		}
		s, causes := it.Read(c.app, facts.Summarize), strings.Join(messages, "|")
		if s.Outcome != c.outcome || causes != c.causes || s.FailedJobs != c.failedJobs {
			t.Errorf("%s: %s, %q, %d failed jobs; want %s, %q, %d", name,
				s.Outcome, causes, s.FailedJobs, c.outcome, c.causes, c.failedJobs)
		}
	}
}

func TestOnlyTheFirstCausesHoldTheirTraces(t *testing.T) {
	script := it.NewScript(1, 1)
	for i := range 26 {
		script.Job(fmt.Sprintf("Error%c\n\tat frame", 'a'+i), nil, it.Task{From: int64(i), To: int64(i + 1)})
	}
	causes := it.Read(script.End(30), facts.Causes)
	if last := facts.MaxDetails - 1; len(causes) != 26 || causes[last].Detail != "Errorj\n\tat frame" || causes[last+1].Detail != "" {
		t.Errorf("got %+v", causes)
	}
}
