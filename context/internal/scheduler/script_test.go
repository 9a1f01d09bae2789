package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

const (
	maxFailures      = 3
	heartbeatTimeout = time.Minute
)

var errTask = errors.New("the task's own error")

// script is a backend that runs nothing. It keeps the tasks that it is given, and the test says how and when each ends.
// Tests run in a synctest bubble, so the clock is virtual.
type script struct {
	t          *testing.T
	conf       *conf.SparkConf
	tasks      *scheduler.TaskScheduler
	dag        *scheduler.DAGScheduler
	heartbeats *scheduler.HeartbeatReceiver
	lastID     int // of a dataset or shuffle

	mu        sync.Mutex
	running   map[int64]*launched
	executors []string
	added     int
	released  []string
	posted    []events.Event
	unread    int // the index in posted of the first event that expect has not seen
	listener  events.Listener
}

type launched struct {
	*executor.Description
	executorID string
	killed     bool
}

// runScript runs test with the given number of executors, of one core each. Afterwards it stops the schedulers and checks all events.
func runScript(t *testing.T, executors int, test func(*testing.T, *script), settings ...string) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, conf: conf.Empty().SetPairs(settings...), running: map[int64]*launched{}}
		config := scheduler.BackendConfig{
			Conf: s.conf, Post: s.post, Clock: scheduler.NewClock(time.Now), Logger: slog.New(slog.DiscardHandler),
		}
		s.tasks = testkit.Must(scheduler.NewTaskScheduler(config, s))
		s.dag = testkit.Must(scheduler.NewDAGScheduler(s.conf, s.tasks, shuffle.Tracker{}))
		s.heartbeats = scheduler.NewHeartbeatReceiver(heartbeatTimeout)
		s.heartbeats.Attach(s.tasks)
		defer func() {
			s.heartbeats.Stop()
			s.dag.Stop()
			checkEvents(t, s.events())
		}()
		s.RequestExecutors(executors)
		s.unread = len(s.posted)
		test(t, s)
	})
}

func (s *script) Start(context.Context, *scheduler.TaskScheduler, *scheduler.HeartbeatReceiver) error {
	return nil
}

func (s *script) WaitUntilReady(context.Context) error { return nil }
func (s *script) Stop(context.Context) error           { return nil }
func (s *script) Free(executor.Garbage)                {}

func (s *script) Describe() scheduler.BackendInfo {
	return scheduler.BackendInfo{InProcess: true, ExecutorSlots: 1, MaxFailures: maxFailures}
}

func (s *script) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *script) Launch(executorID string, task *executor.Description) {
	s.locked(func() { s.running[task.TaskID] = &launched{Description: task, executorID: executorID} })
}

func (s *script) Kill(_ string, taskID int64, _ string) {
	s.locked(func() { s.running[taskID].killed = true })
}

func (s *script) Release(id string) {
	s.locked(func() {
		s.released = append(s.released, id)
		s.executors = slices.DeleteFunc(s.executors, func(other string) bool { return other == id })
		maps.DeleteFunc(s.running, func(_ int64, task *launched) bool { return task.executorID == id })
	})
}

func (s *script) RequestExecutors(total int) {
	for len(s.liveExecutors()) < total {
		s.addExecutor("")
	}
}

// addExecutor names executors "1", "2" and so on.
func (s *script) addExecutor(process string) {
	var id string
	s.locked(func() {
		s.added++
		id = strconv.Itoa(s.added)
		s.executors = append(s.executors, id)
	})
	s.tasks.ExecutorAdded(scheduler.ExecutorInfo{ID: id, Host: "host", Process: process, Cores: 1})
}

func (s *script) liveExecutors() (ids []string) {
	s.locked(func() { ids = slices.Clone(s.executors) })
	return ids
}

func (s *script) post(e events.Event) bool {
	s.locked(func() { s.posted = append(s.posted, e) })
	if s.listener != nil {
		s.listener.OnEvent(e)
	}
	return true
}

func (s *script) events() (posted []events.Event) {
	s.locked(func() { posted = slices.Clone(s.posted) })
	return posted
}

// dataset returns a dataset that reads a shuffle of each parent, or a source if there is none.
func (s *script) dataset(partitions int, parents ...*scheduler.Node) *scheduler.Node {
	s.lastID++
	node := &scheduler.Node{ID: s.lastID, Partitions: partitions}
	for _, parent := range parents {
		s.lastID++
		write := func(*executor.Task) (any, error) { return nil, nil } // never called; it tells map tasks from result tasks
		node.Shuffles = append(node.Shuffles, &scheduler.Shuffle{ID: s.lastID, Parent: parent, Write: write})
	}
	return node
}

type job struct {
	node   *scheduler.Node
	cancel context.CancelFunc
	done   chan struct{}
	values []any
	err    error
}

func (s *script) submit(node *scheduler.Node) *job { return s.submitJob(scheduler.Job{Node: node}) }

func (s *script) submitJob(spec scheduler.Job) *job {
	ctx, cancel := context.WithCancel(context.Background())
	j := &job{node: spec.Node, done: make(chan struct{})}
	j.cancel = func() {
		cancel()
		synctest.Wait()
	}
	go func() {
		defer close(j.done)
		j.values, j.err = s.dag.Run(ctx, spec)
	}()
	synctest.Wait()
	return j
}

func (j *job) returned() bool {
	synctest.Wait()
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// wantResult checks that j has returned an error that wraps want, or if that is nil the value of each partition.
func (s *script) wantResult(j *job, want error) {
	s.t.Helper()
	if !j.returned() {
		s.t.Fatal("the job is still running")
	}
	if !errors.Is(j.err, want) {
		s.t.Fatalf("the job returned %v, want %v", j.err, want)
	}
	for partition := range j.node.Partitions {
		if want == nil && j.values[partition] != partition {
			s.t.Fatal("the job's values are", j.values)
		}
	}
}

// runningTasks returns the tasks in the order of their launch.
func (s *script) runningTasks() (tasks []*launched) {
	synctest.Wait()
	s.locked(func() {
		for _, id := range slices.Sorted(maps.Keys(s.running)) {
			tasks = append(tasks, s.running[id])
		}
	})
	return tasks
}

// oldest returns the task that has run longest.
func (s *script) oldest() *launched {
	s.t.Helper()
	tasks := s.runningTasks()
	if len(tasks) == 0 {
		s.t.Fatal("no task is running")
	}
	return tasks[0]
}

func (s *script) end(task *launched, result executor.Result) {
	s.locked(func() { delete(s.running, task.TaskID) })
	result.TaskID = task.TaskID
	s.tasks.TaskEnded(&result)
}

// succeed gives a result task its partition's number as its value.
func (s *script) succeed(task *launched, updates ...executor.Update) {
	result := executor.Result{Reason: events.TaskEndReason{Reason: events.Success}, Value: task.Partition, Accumulators: updates}
	if task.Stage.Work != nil {
		result.Value = &shuffle.MapStatus{TaskID: task.TaskID}
	}
	for _, rdd := range task.Stage.Cached {
		result.Blocks = append(result.Blocks, block.Status{ID: block.ID{RDD: rdd, Partition: task.Partition}, Memory: 1})
	}
	s.end(task, result)
}

func (s *script) succeedAll() {
	for len(s.runningTasks()) > 0 {
		s.succeed(s.oldest())
	}
}

func (s *script) fail(task *launched) {
	s.end(task, executor.Result{Reason: events.TaskEndReason{Reason: events.ExceptionFailure}, Err: errTask})
}

func (s *script) failFetch(task *launched, shuffleID, mapIndex int) {
	s.end(task, executor.Result{Reason: events.TaskEndReason{
		Reason: events.FetchFailed, ShuffleID: shuffleID, MapIndex: mapIndex, Message: events.Some("the output is gone"),
	}})
}

func (s *script) confirmKill(task *launched) {
	s.t.Helper()
	if !task.killed {
		s.t.Fatalf("task %d was not killed", task.TaskID)
	}
	s.end(task, executor.Result{Reason: events.TaskEndReason{Reason: events.TaskKilled}})
}

// expect checks the events since its last call, as [describe] gives them.
func (s *script) expect(want ...string) {
	s.t.Helper()
	if got := s.takeEvents(); !slices.Equal(got, want) {
		s.t.Fatalf("got the events\n  %s\nwant\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func (s *script) takeEvents() (lines []string) {
	synctest.Wait()
	posted := s.events()
	for _, e := range posted[s.unread:] {
		if line := describe(e); line != "" {
			lines = append(lines, line)
		}
	}
	s.unread = len(posted)
	return lines
}

// describe gives a stage as id.attempt, and a task as stage/partition. It leaves out the ends of tasks that succeed.
func describe(e events.Event) string {
	switch e := e.(type) {
	case *events.JobStart:
		return fmt.Sprintf("job %d has stages %v", e.JobID, e.StageIDs)
	case *events.JobEnd:
		return fmt.Sprintf("job %d: %s", e.JobID, e.Result.Result)
	case *events.StageSubmitted:
		return fmt.Sprintf("stage %d.%d starts", e.Stage.StageID, e.Stage.AttemptID)
	case *events.StageCompleted:
		if e.Stage.FailureReason.Valid {
			return fmt.Sprintf("stage %d.%d fails", e.Stage.StageID, e.Stage.AttemptID)
		}
		return fmt.Sprintf("stage %d.%d succeeds", e.Stage.StageID, e.Stage.AttemptID)
	case *events.TaskStart:
		return fmt.Sprintf("task %d.%d/%d on %s", e.StageID, e.StageAttemptID, e.Task.PartitionID, e.Task.ExecutorID)
	case *events.TaskEnd:
		if e.Reason.Reason != events.Success {
			return fmt.Sprintf("task %d.%d/%d: %s", e.StageID, e.StageAttemptID, e.Task.PartitionID, e.Reason.Reason)
		}
	case *events.ExecutorRemoved:
		return fmt.Sprintf("executor %s is removed", e.ExecutorID)
	case *events.ExecutorMetricsUpdate:
		return fmt.Sprintf("heartbeat of %s", e.ExecutorID)
	}
	return ""
}

// pass moves the virtual clock on.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
