package apptest

import (
	"cmp"
	"fmt"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/status"
)

// Epoch is when a script's application starts. The times that a script takes count from it, in milliseconds.
const Epoch = 1_700_000_000_000

// A Script plays events into a store.
type Script struct {
	store        *status.AppStatusStore
	listener     *status.AppStatusListener
	jobs, taskID int
}

// NewScript starts an application with executors named 0, 1 and so on, each on its own host.
func NewScript(executors, cores int) *Script {
	s := &Script{store: status.NewStore()}
	s.listener = status.NewListener(s.store)
	s.Post(&events.ApplicationStart{AppID: "app", AppName: "script", Time: Epoch})
	for i := range executors {
		s.Post(&events.ExecutorAdded{
			Time: Epoch, ExecutorID: fmt.Sprint(i), Info: events.ExecutorInfo{Host: fmt.Sprint("node", i), TotalCores: cores},
		})
	}
	return s
}

// Post applies events.
func (s *Script) Post(all ...events.Event) *Script {
	for _, event := range all {
		s.listener.OnEvent(event)
	}
	return s
}

// Task is one attempt in a [Script.Job]. The zero Reason is success.
type Task struct {
	Index, Executor int
	From, To        int64
	Reason          events.TaskEndReason
	Metrics         events.TaskMetrics
}

// Threw is the reason of a task that ended with an exception.
func Threw(trace string) events.TaskEndReason {
	return events.TaskEndReason{Reason: events.ExceptionFailure, FullStackTrace: events.Some(trace)}
}

// Job plays a job of one stage, both with the next id, from its first task's start to its last one's end.
// It fails with failure unless that is empty. Tasks take the next ids.
func (s *Script) Job(failure string, properties events.Properties, tasks ...Task) *Script {
	id, from, to, partitions := s.jobs, tasks[0].From, tasks[0].To, 0
	s.jobs++
	for _, task := range tasks {
		from, to, partitions = min(from, task.From), max(to, task.To), max(partitions, task.Index+1)
	}
	stage := events.StageInfo{StageID: id, Name: "stage", NumTasks: partitions}
	s.Post(&events.JobStart{JobID: id, Time: Epoch + from, Stages: []events.StageInfo{stage}, Properties: properties})
	stage.SubmissionTime = events.Some(Epoch + from)
	s.Post(&events.StageSubmitted{Stage: stage})
	for _, task := range tasks {
		info := events.TaskInfo{
			TaskID: int64(s.taskID), Index: task.Index, LaunchTime: Epoch + task.From,
			ExecutorID: fmt.Sprint(task.Executor), Host: fmt.Sprint("node", task.Executor),
		}
		s.taskID++
		s.Post(&events.TaskStart{StageID: id, Task: info})
		task.Reason.Reason = cmp.Or(task.Reason.Reason, events.Success)
		info.FinishTime, info.Failed = Epoch+task.To, task.Reason.Reason != events.Success
		s.Post(&events.TaskEnd{StageID: id, Task: info, Reason: task.Reason, Metrics: events.Some(task.Metrics)})
	}
	result := events.JobResult{Result: events.JobSucceeded}
	stage.CompletionTime = events.Some(Epoch + to)
	if failure != "" {
		stage.FailureReason = events.Some(failure)
		result = events.JobResult{Result: events.JobFailed, Exception: events.Exception{Message: stage.FailureReason}}
	}
	return s.Post(&events.StageCompleted{Stage: stage}, &events.JobEnd{JobID: id, Time: Epoch + to, Result: result})
}

// Compact says that Spark has dropped some of the log.
func (s *Script) Compact() { s.listener.OnCompacted() }

// End ends the application.
func (s *Script) End(at int64) *apps.Opened {
	s.Post(&events.ApplicationEnd{Time: Epoch + at})
	return s.Opened()
}

// Opened returns the application as it is.
func (s *Script) Opened() *apps.Opened {
	return &apps.Opened{Attempt: &apps.Attempt{}, Store: s.store}
}

// Read returns what a function makes of an application.
func Read[T any](opened *apps.Opened, f func(*status.App) T) (result T) {
	opened.Store.Read(func(app *status.App) { result = f(app) })
	return result
}
