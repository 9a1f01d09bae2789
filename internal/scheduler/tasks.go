package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/block"
	"github.com/sparklog/sparklog/internal/executor"
)

// TaskScheduler gives the tasks of running stages to executors, earlier stages first.
type TaskScheduler struct {
	backend      Backend
	post         func(events.Event) bool
	logger       *slog.Logger
	taskCPUs     int
	localityWait time.Duration
	dag          *DAGScheduler

	mu        sync.Mutex // guards the DAGScheduler too
	executors []*slots
	sets      []*taskSet
	running   map[int64]*task
	nextTask  int64
	wake      *time.Timer   // ends a wait for a preferred executor
	drained   chan struct{} // closed once no task is running, if someone waits for that
}

// ExecutorInfo describes an executor that has registered. Its ID is never used again.
type ExecutorInfo struct {
	ID, Host      string
	Process       string // the same for executors that die together; may be empty
	Cores         int
	StorageMemory int64
}

type slots struct {
	ExecutorInfo
	total, busy int
	suspect     bool // another executor of its process has been lost
}

// nominalPort stands in every block manager's address. Blocks move through the store, so
// nothing listens there, but Spark refuses a whole log over a port that is not positive.
const nominalPort = 7079

// BlockManagerID returns the address of an executor's block manager. Spark wants an IPv6 host in brackets.
func BlockManagerID(executorID, host string) events.BlockManagerID {
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + host + "]"
	}
	return events.BlockManagerID{ExecutorID: executorID, Host: host, Port: nominalPort}
}

func (e *slots) blockManager() events.BlockManagerID { return BlockManagerID(e.ID, e.Host) }

// task is a running attempt.
type task struct {
	set      *taskSet
	executor *slots
	info     events.TaskInfo
	excused  bool // its executor was suspect at the launch, so losing that is no failure of the task
}

// NewTaskScheduler returns a scheduler that has no executors until its backend is started.
func NewTaskScheduler(c *conf.SparkConf, backend Backend, post func(events.Event) bool, logger *slog.Logger) (*TaskScheduler, error) {
	r := c.Reader()
	return &TaskScheduler{
		backend: backend, post: post, logger: logger, running: map[int64]*task{},
		taskCPUs: conf.TaskCPUs.Read(r), localityWait: conf.LocalityWait.Read(r),
	}, r.Err()
}

// Slots returns how many tasks can run at once.
func (s *TaskScheduler) Slots() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.executors {
		total += e.total
	}
	return total
}

// ExecutorAdded puts an executor to work.
func (s *TaskScheduler) ExecutorAdded(info ExecutorInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := &slots{ExecutorInfo: info, total: info.Cores / s.taskCPUs}
	s.executors = append(s.executors, e)
	s.post(&events.ExecutorAdded{Time: now(), ExecutorID: e.ID, Info: events.ExecutorInfo{Host: e.Host, TotalCores: e.Cores}})
	if e.ID != events.DriverID { // the driver's block manager is a step of the start-up
		s.post(BlockManagerAdded(e.blockManager(), e.StorageMemory))
	}
	s.offer()
}

// BlockManagerAdded returns the event for a block manager with the given memory.
func BlockManagerAdded(id events.BlockManagerID, memory int64) events.Event {
	return &events.BlockManagerAdded{ID: id, MaxMemory: memory, Time: now(), MaxOnHeapMemory: events.Some(memory), MaxOffHeapMemory: events.Some[int64](0)}
}

// ExecutorLost removes an executor, and has the backend release it. Its tasks run
// elsewhere and its cached blocks are computed again. Whatever it still reports is ignored.
func (s *TaskScheduler) ExecutorLost(id, reason string) { s.remove(id, reason, true) }

// ReleaseIfIdle is ExecutorLost for an executor that has no task, and reports whether that was so.
func (s *TaskScheduler) ReleaseIfIdle(id, reason string) bool { return s.remove(id, reason, false) }

func (s *TaskScheduler) remove(id, reason string, evenIfBusy bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.executors, func(e *slots) bool { return e.ID == id })
	if i < 0 || s.executors[i].busy > 0 && !evenIfBusy {
		return false
	}
	e := s.executors[i]
	s.executors = slices.Delete(s.executors, i, i+1)
	s.dag.cache.dropExecutor(id)
	// A dead process's executors are found out one by one, and a task may be sent to each in turn.
	// A suspect casts no suspicion, or a task that ends every executor could be tried for ever.
	if evenIfBusy && e.Process != "" && !e.suspect {
		for _, other := range s.executors {
			other.suspect = other.suspect || other.Process == e.Process
		}
	}
	for _, t := range s.tasksWhere(func(t *task) bool { return t.executor == e }) {
		s.end(t, &executor.Result{Reason: events.TaskEndReason{
			Reason: events.ExecutorLostFailure, ExecutorID: id, ExitCausedByApp: true, LossReason: events.Some(reason),
		}}, false)
	}
	s.post(&events.ExecutorRemoved{Time: now(), ExecutorID: id, Reason: reason})
	s.post(&events.BlockManagerRemoved{ID: e.blockManager(), Time: now()})
	s.backend.Release(id)
	s.offer()
	return true
}

// tasksWhere returns running tasks in the order of their ids.
func (s *TaskScheduler) tasksWhere(keep func(*task) bool) (tasks []*task) {
	for _, id := range slices.Sorted(maps.Keys(s.running)) {
		if keep(s.running[id]) {
			tasks = append(tasks, s.running[id])
		}
	}
	return tasks
}

// offer fills free slots, one executor after another so that tasks spread out.
func (s *TaskScheduler) offer() {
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

func (s *TaskScheduler) launch(set *taskSet, e *slots) bool {
	index, locality, ok := set.next(e.ID)
	if !ok {
		if index, ok = s.steal(set); !ok {
			return false
		}
	}
	t := &task{set: set, executor: e, excused: e.suspect, info: events.TaskInfo{
		TaskID: s.nextTask, Index: index, Attempt: set.attempts[index], PartitionID: set.partitions[index],
		LaunchTime: now(), ExecutorID: e.ID, Host: e.Host, Locality: locality,
	}}
	s.running[s.nextTask] = t
	s.nextTask++
	set.attempts[index]++
	e.busy++
	s.post(&events.TaskStart{StageID: set.spec.ID, StageAttemptID: set.spec.Attempt, Task: t.info})
	s.backend.Launch(e.ID, &executor.Description{TaskID: t.info.TaskID, Partition: t.info.PartitionID, Attempt: t.info.Attempt, Stage: set.spec})
	return true
}

// steal takes a task from the executor that it prefers, if that is gone or has started none of the set's for too long.
func (s *TaskScheduler) steal(set *taskSet) (int, bool) {
	for id, queue := range set.preferred {
		if len(queue) == 0 {
			continue
		}
		left := s.localityWait - time.Since(set.lastPreferred)
		if left <= 0 || !slices.ContainsFunc(s.executors, func(e *slots) bool { return e.ID == id }) {
			set.preferred[id] = queue[1:]
			return queue[0], true
		}
		if s.wake == nil {
			s.wake = time.AfterFunc(left, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.wake = nil
				s.offer()
			})
		}
	}
	return 0, false
}

// withdraw ends a task set. Its running tasks are killed, and their results no longer count.
func (s *TaskScheduler) withdraw(set *taskSet, reason string) {
	set.withdrawn = true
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
		s.offer()
	}
}

func (s *TaskScheduler) fetchResult(r *executor.Result) {
	ctx, store := context.Background(), s.backend.Describe().Store
	s.mu.Lock()
	t := s.running[r.TaskID]
	if t != nil {
		t.info.GettingResultTime = now()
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
	e.Task.FinishTime = now()
	e.Task.Killed = r.Reason.Reason == events.TaskKilled
	e.Task.Failed = r.Reason.Reason != events.Success && !e.Task.Killed
	s.dag.recordBlocks(t, r.Blocks)
	e.Task.Accumulables = s.dag.tally(set, &r.Metrics)
	if r.Reason.Reason == events.Success && !set.withdrawn && set.stage.accept(t.info.PartitionID, r.Value) {
		e.Task.Accumulables = s.dag.accumulate(set, r.Accumulators, e.Task.Accumulables)
	}
	s.post(e)

	switch {
	case set.withdrawn:
	case r.Reason.Reason == events.Success:
		if set.left--; set.left == 0 {
			s.dag.stageSucceeded(set)
		}
	case r.Reason.Reason == events.FetchFailed:
		s.dag.fetchFailed(t, &r.Reason)
	default:
		s.retry(t, r)
	}
	if s.drained != nil && len(s.running) == 0 {
		close(s.drained)
		s.drained = nil
	}
}

func (s *TaskScheduler) retry(t *task, r *executor.Result) {
	set, info, cause := t.set, &t.info, r.Err
	if cause == nil {
		cause = errors.New(r.Reason.Description.Or(r.Reason.LossReason.Or(r.Reason.Reason)))
	}
	s.logger.Debug("a task failed", "stage", set.spec.ID, "partition", info.PartitionID, "attempt", info.Attempt, "error", cause)
	if !t.excused || r.Reason.Reason != events.ExecutorLostFailure {
		set.failures[info.Index]++
	}
	if failures := set.failures[info.Index]; failures >= s.backend.Describe().MaxFailures {
		// The wording is Spark's, which tools that read logs look for.
		s.dag.abort(set.stage, fmt.Errorf("Task %d in stage %d.%d failed %d times, most recent failure: Lost task %d.%d in stage %d.%d (TID %d) (%s executor %s): %w", //nolint:staticcheck // as above
			info.Index, set.spec.ID, set.spec.Attempt, failures, info.Index, info.Attempt, set.spec.ID, set.spec.Attempt, info.TaskID, info.Host, info.ExecutorID, cause),
			r.Reason.StackTrace)
		return
	}
	set.retries = append(set.retries, info.Index)
}

// drain waits for killed tasks to end until ctx does, and then reports those that are left as killed.
func (s *TaskScheduler) drain(ctx context.Context) {
	drained := make(chan struct{})
	s.mu.Lock()
	if s.drained = drained; len(s.running) == 0 {
		s.drained = nil
		close(drained)
	}
	s.mu.Unlock()
	select {
	case <-drained:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wake != nil {
		s.wake.Stop()
	}
	for _, t := range s.tasksWhere(func(*task) bool { return true }) {
		s.logger.Warn("a task ignores its context and is left running", "stage", t.set.spec.ID, "task", t.info.TaskID)
		s.end(t, &executor.Result{Reason: events.TaskEndReason{Reason: events.TaskKilled, KillReason: ErrStopped.Error()}}, false)
	}
}
