package context

import (
	"slices"
	"sync"

	"github.com/sparklog/sparklog/status"
)

// StatusTracker reports the state of jobs and stages. It is fed by the bus, and so may be a moment behind.
type StatusTracker struct {
	store        *status.AppStatusStore
	hiddenGroups sync.Map // job id → its group, where the store has that redacted
}

const groupProperty = "spark.jobGroup.id"

// JobInfo describes a job.
type JobInfo struct {
	ID       int
	Group    string
	Status   status.JobStatus
	StageIDs []int
}

// StageInfo describes the latest attempt at a stage.
type StageInfo struct {
	ID, Attempt                                     int
	Name                                            string
	Status                                          status.StageStatus
	SubmissionTime                                  int64 // in milliseconds since the Unix epoch; 0 if there is none
	Tasks, ActiveTasks, CompletedTasks, FailedTasks int
}

// ExecutorInfo describes an executor.
type ExecutorInfo struct {
	ID, Host           string
	Cores, ActiveTasks int
}

func (sc *SparkContext) createStatusTracker() (string, error) {
	sc.tracker = &StatusTracker{store: sc.status}
	return "over the status store", nil
}

// ActiveJobs returns the jobs that are running.
func (t *StatusTracker) ActiveJobs() []JobInfo {
	return t.jobs(func(j *status.Job) bool { return j.Status == status.JobRunning })
}

// JobsInGroup returns a group's jobs, running or not. The group "" is that of the jobs which have none.
func (t *StatusTracker) JobsInGroup(group string) []JobInfo {
	return t.jobs(func(j *status.Job) bool { return t.group(j) == group })
}

func (t *StatusTracker) jobs(keep func(*status.Job) bool) (jobs []JobInfo) {
	t.store.Read(func(app *status.App) {
		for _, j := range app.Jobs {
			if keep(j) {
				jobs = append(jobs, t.jobInfo(j))
			}
		}
	})
	return jobs
}

// Job returns a job, if it is known.
func (t *StatusTracker) Job(id int) (info JobInfo, ok bool) {
	t.store.Read(func(app *status.App) {
		if j := app.Job(id); j != nil {
			info, ok = t.jobInfo(j), true
		}
	})
	return info, ok
}

func (t *StatusTracker) group(j *status.Job) string {
	if group, hidden := t.hiddenGroups.Load(j.ID); hidden {
		return group.(string)
	}
	return j.Group.Value
}

func (t *StatusTracker) jobInfo(j *status.Job) JobInfo {
	return JobInfo{j.ID, t.group(j), j.Status, slices.Clone(j.StageIDs)}
}

// ActiveStages returns the stages that are running.
func (t *StatusTracker) ActiveStages() (stages []StageInfo) {
	t.store.Read(func(app *status.App) {
		for _, s := range app.Stages {
			if s.Status == status.StageActive {
				stages = append(stages, stageInfo(s))
			}
		}
	})
	return stages
}

// Stage returns a stage, if it is known.
func (t *StatusTracker) Stage(id int) (info StageInfo, ok bool) {
	t.store.Read(func(app *status.App) {
		if attempts := app.StageAttempts(id); len(attempts) > 0 {
			info, ok = stageInfo(attempts[len(attempts)-1]), true
		}
	})
	return info, ok
}

func stageInfo(s *status.Stage) StageInfo {
	return StageInfo{s.ID, s.Attempt, s.Name, s.Status, s.SubmissionTime, s.NumTasks, s.ActiveTasks, s.CompletedIndices, s.FailedTasks}
}

// Executors returns the executors that have not been removed, the driver among them.
func (t *StatusTracker) Executors() (executors []ExecutorInfo) {
	t.store.Read(func(app *status.App) {
		for _, e := range app.Executors {
			if !e.Removed {
				executors = append(executors, ExecutorInfo{e.ID, e.Hostname(), e.TotalCores, e.ActiveTasks})
			}
		}
	})
	return executors
}
