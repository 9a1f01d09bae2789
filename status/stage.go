package status

import (
	"slices"

	"github.com/sparklog/sparklog/events"
)

// StageStatus is a stage attempt's state, as Spark's API spells it.
type StageStatus string

// The states of a stage attempt.
const (
	StagePending  StageStatus = "PENDING"
	StageActive   StageStatus = "ACTIVE"
	StageComplete StageStatus = "COMPLETE"
	StageFailed   StageStatus = "FAILED"
	StageSkipped  StageStatus = "SKIPPED"
)

// Stage is one attempt at a stage.
type Stage struct {
	ID, Attempt   int
	Name, Details string
	Description   events.Opt[string]
	Pool          string
	Status        StageStatus
	Failure       events.Opt[string]
	JobIDs        []int
	ParentIDs     []int
	RDDs          []StageRDD
	Accumulators  []Accumulator

	SubmissionTime, FirstLaunchTime, CompletionTime int64

	ResourceProfileID  int
	ShufflePushMergers int
	ShufflePushEnabled bool

	NumTasks int
	TaskCounts
	Speculation *TaskCounts // of speculative tasks alone; nil if there were none
	Speculated  int
	Tasks       []TaskRef // in order of start
	Totals      Metrics
	Peak        Peak
	Executors   []*StageExecutor // by id

	relisted *Stage
	open     *openStage `snapshot:"-"` // nil once it takes no more events
}

type openStage struct {
	jobs []*Job
}

// StageRDD is one of the datasets that a stage computes.
type StageRDD struct {
	ID             int
	Name, CallSite string
	Scope          string // JSON text that names the operation and those around it
	ParentIDs      []int
	Cached         bool
}

// StageExecutor is one executor's part in a stage attempt.
type StageExecutor struct {
	ID                                       string
	TaskTime                                 int64
	SucceededTasks, FailedTasks, KilledTasks int
	InputBytes, InputRecords                 int64
	OutputBytes, OutputRecords               int64
	ShuffleReadBytes, ShuffleReadRecords     int64
	ShuffleWriteBytes, ShuffleWriteRecords   int64
	MemoryBytesSpilled, DiskBytesSpilled     int64
	Excluded                                 bool
	Peak                                     Peak
}

// Accumulator is the value of one of the application's own accumulators.
type Accumulator struct {
	ID     int64
	Name   events.Opt[string]
	Update events.Opt[string] // a task's share
	Value  string
}

func stageKey(id, attempt int) int64 { return int64(id)<<32 | int64(uint32(attempt)) }

func (s *Stage) key() int64          { return stageKey(s.ID, s.Attempt) }
func (e *StageExecutor) key() string { return e.ID }

// Latest returns the attempt as Spark's API shows it. That is s, unless a later
// job listed s again after it had run: Spark then forgets the run, and shows the
// attempt as pending or skipped.
func (s *Stage) Latest() *Stage {
	if s.relisted != nil {
		return s.relisted
	}
	return s
}

func (s *Stage) executor(id string) *StageExecutor {
	executor := find(s.Executors, id)
	if executor == nil {
		executor = &StageExecutor{ID: id}
		put(&s.Executors, executor)
	}
	return executor
}

// openStage returns the attempt if it still takes events.
func (l *AppStatusListener) openStage(id, attempt int) *Stage {
	if stage := l.app.Stage(id, attempt); stage != nil && stage.Latest().open != nil {
		return stage.Latest()
	}
	return nil
}

// describeStage opens an attempt if need be, and updates what info says of it.
func (l *AppStatusListener) describeStage(info *events.StageInfo) *Stage {
	stage := l.openStage(info.StageID, info.AttemptID)
	if stage == nil {
		stage = &Stage{ID: info.StageID, Attempt: info.AttemptID, Status: StagePending, Pool: "default", open: &openStage{}}
		if ran := l.app.Stage(info.StageID, info.AttemptID); ran != nil && ran.Status != StageSkipped {
			ran.relisted, stage.Tasks, stage.Executors = stage, slices.Clip(ran.Tasks), slices.Clip(ran.Executors)
		} else {
			put(&l.app.Stages, stage)
		}
	}
	stage.Name, stage.Details, stage.NumTasks, stage.Failure = info.Name, info.Details, info.NumTasks, info.FailureReason
	stage.SubmissionTime, stage.CompletionTime = l.seen(info.SubmissionTime.Value), l.seen(info.CompletionTime.Value)
	stage.ResourceProfileID = info.ResourceProfileID
	stage.ShufflePushEnabled, stage.ShufflePushMergers = info.ShufflePushEnabled, info.ShufflePushMergers
	stage.Accumulators = ownAccumulators(info.Accumulables)
	sortAsHashMap(stage.Accumulators, len(info.Accumulables))
	if !slices.Equal(stage.ParentIDs, info.ParentIDs) {
		stage.ParentIDs = slices.Clone(info.ParentIDs)
	}
	if !slices.EqualFunc(stage.RDDs, info.RDDs, func(a StageRDD, b events.RDDInfo) bool { return a.ID == b.ID }) {
		stage.RDDs = make([]StageRDD, len(info.RDDs))
		for i, rdd := range info.RDDs {
			stage.RDDs[i] = StageRDD{rdd.ID, rdd.Name, rdd.CallSite, rdd.Scope, slices.Clone(rdd.ParentIDs), rdd.StorageLevel.Stored()}
		}
	}
	return stage
}

// ownAccumulators leaves out Spark's task metrics and the metrics of queries.
func ownAccumulators(all []events.Accumulable) (own []Accumulator) {
	for i := range all {
		if a := &all[i]; !a.Internal && a.Metadata != "sql" {
			update := events.Opt[string]{Value: a.Update.String(), Valid: !a.Update.IsZero()}
			own = append(own, Accumulator{a.ID, a.Name, update, a.Value.String()})
		}
	}
	return own
}

func (l *AppStatusListener) stageSubmitted(e *events.StageSubmitted) {
	stage := l.describeStage(&e.Stage)
	put(&l.app.Stages, stage) // if it was only relisted, it now runs again
	stage.Status = StageActive
	stage.Pool = property(e.Properties, "spark.scheduler.pool").Or("default")
	stage.Description = property(e.Properties, "spark.job.description")

	stage.open.jobs = append(stage.open.jobs[:0], l.jobsOfStage[stage.ID]...)
	stage.JobIDs = stage.JobIDs[:0]
	for _, job := range stage.open.jobs {
		addTo(&stage.JobIDs, job.ID)
		takeFrom(&job.CompletedStages, stage.ID)
		job.ActiveStages++
	}
	for i := range e.Stage.RDDs {
		l.registerRDD(&e.Stage.RDDs[i])
	}
	l.sql.stageSubmitted(stage)
}

func (l *AppStatusListener) stageCompleted(e *events.StageCompleted) {
	if l.openStage(e.Stage.StageID, e.Stage.AttemptID) == nil {
		return
	}
	stage := l.describeStage(&e.Stage)
	switch {
	case e.Stage.FailureReason.Valid:
		stage.Status = StageFailed
	case e.Stage.SubmissionTime.Valid:
		stage.Status = StageComplete
	default:
		stage.Status = StageSkipped
	}
	for _, job := range stage.open.jobs {
		job.ActiveStages--
		switch stage.Status {
		case StageComplete:
			addTo(&job.CompletedStages, stage.ID)
		case StageSkipped:
			job.skip(stage)
		default:
			job.FailedStages++
		}
	}
	for _, part := range stage.Executors {
		if executor := l.activeExecutor(part.ID); part.Excluded && executor != nil {
			takeFrom(&executor.ExcludedInStages, stage.ID)
		}
	}
	if stage.ActiveTasks == 0 {
		stage.close()
	}
}

// close waits for the last task: those of a failed or speculated stage end after it.
func (s *Stage) close() {
	for _, job := range s.open.jobs {
		job.showLateTasks()
	}
	s.open, s.completed = nil, indexSet{}
}

func (s *Stage) addMetrics(executor *StageExecutor, m *Metrics) {
	for i, v := range m {
		s.Totals[i] += v
	}
	executor.InputBytes += m[InputBytes]
	executor.InputRecords += m[InputRecords]
	executor.OutputBytes += m[OutputBytes]
	executor.OutputRecords += m[OutputRecords]
	executor.ShuffleReadBytes += m.Get(ShuffleReadBytes)
	executor.ShuffleReadRecords += m[ShuffleReadRecords]
	executor.ShuffleWriteBytes += m[ShuffleWriteBytes]
	executor.ShuffleWriteRecords += m[ShuffleWriteRecords]
	executor.MemoryBytesSpilled += m[MemoryBytesSpilled]
	executor.DiskBytesSpilled += m[DiskBytesSpilled]
}
