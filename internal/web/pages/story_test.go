package pages_test

import (
	"fmt"

	"github.com/sparklog/sparklog/events"
)

// epoch is 2026-01-01 12:00:00 UTC.
const epoch = 1767268800_000

// A story is the events of a made-up application.
type story struct {
	events []events.Event
	now    int64
	within events.Properties // of the jobs that start now
	tasks  int64
}

func newStory(id string) *story {
	s := &story{now: epoch}
	return s.add(&events.ApplicationStart{AppID: id, AppName: "nightly", User: "ada", Time: epoch}).executor("1")
}

func (s *story) add(all ...events.Event) *story {
	s.events = append(s.events, all...)
	return s
}

func (s *story) executor(id string) *story {
	return s.add(&events.ExecutorAdded{ExecutorID: id, Time: s.now, Info: events.ExecutorInfo{Host: "host-" + id, TotalCores: 4}})
}

// job runs a job of one stage, both with the given id, whose tasks take the durations and go round some executors.
func (s *story) job(id, executors int, durations ...int64) *story {
	stage := events.StageInfo{
		StageID: id, Name: fmt.Sprintf("count at job%d.go:1", id), NumTasks: len(durations), SubmissionTime: events.Some(s.now),
	}
	s.add(&events.JobStart{JobID: id, Time: s.now, Stages: []events.StageInfo{stage}, Properties: s.within},
		&events.StageSubmitted{Stage: stage})
	end := s.now
	for i, duration := range durations {
		start := s.now + int64(i)
		task := events.TaskInfo{TaskID: s.tasks, Index: i, ExecutorID: fmt.Sprint(1 + i%executors), LaunchTime: start}
		s.add(&events.TaskStart{StageID: id, Task: task})
		task.FinishTime, end = start+duration, max(end, start+duration)
		s.add(&events.TaskEnd{StageID: id, Task: task, Reason: events.TaskEndReason{Reason: events.Success},
			Metrics: events.Some(events.TaskMetrics{RunTime: duration / 2, DeserializeTime: duration / 4})})
		s.tasks++
	}
	s.now, stage.CompletionTime = end, events.Some(end)
	return s.add(&events.StageCompleted{Stage: stage},
		&events.JobEnd{JobID: id, Time: end, Result: events.JobResult{Result: events.JobSucceeded}})
}

// query runs a query, whose jobs are those that work starts.
func (s *story) query(id int, plan events.PlanNode, work func()) {
	s.add(&events.SQLExecutionStart{ExecutionID: int64(id), Description: "select", Time: s.now, Plan: plan})
	s.within = events.Properties{{Key: "spark.sql.execution.id", Value: fmt.Sprint(id)}}
	work()
	s.within = nil
	s.add(&events.SQLExecutionEnd{ExecutionID: int64(id), Time: s.now})
}

func (s *story) fail(job int, message string) *story {
	return s.add(&events.JobEnd{JobID: job, Time: s.now,
		Result: events.JobResult{Result: events.JobFailed, Exception: events.Exception{Message: events.Some(message)}}})
}

func (s *story) end() []events.Event { return s.add(&events.ApplicationEnd{Time: s.now}).events }
