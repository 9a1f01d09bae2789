package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
)

// ErrStopped ends the jobs of a context that is stopped.
var ErrStopped = errors.New("the SparkContext is stopped")

// Job is work to be done on every partition of a dataset.
type Job struct {
	Node       *Node
	Site       CallSite
	Work       executor.Work
	Code       executor.Code
	Properties events.Properties
	Files      map[string]block.Part
	Writes     bool // whether its tasks make files, which its caller can remove only once they have ended
}

type job struct {
	Job
	id       int
	stages   []*stage // parents before children, so the last gives the result
	values   []any
	finished []bool
	done     chan struct{}
	err      error
}

// DAGScheduler runs jobs, stage by stage.
type DAGScheduler struct {
	tasks            *TaskScheduler
	maxStageAttempts int
	longCallSites    bool
	taskAccumulables bool
	accumulatorIDs   atomic.Int64

	// Under tasks.mu:
	jobs               []*job
	mapStages          map[int]*stage // by shuffle
	outputs            shuffle.Tracker
	cache              cacheLocations
	accumulators       map[int64]*Accumulator
	nextJob, nextStage int
	stopped            bool
}

// NewDAGScheduler returns the scheduler of jobs above tasks, whose backend is not yet started.
func NewDAGScheduler(c *conf.SparkConf, tasks *TaskScheduler, outputs shuffle.Tracker) (*DAGScheduler, error) {
	r := c.Reader()
	tasks.dag = &DAGScheduler{
		tasks: tasks, outputs: outputs, mapStages: map[int]*stage{}, cache: cacheLocations{}, accumulators: map[int64]*Accumulator{},
		maxStageAttempts: conf.StageMaxAttempts.Read(r), longCallSites: conf.EventLogLongForm.Read(r),
		taskAccumulables: conf.EventLogTaskMetricsAccumulators.Read(r),
	}
	return tasks.dag, r.Err()
}

func (d *DAGScheduler) locked(f func()) {
	d.tasks.mu.Lock()
	defer d.tasks.mu.Unlock()
	f()
}

// Run returns the value of each partition, for [executor.ValueAs]. If ctx ends first, the job is cancelled.
func (d *DAGScheduler) Run(ctx context.Context, spec Job) ([]any, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if spec.Code.Recipe == nil && !d.tasks.backend.Describe().InProcess {
		return nil, fmt.Errorf("%s cannot run in another process: make its datasets inside rdd.Define, "+
			"and pass its function through rdd.Share there", spec.Site.Short)
	}
	n := spec.Node.Partitions
	j := &job{Job: spec, values: make([]any, n), finished: make([]bool, n), done: make(chan struct{})}
	d.locked(func() { d.start(j) })
	select {
	case <-j.done:
	case <-ctx.Done():
		d.locked(func() {
			d.finish(j, fmt.Errorf("job %d cancelled: %w", j.id, context.Cause(ctx)), nil)
			d.submitReadyStages()
		})
	}
	if j.err != nil && j.Writes {
		d.tasks.awaitKilled(func(t *task) bool { return t.set.stage.result == j })
	}
	return j.values, j.err
}

func (d *DAGScheduler) start(j *job) {
	if d.stopped {
		j.err = ErrStopped
		close(j.done)
		return
	}
	j.id = d.nextJob
	d.nextJob++
	d.jobs = append(d.jobs, j)
	if j.Node.Partitions > 0 {
		last := d.newStage(j.Node, j.Site)
		last.result = j
		j.addStage(last)
	}
	e := &events.JobStart{JobID: j.id, Time: d.tasks.clock.Now(), Properties: j.Properties}
	for _, st := range j.stages {
		e.Stages, e.StageIDs = append(e.Stages, d.stageInfo(st)), append(e.StageIDs, st.id)
	}
	d.tasks.post(e)
	d.tasks.logger.Debug("a job started", "job", j.id, "at", j.Site.Short)
	if len(j.stages) == 0 {
		d.finish(j, nil, nil)
	}
	d.submitReadyStages()
}

// newStage makes the stage that computes node, and its parents. It reuses the map stages of other running jobs.
func (d *DAGScheduler) newStage(node *Node, site CallSite) *stage {
	st := &stage{site: site}
	for n := node; n != nil; n = n.Parent {
		st.chain = append(st.chain, n)
	}
	for _, s := range st.chain[len(st.chain)-1].Shuffles {
		parent := d.mapStages[s.ID]
		if parent == nil {
			parent = d.newStage(s.Parent, s.Parent.Site)
			parent.shuffle, parent.outputs = s, d.outputs.Of(s.ID, s.Parent.Partitions)
			d.mapStages[s.ID] = parent
		}
		st.parents = append(st.parents, parent)
	}
	st.id = d.nextStage
	d.nextStage++
	return st
}

func (j *job) addStage(st *stage) {
	if slices.Contains(st.jobs, j) {
		return
	}
	for _, parent := range st.parents {
		j.addStage(parent)
	}
	st.jobs, j.stages = append(st.jobs, j), append(j.stages, st)
}

// submitReadyStages starts every stage that a job needs and whose input exists.
func (d *DAGScheduler) submitReadyStages() {
	seen := map[*stage]bool{}
	for _, j := range d.jobs {
		d.submit(j.stages[len(j.stages)-1], j, seen)
	}
	d.tasks.fillSlots()
}

// submit starts st if its input exists, and otherwise its missing parents.
func (d *DAGScheduler) submit(st *stage, j *job, seen map[*stage]bool) {
	if seen[st] || st.running != nil {
		return
	}
	seen[st] = true
	ready := true
	if !slices.ContainsFunc(st.chain, d.cache.hasAll) {
		for _, parent := range st.parents {
			if !parent.outputs.Complete() {
				ready = false
				d.submit(parent, j, seen)
			}
		}
	}
	if ready {
		st.running = d.newTaskSet(st, j)
		d.tasks.post(&events.StageSubmitted{Stage: st.running.info, Properties: j.Properties})
		d.tasks.sets = append(d.tasks.sets, st.running)
	}
}

// endAttempt ends a stage's running attempt, which has failed unless failure is empty.
func (d *DAGScheduler) endAttempt(st *stage, failure string) {
	set := st.running
	st.running = nil
	d.tasks.endTaskSet(set, "Stage cancelled: "+failure)
	info := set.info
	info.CompletionTime, info.Accumulables = events.Some(d.tasks.clock.Now()), set.totals()
	info.FailureReason = events.Opt[string]{Value: failure, Valid: failure != ""}
	d.tasks.post(&events.StageCompleted{Stage: info})
}

func (d *DAGScheduler) stageSucceeded(set *taskSet) {
	st := set.stage
	st.fetchFailures = 0
	d.endAttempt(st, "")
	if st.result != nil {
		d.finish(st.result, nil, nil)
	}
	d.submitReadyStages()
}

// fetchFailed handles a task that could not read its shuffle input:
//
//  1. Forget the map output that was lost, unless a newer one has replaced it. An attempt reports only
//     its first loss, so from the stage's second failure on, forget all that it was given of that shuffle.
//  2. Fail the stage's jobs if it has reached spark.stage.maxConsecutiveAttempts.
//  3. Otherwise end the attempt. The parent is now incomplete, so it runs again, and then this stage.
func (d *DAGScheduler) fetchFailed(t *task, reason *events.TaskEndReason) {
	st := t.set.stage
	st.fetchFailures++
	for _, n := range st.chain { // the task went to the shuffle, so it found no cached block
		delete(d.cache[n.ID], t.info.PartitionID)
	}
	for _, parent := range st.parents {
		if parent.shuffle.ID != reason.ShuffleID {
			continue
		}
		for p, given := range t.set.spec.Shuffles[reason.ShuffleID] {
			if (p == reason.MapIndex || st.fetchFailures > 1) && given == parent.outputs.Statuses[p] {
				parent.outputs.Remove(p)
			}
		}
	}
	if st.fetchFailures >= d.maxStageAttempts {
		const message = "stage %d lost its input in %d attempts in a row; the last time: %s"
		d.abort(st, fmt.Errorf(message, st.id, st.fetchFailures, reason.Message.Value), nil)
		return
	}
	d.endAttempt(st, reason.Message.Value)
	d.submitReadyStages()
}

// abort fails every job that needs st.
func (d *DAGScheduler) abort(st *stage, cause error, stack []events.StackFrame) {
	err := fmt.Errorf("Job aborted due to stage failure: %w", cause) // Spark's wording, which tools look for
	for _, j := range slices.Clone(st.jobs) {
		d.finish(j, err, stack)
	}
	d.submitReadyStages()
}

// finish ends a job, and the stages that no other job needs. It does nothing to one that has ended.
func (d *DAGScheduler) finish(j *job, err error, stack []events.StackFrame) {
	i := slices.Index(d.jobs, j)
	if i < 0 {
		return
	}
	d.jobs = slices.Delete(d.jobs, i, i+1)
	result, why := events.JobResult{Result: events.JobSucceeded}, "no job needs the stage"
	if err != nil {
		why = err.Error()
		result = events.JobResult{Result: events.JobFailed, Exception: events.Exception{Message: events.Some(why), StackTrace: stack}}
	}
	for _, st := range j.stages {
		if st.jobs = slices.DeleteFunc(st.jobs, func(other *job) bool { return other == j }); len(st.jobs) > 0 {
			continue
		}
		if st.running != nil {
			d.endAttempt(st, why)
		}
		if st.shuffle != nil {
			delete(d.mapStages, st.shuffle.ID)
		}
	}
	d.tasks.post(&events.JobEnd{JobID: j.id, Time: d.tasks.clock.Now(), Result: result})
	d.tasks.logger.Debug("a job ended", "job", j.id, "result", result.Result)
	j.err = err
	close(j.done)
}

// FailJobs ends the running jobs with cause. Later jobs may run.
func (s *TaskScheduler) FailJobs(cause error) {
	s.dag.locked(func() {
		for _, j := range slices.Clone(s.dag.jobs) {
			s.dag.finish(j, cause, nil)
		}
	})
}

// Stop fails every job with [ErrStopped], now and from now on, and waits for their tasks.
func (d *DAGScheduler) Stop() {
	d.locked(func() {
		d.stopped = true
		for _, j := range slices.Clone(d.jobs) {
			d.finish(j, fmt.Errorf("job %d cancelled: %w", j.id, ErrStopped), nil)
		}
	})
	d.tasks.drain()
}

// Stats is a snapshot of the schedulers' counters.
type Stats struct {
	Jobs, ActiveJobs, RunningStages, RunningTasks, Executors, Shuffles int
	Tasks, CacheMemory, CacheDisk                                      int64
}

// Stats returns the counters.
func (d *DAGScheduler) Stats() (stats Stats) {
	d.locked(func() {
		s := d.tasks
		stats = Stats{
			Jobs: d.nextJob, ActiveJobs: len(d.jobs), RunningStages: len(s.sets), RunningTasks: len(s.running),
			Executors: len(s.executors), Shuffles: len(d.outputs), Tasks: s.nextTask,
		}
		for _, blocks := range d.cache {
			for _, b := range blocks {
				stats.CacheMemory += b.Memory
				stats.CacheDisk += b.Disk
			}
		}
	})
	return stats
}
