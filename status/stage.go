package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/jsonstr"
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
	Failure       events.Opt[Trace]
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

	relisted  *Stage
	open      *openStage `snapshot:"-"` // nil once it takes no more events
	counted   counted    `snapshot:"-"`
	described counted    `snapshot:"-"` // its RDDs and accumulators
}

type openStage struct {
	jobs      []*Job
	uncounted TaskCounts // by those jobs
	listed    bool       // in App.uncounted
}

// StageRDD is one of the datasets that a stage computes.
type StageRDD struct {
	ID             int
	Name, CallSite string
	Scope          string // JSON text that names the operation and those around it
	ParentIDs      []int
	Cached         bool
}

// Operation names the step of the program that made the dataset: its scope's name, or else its own.
func (r *StageRDD) Operation() string {
	// A scope's own name comes before its parent's. Decoding all of the JSON would take most of a comparison's time.
	_, rest, _ := strings.Cut(r.Scope, `"name":`)
	quoted := rest[:jsonstr.Length(rest)]
	name := strings.Trim(quoted, `"`)
	if strings.Contains(name, `\`) {
		var text events.Text
		_ = text.UnmarshalJSON([]byte(quoted)) // a damaged name stays empty
		name = text.String()
	}
	return cmp.Or(name, r.Name)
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
func (s *Stage) Latest() *Stage { return cmp.Or(s.relisted, s) }

func (l *AppStatusListener) stageExecutor(s *Stage, id string) *StageExecutor {
	executor := find(l.app, &s.Executors, id)
	if executor == nil {
		executor = &StageExecutor{ID: l.keep(id)}
		l.app.size += sizeOf[StageExecutor]()
		put(l.app, &s.Executors, executor)
	}
	return executor
}

func (a *App) recountStage(s *Stage) {
	size := sizeOf[Stage]() + s.size()
	if s.Speculation != nil {
		size += sizeOf[TaskCounts]() + s.Speculation.size()
	}
	if s.open != nil {
		size += sizeOf[openStage]() + sliceSize(s.open.jobs) + s.open.uncounted.size()
	}
	a.recount(&s.counted, size)
}

// discount takes out of the footprint a stage that another has replaced.
func (a *App) discount(s *Stage) {
	if s != nil {
		a.recount(&s.counted, 0)
		a.recount(&s.described, 0)
		empty(a, &s.JobIDs)
	}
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
			l.app.discount(ran.relisted)
			l.app.applyEdits(&ran.Executors)
			ran.relisted, stage.Tasks, stage.Executors = stage, ran.Tasks, slices.Clip(ran.Executors)
		} else {
			l.putStage(stage)
		}
	}
	if stage.Name != info.Name || stage.Details != info.Details {
		stage.Name, stage.Details = l.keep(info.Name), l.keep(info.Details)
	}
	stage.NumTasks, stage.Failure = validCount(info.NumTasks), l.app.addOptTrace(info.FailureReason)
	stage.SubmissionTime, stage.CompletionTime = l.seen(info.SubmissionTime.Value), l.seen(info.CompletionTime.Value)
	stage.ResourceProfileID = info.ResourceProfileID
	stage.ShufflePushEnabled, stage.ShufflePushMergers = info.ShufflePushEnabled, info.ShufflePushMergers
	stage.Accumulators = l.ownAccumulators(info.Accumulables)
	sortAsHashMap(stage.Accumulators, len(info.Accumulables))
	if !slices.Equal(stage.ParentIDs, info.ParentIDs) {
		stage.ParentIDs = slices.Clone(info.ParentIDs)
	}
	if !slices.EqualFunc(stage.RDDs, info.RDDs, func(a StageRDD, b events.RDDInfo) bool { return a.ID == b.ID }) {
		stage.RDDs = make([]StageRDD, len(info.RDDs))
		for i, rdd := range info.RDDs {
			stage.RDDs[i] = StageRDD{
				rdd.ID, l.keep(rdd.Name), l.keep(rdd.CallSite), l.keep(rdd.Scope), slices.Clone(rdd.ParentIDs), rdd.StorageLevel.Stored(),
			}
		}
	}
	size := sliceSize(stage.ParentIDs) + sliceSize(stage.RDDs) + accumulatorsSize(stage.Accumulators)
	for i := range stage.RDDs {
		size += sliceSize(stage.RDDs[i].ParentIDs)
	}
	l.app.recount(&stage.described, size)
	return stage
}

func (l *AppStatusListener) putStage(stage *Stage) {
	if earlier := l.app.Stage(stage.ID, stage.Attempt); earlier != stage {
		l.app.discount(earlier)
		put(l.app, &l.app.Stages, stage)
	}
}

func accumulatorsSize(accumulators []Accumulator) int64 {
	size := sliceSize(accumulators)
	for i := range accumulators {
		size += textSize(accumulators[i].Update.Value) + textSize(accumulators[i].Value)
	}
	return size
}

// ownAccumulators returns the application's accumulators, without Spark's task metrics and the metrics of queries.
func (l *AppStatusListener) ownAccumulators(all []events.Accumulable) (own []Accumulator) {
	for i := range all {
		if a := &all[i]; !a.Internal && a.Metadata != "sql" {
			update := events.Opt[string]{Value: a.Update.String(), Valid: !a.Update.IsZero()}
			name := events.Opt[string]{Value: l.keep(a.Name.Value), Valid: a.Name.Valid}
			own = append(own, Accumulator{a.ID, name, update, a.Value.String()})
		}
	}
	return own
}

func (l *AppStatusListener) stageSubmitted(e *events.StageSubmitted) {
	l.app.updateJobCounts()
	stage := l.describeStage(&e.Stage)
	l.putStage(stage) // if it was only relisted, it now runs again
	stage.Status = StageActive
	stage.Pool = l.property(e.Properties, "spark.scheduler.pool").Or("default")
	stage.Description = l.property(e.Properties, "spark.job.description")

	stage.open.jobs = append(stage.open.jobs[:0], l.listings[stage.ID].runningJobs()...)
	empty(l.app, &stage.JobIDs)
	for _, job := range stage.open.jobs {
		addTo(l.app, &stage.JobIDs, job.ID)
		takeFrom(l.app, &job.CompletedStages, stage.ID)
		job.ActiveStages++
	}
	for i := range e.Stage.RDDs {
		l.registerRDD(&e.Stage.RDDs[i])
	}
	l.sql.stageSubmitted(stage)
	l.app.recountStage(stage)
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
			addTo(l.app, &job.CompletedStages, stage.ID)
		case StageSkipped:
			l.app.skip(job, stage)
		default:
			job.FailedStages++
		}
	}
	l.app.applyEdits(&stage.Executors)
	for _, part := range stage.Executors {
		if !part.Excluded {
			continue
		}
		if executor := l.activeExecutor(part.ID); executor != nil {
			takeFrom(l.app, &executor.ExcludedInStages, stage.ID)
		}
	}
	if stage.ActiveTasks == 0 {
		l.app.closeStage(stage)
	}
	l.app.recountStage(stage)
}

// closeStage drops a stage's working state. It waits for the last task: those of a failed or speculated stage end after it.
func (a *App) closeStage(s *Stage) {
	a.updateJobCounts()
	for _, job := range s.open.jobs {
		job.showLateTasks()
		a.recountJob(job)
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
