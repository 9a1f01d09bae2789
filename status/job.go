package status

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// JobStatus is a job's state, as Spark's API spells it.
type JobStatus string

// The states of a job.
const (
	JobRunning   JobStatus = "RUNNING"
	JobSucceeded JobStatus = "SUCCEEDED"
	JobFailed    JobStatus = "FAILED"
)

// Job is one action of the application.
type Job struct {
	ID                 int
	Name               string // that of its highest-numbered stage
	Description, Group events.Opt[string]
	Tags               []string
	ExecutionID        events.Opt[int64]
	StageIDs           []int
	Status             JobStatus
	Failure            string

	SubmissionTime, CompletionTime int64

	TaskCounts
	NumTasks     int // including those of stages that turn out to be skipped
	SkippedTasks int

	ActiveStages    int
	FailedStages    int   // attempts
	CompletedStages []int // ids, in order
	SkippedStages   []int

	late *TaskCounts `snapshot:"-"`
}

// counts returns what a task's start or end should change. As in Spark, those
// that come after the job's own end show only once their stage has drained.
func (j *Job) counts() *TaskCounts {
	if j.Status == JobRunning {
		return &j.TaskCounts
	}
	if j.late == nil {
		j.late = new(j.TaskCounts)
		j.late.KillReasons = maps.Clone(j.KillReasons)
	}
	return j.late
}

func (j *Job) showLateTasks() {
	if j.late != nil {
		j.TaskCounts, j.late = *j.late, nil
	}
}

func (j *Job) key() int { return j.ID }

func property(properties events.Properties, key string) events.Opt[string] {
	value, ok := properties.Lookup(key)
	return events.Opt[string]{Value: value, Valid: ok}
}

func (l *AppStatusListener) jobStart(e *events.JobStart) {
	job := &Job{
		ID:             e.JobID,
		Description:    property(e.Properties, "spark.job.description"),
		Group:          property(e.Properties, "spark.jobGroup.id"),
		StageIDs:       make([]int, len(e.Stages)),
		Status:         JobRunning,
		SubmissionTime: l.seen(e.Time),
	}
	for tag := range strings.SplitSeq(e.Properties.Get("spark.job.tags"), ",") {
		if tag != "" {
			addTo(&job.Tags, tag)
		}
	}
	put(&l.app.Jobs, job)

	highest := -1
	for i := range e.Stages {
		info := &e.Stages[i]
		job.StageIDs[i] = info.StageID
		if info.StageID >= highest {
			highest, job.Name = info.StageID, info.Name
		}
		if !info.CompletionTime.Valid {
			job.NumTasks += info.NumTasks
		}
		stage := l.describeStage(info)
		stage.open.jobs = append(stage.open.jobs, job)
		addTo(&stage.JobIDs, job.ID)
		if jobs := l.jobsOfStage[info.StageID]; len(jobs) == 0 || jobs[len(jobs)-1] != job {
			l.jobsOfStage[info.StageID] = append(jobs, job)
		}
	}

	if text, ok := e.Properties.Lookup("spark.sql.execution.id"); ok {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			job.ExecutionID = events.Some(id)
			l.joinExecution(job, e.Stages)
		}
	}
}

func (l *AppStatusListener) jobEnd(e *events.JobEnd) {
	job := l.app.Job(e.JobID)
	if job == nil || job.Status != JobRunning {
		return
	}
	job.Status, job.CompletionTime = JobSucceeded, l.seen(e.Time)
	if e.Result.Result == events.JobFailed {
		job.Status, job.Failure = JobFailed, e.Result.Exception.Message.Value
	}

	// No event says that a stage was skipped: it is one that never started.
	for _, id := range job.StageIDs {
		for _, attempt := range l.app.StageAttempts(id) {
			if stage := attempt.Latest(); stage.Status == StagePending {
				stage.Status, stage.open = StageSkipped, nil
				job.skip(stage)
			}
		}
		if jobs := slices.DeleteFunc(l.jobsOfStage[id], func(j *Job) bool { return j == job }); len(jobs) > 0 {
			l.jobsOfStage[id] = jobs
		} else {
			delete(l.jobsOfStage, id)
		}
	}
	if job.ActiveTasks <= 0 {
		job.completed = indexSet{}
	}
}

func (j *Job) skip(stage *Stage) {
	addTo(&j.SkippedStages, stage.ID)
	j.SkippedTasks += stage.NumTasks
}
