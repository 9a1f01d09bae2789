package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

// TaskScheduler gives the tasks of running stages to executors, earlier stages first.
type TaskScheduler struct {
	backend      Backend
	post         func(events.Event) bool
	clock        *Clock
	logger       *slog.Logger
	taskCPUs     int
	localityWait time.Duration
	dag          *DAGScheduler

	mu        sync.Mutex // guards the DAGScheduler too
	executors []*executorState
	sets      []*taskSet
	running   map[int64]*task
	nextTask  int64
	wake      *time.Timer   // ends a wait for a preferred executor
	ended     chan struct{} // closed when the next task ends, if someone waits for that
}

// task is a running attempt.
type task struct {
	set       *taskSet
	executor  *executorState
	info      events.TaskInfo
	onSuspect bool // its executor was suspect at the launch, so losing that is no failure of the task
}

// NewTaskScheduler returns a scheduler that has no executors until its backend is started.
func NewTaskScheduler(config BackendConfig, backend Backend) (*TaskScheduler, error) {
	r := config.Conf.Reader()
	return &TaskScheduler{
		backend: backend, post: config.Post, clock: config.Clock, logger: config.Logger, running: map[int64]*task{},
		taskCPUs: conf.TaskCPUs.Read(r), localityWait: conf.LocalityWait.Read(r),
	}, r.Err()
}

// tasksWhere returns running tasks in the order of their ids.
func (s *TaskScheduler) tasksWhere(keep func(*task) bool) []*task {
	tasks := slices.DeleteFunc(slices.Collect(maps.Values(s.running)), func(t *task) bool { return !keep(t) })
	slices.SortFunc(tasks, func(a, b *task) int { return cmp.Compare(a.info.TaskID, b.info.TaskID) })
	return tasks
}

// fillSlots fills free slots, one executor after another so that tasks spread out.
func (s *TaskScheduler) fillSlots() {
	for _, set := range s.sets {
		for launched := true; launched; {
			launched = false
			for _, e := range s.executors {
				if e.busy < e.total && s.launch(set, e) {
					launched = true
				}
			}
		}
	}
}

func (s *TaskScheduler) launch(set *taskSet, e *executorState) bool {
	index, locality, ok := set.next(e.ID)
	if !ok {
		if index, ok = s.steal(set); !ok {
			return false
		}
	}
	t := &task{set: set, executor: e, onSuspect: e.suspect, info: events.TaskInfo{
		TaskID: s.nextTask, Index: index, Attempt: set.attempts[index], PartitionID: set.partitions[index],
		LaunchTime: s.clock.Now(), ExecutorID: e.ID, Host: e.Host, Locality: locality,
	}}
	s.running[s.nextTask] = t
	s.nextTask++
	set.attempts[index]++
	e.busy++
	s.post(&events.TaskStart{StageID: set.spec.ID, StageAttemptID: set.spec.Attempt, Task: t.info})
	s.backend.Launch(e.ID, &executor.Description{
		TaskID: t.info.TaskID, Partition: t.info.PartitionID, Attempt: t.info.Attempt, Stage: set.spec,
	})
	return true
}

// steal takes a task from the executor that it prefers, if that is gone or has started none of the set's for too long.
func (s *TaskScheduler) steal(set *taskSet) (int, bool) {
	for id, queue := range set.preferred {
		if len(queue) == 0 {
			continue
		}
		left := s.localityWait - time.Since(set.lastPreferred)
		if left <= 0 || s.executorIndex(id) < 0 {
			set.preferred[id] = queue[1:]
			return queue[0], true
		}
		if s.wake == nil {
			s.wake = time.AfterFunc(left, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.wake = nil
				s.fillSlots()
			})
		}
	}
	return 0, false
}

// endTaskSet ends a task set. Its running tasks are killed, and their results no longer count.
func (s *TaskScheduler) endTaskSet(set *taskSet, reason string) {
	set.zombie = true
	s.sets = slices.DeleteFunc(s.sets, func(other *taskSet) bool { return other == set })
	for _, t := range s.tasksWhere(func(t *task) bool { return t.set == set && slices.Contains(s.executors, t.executor) }) {
		s.backend.Kill(t.executor.ID, t.info.TaskID, reason)
	}
}

// TaskEnded takes a task's result. One for a task that is not running, because it is
// late or repeated, is ignored. For a stored result the call waits while it is fetched.
func (s *TaskScheduler) TaskEnded(r *executor.Result) {
	if r.Stored != nil {
		s.fetchResult(r)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.running[r.TaskID]; t != nil {
		s.end(t, r, true)
		s.fillSlots()
	}
}

func (s *TaskScheduler) fetchResult(r *executor.Result) {
	ctx, store := context.Background(), s.backend.Describe().Store
	s.mu.Lock()
	t := s.running[r.TaskID]
	if t != nil {
		t.info.GettingResultTime = s.clock.Now()
		s.post(&events.TaskGettingResult{Task: t.info})
	}
	s.mu.Unlock()
	var err error
	if t != nil && r.Reason.Reason == events.Success {
		if r.Encoded, err = block.Get(ctx, store, *r.Stored); err != nil {
			r.Reason, r.Err = events.TaskEndReason{Reason: events.TaskResultLost}, err
		}
	}
	if err := store.Remove(ctx, r.Stored.Group); err != nil {
		s.logger.Warn("a task's result could not be removed from the store", "task", r.TaskID, "error", err)
	}
}

// end posts a task's end and acts on it. measured says whether r has the task's metrics.
func (s *TaskScheduler) end(t *task, r *executor.Result, measured bool) {
	delete(s.running, t.info.TaskID)
	t.executor.busy--
	set := t.set
	if r.Reason.Reason == events.Success {
		set.stage.decode(r)
	}
	e := &events.TaskEnd{
		StageID: set.spec.ID, StageAttemptID: set.spec.Attempt, TaskType: set.stage.taskType(), Reason: r.Reason, Task: t.info,
		ExecutorMetrics: r.ExecutorMetrics, Metrics: events.Opt[events.TaskMetrics]{Value: r.Metrics, Valid: measured},
	}
	e.Task.FinishTime = s.clock.Now()
	e.Task.Killed = r.Reason.Reason == events.TaskKilled
	e.Task.Failed = r.Reason.Reason != events.Success && !e.Task.Killed
	s.dag.recordBlocks(t, r.Blocks)
	set.addMetrics(&r.Metrics)
	if s.dag.taskAccumulables {
		e.Task.Accumulables = set.updates(&r.Metrics)
	}
	if r.Reason.Reason == events.Success && !set.zombie && set.stage.accept(t.info.PartitionID, r.Value) {
		e.Task.Accumulables = s.dag.accumulate(set, r.Accumulators, e.Task.Accumulables)
	}
	s.post(e)

	switch {
	case set.zombie:
	case r.Reason.Reason == events.Success:
		set.left--
		if set.left == 0 {
			s.dag.stageSucceeded(set)
		}
	case r.Reason.Reason == events.FetchFailed:
		s.dag.fetchFailed(t, &r.Reason)
	default:
		s.retry(t, r)
	}
	if s.ended != nil {
		close(s.ended)
		s.ended = nil
	}
}

func (s *TaskScheduler) retry(t *task, r *executor.Result) {
	set, info, cause := t.set, &t.info, r.Err
	if cause == nil {
		cause = errors.New(r.Reason.Description.Or(r.Reason.LossReason.Or(r.Reason.Reason)))
	}
	s.logger.Debug("a task failed", "stage", set.spec.ID, "partition", info.PartitionID, "attempt", info.Attempt, "error", cause)
	if r.Reason.Reason != events.ExecutorLostFailure || r.Reason.ExitCausedByApp {
		set.failures[info.Index]++
	}
	if failures := set.failures[info.Index]; failures >= s.backend.Describe().MaxFailures {
		// The wording is Spark's, which tools that read logs look for.
		const message = "Task %d in stage %s failed %d times, most recent failure: " +
			"Lost task %d.%d in stage %s (TID %d) (%s executor %s): %w"
		stage := fmt.Sprintf("%d.%d", set.spec.ID, set.spec.Attempt)
		err := fmt.Errorf(message, //nolint:staticcheck // as above
			info.Index, stage, failures, info.Index, info.Attempt, stage, info.TaskID, info.Host, info.ExecutorID, cause)
		s.dag.abort(set.stage, err, r.Reason.StackTrace)
		return
	}
	set.retries = append(set.retries, info.Index)
}

// killGrace is how long a killed task is waited for. Go cannot end a function that ignores its context.
const killGrace = 2 * time.Second

// awaitKilled returns once no task that matches is running, or after killGrace.
func (s *TaskScheduler) awaitKilled(matches func(*task) bool) {
	grace := time.After(killGrace)
	for {
		s.mu.Lock()
		if s.ended == nil {
			s.ended = make(chan struct{})
		}
		ended, running := s.ended, len(s.tasksWhere(matches))
		s.mu.Unlock()
		if running == 0 {
			return
		}
		select {
		case <-ended:
		case <-grace:
			return
		}
	}
}

// drain waits for killed tasks to end, and then reports those that are left as killed.
func (s *TaskScheduler) drain() {
	all := func(*task) bool { return true }
	s.awaitKilled(all)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		s.wake.Stop()
	}
	for _, t := range s.tasksWhere(all) {
		s.logger.Warn("a task ignores its context and is left running", "stage", t.set.spec.ID, "task", t.info.TaskID)
		s.end(t, &executor.Result{Reason: events.TaskEndReason{Reason: events.TaskKilled, KillReason: ErrStopped.Error()}}, false)
	}
}
