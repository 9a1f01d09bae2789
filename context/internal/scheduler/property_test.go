package scheduler_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/events"
)

// checkEvents holds the events of stopped schedulers to what a reader of the log relies on:
//   - each job, stage attempt and task starts once and then ends once;
//   - a stage has one attempt at a time, which runs only while a job needs it;
//   - a task starts in a running attempt on a free executor, and ends before that executor is removed;
//   - an attempt succeeds with exactly one success for each of its tasks.
func checkEvents(t *testing.T, posted []events.Event) {
	const running, ended = 1, 2
	states := map[string]int{}
	jobStages, successes := map[int][]int{}, map[string]int{}
	for i, e := range posted {
		require := func(holds bool, otherwise string) {
			if !holds {
				t.Errorf("event %d, %T %s: %s", i, e, describe(e), otherwise)
			}
		}
		start := func(name string) {
			require(states[name] == 0, name+" has started before")
			states[name] = running
		}
		end := func(name string) {
			require(states[name] == running, name+" is not running")
			states[name] = ended
		}
		attempt := func(stage, number int) string { return fmt.Sprintf("stage %d.%d", stage, number) }
		isNeeded := func(stage int) bool {
			return slices.Contains(slices.Concat(slices.Collect(maps.Values(jobStages))...), stage)
		}
		switch e := e.(type) {
		case *events.JobStart:
			start(fmt.Sprint("job ", e.JobID))
			jobStages[e.JobID] = e.StageIDs
		case *events.JobEnd:
			end(fmt.Sprint("job ", e.JobID))
			delete(jobStages, e.JobID)
		case *events.StageSubmitted:
			id, number := e.Stage.StageID, e.Stage.AttemptID
			start(attempt(id, number))
			require(number == 0 || states[attempt(id, number-1)] == ended, "the previous attempt has not ended")
			require(isNeeded(id) && e.Stage.NumTasks > 0, "no job needs it")
		case *events.StageCompleted:
			name := attempt(e.Stage.StageID, e.Stage.AttemptID)
			end(name)
			require(isNeeded(e.Stage.StageID), "it outlasted its jobs")
			require(e.Stage.FailureReason.Valid || successes[name] == e.Stage.NumTasks, "not every task succeeded once")
		case *events.TaskStart:
			start(fmt.Sprint("task ", e.Task.TaskID))
			start("the slot of " + e.Task.ExecutorID)
			require(states[attempt(e.StageID, e.StageAttemptID)] == running, "its stage is not running")
			require(states["executor "+e.Task.ExecutorID] == running, "its executor is not there")
		case *events.TaskEnd:
			end(fmt.Sprint("task ", e.Task.TaskID))
			delete(states, "the slot of "+e.Task.ExecutorID)
			if e.Reason.Reason == events.Success {
				successes[attempt(e.StageID, e.StageAttemptID)]++
			}
		case *events.ExecutorAdded:
			start("executor " + e.ExecutorID)
		case *events.ExecutorRemoved:
			end("executor " + e.ExecutorID)
			require(states["the slot of "+e.ExecutorID] == 0, "its task has not ended")
		}
	}
	for name, state := range states {
		if state == running && !strings.HasPrefix(name, "executor ") {
			t.Error(name, "never ended")
		}
	}
}

// Each seed builds a random graph, and then submits, cancels, completes, fails and loses things in a random order.
// Once the faults stop, every job must return without the help of Stop.
func TestAnyOrderOfCompletionsAndLossesEndsEachJobOnce(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			runScript(t, 3, func(t *testing.T, s *script) {
				f := &randomRun{script: s, random: rand.New(rand.NewPCG(seed, 0))}
				f.buildGraph()
				for range 150 {
					f.step()
				}
				s.RequestExecutors(1)
				for range 20 { // a task may wait for its preferred executor
					s.succeedAll()
					pass(5 * time.Second)
				}
				f.checkJobs()
				if stats := s.dag.Stats(); stats.ActiveJobs+stats.RunningStages+stats.RunningTasks > 0 {
					t.Errorf("something is left: %+v", stats)
				}
			})
		})
	}
}

type randomRun struct {
	*script
	random   *rand.Rand
	datasets []*scheduler.Node
	jobs     []*job
	seen     []*launched // tasks that have run, for results that are late or repeated
}

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

func (f *randomRun) buildGraph() {
	for i := range 6 {
		var parents []*scheduler.Node
		for range min(i, f.random.IntN(3)) {
			parents = append(parents, pick(f.random, f.datasets))
		}
		node := f.dataset(f.random.IntN(5), parents...)
		node.Cached.Store(f.random.IntN(4) == 0)
		f.datasets = append(f.datasets, node)
	}
}

func (f *randomRun) step() {
	tasks, executors := f.runningTasks(), f.liveExecutors()
	switch n := f.random.IntN(100); {
	case n < 10 || len(f.jobs) == 0:
		f.jobs = append(f.jobs, f.submit(pick(f.random, f.datasets)))
	case n < 13:
		pick(f.random, f.jobs).cancel()
	case n < 20 || len(executors) == 0:
		f.addExecutor(pick(f.random, []string{"", "a", "b"}))
	case n < 25:
		f.tasks.ExecutorLost(pick(f.random, executors), "crashed")
	case n < 27:
		f.tasks.ExecutorLeft(pick(f.random, executors), "stopped")
	case n < 29:
		f.dag.Unpersist(pick(f.random, f.datasets).ID)
	case n < 32:
		pass(2 * time.Second)
	case n < 36 && len(f.seen) > 0:
		f.succeed(pick(f.random, f.seen))
	case len(tasks) > 0:
		f.seen = append(f.seen, pick(f.random, tasks))
		f.endTask(pick(f.random, tasks))
	}
}

func (f *randomRun) endTask(task *launched) {
	for _, id := range slices.Sorted(maps.Keys(task.Stage.Shuffles)) {
		input := task.Stage.Shuffles[id]
		if len(task.Stage.Cached) == 0 && slices.Contains(input, nil) {
			f.t.Errorf("task %d started without its input", task.TaskID)
		}
		if len(input) > 0 && f.random.IntN(8) == 0 {
			f.failFetch(task, id, f.random.IntN(len(input)))
			return
		}
	}
	switch n := f.random.IntN(6); {
	case task.killed && n < 3:
		f.confirmKill(task)
	case n == 0:
		f.fail(task)
	default:
		f.succeed(task)
	}
}

// checkJobs holds what each job returned against its event. Jobs are numbered in the order of their submission.
func (f *randomRun) checkJobs() {
	ends := 0
	for _, e := range f.events() {
		if end, ok := e.(*events.JobEnd); ok {
			ends++
			if j := f.jobs[end.JobID]; end.Result.Result == events.JobSucceeded {
				f.wantResult(j, nil)
			} else if !j.returned() || j.err == nil {
				f.t.Errorf("job %d failed, but has returned no error", end.JobID)
			}
		}
	}
	if ends != len(f.jobs) {
		f.t.Errorf("%d of %d jobs ended", ends, len(f.jobs))
	}
}
