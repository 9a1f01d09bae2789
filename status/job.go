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
	Failure            Trace

	SubmissionTime, CompletionTime int64

	TaskCounts
	NumTasks     int // including those of stages that turn out to be skipped
	SkippedTasks int

	ActiveStages    int
	FailedStages    int   // attempts
	CompletedStages []int // ids, in order
	SkippedStages   []int

	late    *TaskCounts `snapshot:"-"`
	counted counted     `snapshot:"-"`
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

// jobCounts returns where a task's start or end is counted until the stage's jobs next matter.
// Counting it in each of them at once would take their number times that of the tasks.
func (a *App) jobCounts(stage *openStage) *TaskCounts {
	if !stage.listed {
		stage.listed = true
		push(a, &a.uncounted, stage)
	}
	return &stage.uncounted
}

// updateJobCounts adds to each job the tasks that have started or ended since the last call.
func (a *App) updateJobCounts() {
	for i, stage := range a.uncounted {
		for _, job := range stage.jobs {
			job.counts().add(&stage.uncounted)
			a.recountJob(job)
		}
		stage.uncounted, stage.listed, a.uncounted[i] = TaskCounts{}, false, nil
	}
	if len(a.uncounted) > 0 { // with nothing to do it must write nothing: readers call it
		a.uncounted = a.uncounted[:0]
	}
}

func (a *App) recountJob(j *Job) {
	size := sizeOf[Job]() + sliceSize(j.StageIDs) + j.size()
	if j.late != nil {
		size += sizeOf[TaskCounts]() + j.late.size()
	}
	a.recount(&j.counted, size)
}

func (j *Job) showLateTasks() {
	if j.late != nil {
		j.TaskCounts, j.late = *j.late, nil
	}
}

func (j *Job) key() int { return j.ID }

func (l *AppStatusListener) property(properties events.Properties, key string) events.Opt[string] {
	value, ok := properties.Lookup(key)
	return events.Opt[string]{Value: l.keep(value), Valid: ok}
}

func (l *AppStatusListener) jobStart(e *events.JobStart) {
	l.app.updateJobCounts()
	job := &Job{
		ID:             e.JobID,
		Description:    l.property(e.Properties, "spark.job.description"),
		Group:          l.property(e.Properties, "spark.jobGroup.id"),
		StageIDs:       make([]int, len(e.Stages)),
		Status:         JobRunning,
		SubmissionTime: l.seen(e.Time),
	}
	for tag := range strings.SplitSeq(e.Properties.Get("spark.job.tags"), ",") {
		if tag != "" {
			push(l.app, &job.Tags, l.keep(strings.Clone(tag)))
		}
	}
	slices.Sort(job.Tags)
	job.Tags = slices.Compact(job.Tags)
	put(l.app, &l.app.Jobs, job)
	l.app.recountJob(job)

	highest := -1
	for i := range e.Stages {
		info := &e.Stages[i]
		job.StageIDs[i] = info.StageID
		stage := l.describeStage(info)
		if info.StageID >= highest {
			highest, job.Name = info.StageID, stage.Name
		}
		if !info.CompletionTime.Valid {
			job.NumTasks += stage.NumTasks
		}
		stage.open.jobs = append(stage.open.jobs, job)
		addTo(l.app, &stage.JobIDs, job.ID)
		l.app.recountStage(stage)
		l.list(stage, job)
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
	l.app.updateJobCounts()
	job.Status, job.CompletionTime = JobSucceeded, l.seen(e.Time)
	if e.Result.Result == events.JobFailed {
		job.Status, job.Failure = JobFailed, l.app.addTrace(e.Result.Exception.Message.Value)
	}

	for _, id := range job.StageIDs {
		l.unlist(id, job)
	}
	if job.ActiveTasks <= 0 {
		job.completed = indexSet{}
	}
	l.app.recountJob(job)
}

func (a *App) skip(job *Job, stage *Stage) {
	addTo(a, &job.SkippedStages, stage.ID)
	job.SkippedTasks += stage.NumTasks
}
