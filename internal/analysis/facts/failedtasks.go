package facts

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/status"
)

// A failedTask is an attempt that failed for a reason of its own, or lost its input.
type failedTask struct {
	ref   status.TaskRef
	stage *status.Stage
	index int
	end   int64
}

// stageFailures is what a job's cause may need of one stage's failed tasks. It is
// worked out once, however many jobs share the stage, and holds none of their traces.
type stageFailures struct {
	byID       map[int64]*failedTask
	firstOwn   map[int]*failedTask // by index: the first attempt whose error is not secondary
	ofPattern  map[string]int      // how many there are of each headline's pattern
	loss       *failedTask         // the first whose executor was lost
	secondary  *failedTask         // the first with a secondary error
	unfinished *failedTask         // the first with an error of its own, if the stage did not complete
}

// isSecondary reports whether a task's error only tells of something that happened elsewhere.
func isSecondary(taskError string) bool {
	return IsFetchFailure(taskError) || strings.Contains(taskError, "unrelated to the running tasks")
}

// earlier returns the task that ended first, or a in a tie. Either may be nil.
func earlier(a, b *failedTask) *failedTask {
	if a == nil || b != nil && b.end < a.end {
		return b
	}
	return a
}

func failuresOf(app *status.App, stage *status.Stage) *stageFailures {
	f := &stageFailures{byID: map[int64]*failedTask{}, firstOwn: map[int]*failedTask{}, ofPattern: map[string]int{}}
	for _, ref := range stage.Tasks {
		if app.TaskStatus(ref) != status.TaskFailed {
			continue
		}
		task := app.Task(ref)
		t, headline := &failedTask{ref, stage, task.Index, task.LaunchTime + task.Duration}, Headline(task.Error)
		f.byID[task.ID] = earlier(f.byID[task.ID], t)
		f.ofPattern[Pattern(headline)]++
		if IsExecutorLoss(task.Error) {
			f.loss = earlier(f.loss, t)
		}
		if isSecondary(task.Error) {
			f.secondary = earlier(f.secondary, t)
			continue
		}
		f.firstOwn[t.index] = earlier(f.firstOwn[t.index], t)
		if stage.Status != status.StageComplete && earlier(f.unfinished, t) == t && !isInterruption(headline) {
			f.unfinished = t
		}
	}
	return f
}

// jobFailures holds the failures of the stages that ran for one job.
type jobFailures []*stageFailures

// failuresByJob returns those of each failed job.
func failuresByJob(app *status.App) map[int]jobFailures {
	byJob := map[int]jobFailures{}
	for _, stage := range app.Stages {
		if stage.FailedTasks == 0 {
			continue
		}
		var failures *stageFailures
		for _, id := range stage.JobIDs {
			if app.Job(id).Status != status.JobFailed {
				continue
			}
			if failures == nil {
				failures = failuresOf(app, stage)
			}
			byJob[id] = append(byJob[id], failures)
		}
	}
	return byJob
}

func (j jobFailures) first(of func(*stageFailures) *failedTask) (first *failedTask) {
	for _, f := range j {
		first = earlier(first, of(f))
	}
	return first
}

var lastFailedTaskID = lazyRegexp(`most recent failure: Lost task \S+ in stage \S+ \(TID (\d+)`)

// rootTask picks the attempt whose error explains the text of a job's failure, or nil.
func (j jobFailures) rootTask(failure string) *failedTask {
	if len(j) == 0 {
		return nil
	}
	if match := lastFailedTaskID().FindStringSubmatch(failure); match != nil {
		id, _ := strconv.ParseInt(match[1], 10, 64) // one out of range matches no task
		i := slices.IndexFunc(j, func(f *stageFailures) bool { return f.byID[id] != nil })
		if i < 0 {
			return nil
		}
		// Spark quotes the last attempt, which often fails only on what the first left behind.
		last := j[i].byID[id]
		return cmp.Or(j[i].firstOwn[last.index], last)
	}
	switch {
	case strings.Contains(failure, "FetchFailed"):
		return cmp.Or(
			j.first(func(f *stageFailures) *failedTask { return f.loss }),
			j.first(func(f *stageFailures) *failedTask { return f.secondary }))
	case strings.Contains(failure, shutDown), strings.Contains(failure, "cannot run anywhere"), strings.Contains(failure, "barrier"):
		return j.first(func(f *stageFailures) *failedTask { return f.unfinished })
	}
	return nil
}
