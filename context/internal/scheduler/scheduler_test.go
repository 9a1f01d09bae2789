package scheduler_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestAStageWaitsForAllItsParentsAndALaterJobSkipsThem(t *testing.T) {
	runScript(t, 2, func(_ *testing.T, s *script) {
		joined := s.dataset(1, s.dataset(1), s.dataset(1))
		first := s.submit(joined)
		s.expect("job 0 has stages [0 1 2]", "stage 0.0 starts", "stage 1.0 starts", "task 0.0/0 on 1", "task 1.0/0 on 2")
		s.succeed(s.oldest())
		s.expect("stage 0.0 succeeds")
		s.succeedAll()
		s.expect("stage 1.0 succeeds", "stage 2.0 starts", "task 2.0/0 on 1", "stage 2.0 succeeds", "job 0: JobSucceeded")
		s.wantResult(first, nil)

		s.submit(joined)
		s.expect("job 1 has stages [3 4 5]", "stage 5.0 starts", "task 5.0/0 on 1")
	})
}

func TestAJobWithoutPartitionsEndsAtOnce(t *testing.T) {
	runScript(t, 0, func(_ *testing.T, s *script) {
		s.wantResult(s.submit(s.dataset(0, s.dataset(2))), nil)
		s.expect("job 0 has stages []", "job 0: JobSucceeded")
	})
}

func TestATaskIsRetriedUpToTheLimit(t *testing.T) {
	runScript(t, 2, func(_ *testing.T, s *script) {
		recovers := s.submit(s.dataset(1))
		for range maxFailures - 1 {
			s.fail(s.oldest())
		}
		s.succeedAll()
		s.wantResult(recovers, nil)

		fails := s.submit(s.dataset(2))
		for range maxFailures - 1 {
			s.fail(s.runningTasks()[1])
		}
		s.takeEvents()
		s.fail(s.runningTasks()[1])
		s.expect("task 1.0/1: ExceptionFailure", "stage 1.0 fails", "job 1: JobFailed")
		s.wantResult(fails, errTask)
		s.confirmKill(s.oldest())
	})
}

func TestAFetchFailureRunsOnlyWhatIsMissingAgain(t *testing.T) {
	runScript(t, 1, func(t *testing.T, s *script) {
		reduced, count := s.dataset(2, s.dataset(2)), s.dag.NewAccumulator("tasks", false)
		one := executor.Update{ID: count.ID, Int: 1}
		j := s.submit(reduced)
		for range 3 { // both map tasks, and the first reduce task
			s.succeed(s.oldest(), one)
		}
		s.takeEvents()
		s.failFetch(s.oldest(), reduced.Shuffles[0].ID, 0)
		s.expect("task 1.0/1: FetchFailed", "stage 1.0 fails", "stage 0.1 starts", "task 0.1/0 on 1")
		rerun := s.oldest()
		s.succeed(rerun, one)
		s.expect("stage 0.1 succeeds", "stage 1.1 starts", "task 1.1/1 on 1")
		if input := s.oldest().Stage.Shuffles[reduced.Shuffles[0].ID]; input[0].TaskID != rerun.TaskID {
			t.Error("the new attempt reads the lost output")
		}
		s.succeed(s.oldest(), one)
		s.wantResult(j, nil)
		if total := count.Total().Int; total != 4 {
			t.Errorf("the accumulator counts %d tasks for 4 partitions", total)
		}
	})
}

func TestRepeatedFetchFailuresRunAllMapTasksAndThenFailTheJob(t *testing.T) {
	runScript(t, 2, func(t *testing.T, s *script) {
		reduced := s.dataset(1, s.dataset(2))
		j := s.submit(reduced)
		for _, want := range []int{2, 1, 2} {
			mapTasks := s.runningTasks()
			if len(mapTasks) != want {
				t.Fatalf("%d map tasks run, want %d", len(mapTasks), want)
			}
			for _, task := range mapTasks {
				s.succeed(task)
			}
			s.failFetch(s.oldest(), reduced.Shuffles[0].ID, 0)
		}
		if !j.returned() || j.err == nil || !strings.Contains(j.err.Error(), "the output is gone") {
			t.Error("the job's error is", j.err)
		}
	}, "spark.stage.maxConsecutiveAttempts=3")
}

func TestALostExecutorsTaskMovesAndItsLateResultIsIgnored(t *testing.T) {
	runScript(t, 2, func(_ *testing.T, s *script) {
		j := s.submit(s.dataset(1, s.dataset(1)))
		s.succeed(s.oldest())
		s.takeEvents()
		late := s.oldest()
		s.tasks.ExecutorLost("1", "crashed")
		s.expect("task 1.0/0: ExecutorLostFailure", "executor 1 is removed", "task 1.0/0 on 2") // its shuffle output is in the store
		s.succeed(late)
		s.tasks.ExecutorLost("1", "crashed again")
		s.expect()
		s.succeedAll()
		s.wantResult(j, nil)
	})
}

func TestWhichLostExecutorsCountAgainstATask(t *testing.T) {
	for name, c := range map[string]struct {
		process   string
		remove    func(s *scheduler.TaskScheduler, id, reason string)
		wantError bool
	}{
		"crashed":             {"", (*scheduler.TaskScheduler).ExecutorLost, true},
		"stopped":             {"", (*scheduler.TaskScheduler).ExecutorLeft, false},
		"crashed all at once": {"worker", (*scheduler.TaskScheduler).ExecutorLost, false},
	} {
		t.Run(name, func(t *testing.T) {
			runScript(t, 0, func(t *testing.T, s *script) {
				for range maxFailures + 1 {
					s.addExecutor(c.process)
				}
				j := s.submit(s.dataset(1))
				for range maxFailures {
					c.remove(s.tasks, s.oldest().executorID, name)
				}
				s.succeedAll()
				if !j.returned() || (j.err != nil) != c.wantError {
					t.Error("the job's error is", j.err)
				}
			})
		})
	}
}

func TestATaskWaitsForTheExecutorThatCachedItsPartition(t *testing.T) {
	runScript(t, 1, func(_ *testing.T, s *script) {
		cached := s.dataset(2)
		cached.Cached.Store(true)
		s.submit(cached)
		s.succeedAll()
		s.addExecutor("")
		s.takeEvents()
		s.submit(cached)
		pass(3*time.Second - 1)
		s.expect("job 1 has stages [1]", "stage 1.0 starts", "task 1.0/0 on 1")
		pass(1)
		s.expect("task 1.0/1 on 2")
	}, "spark.locality.wait=3s")
}

func TestCancellingAJobKeepsTheStagesThatAnotherNeeds(t *testing.T) {
	runScript(t, 1, func(_ *testing.T, s *script) {
		reduced := s.dataset(1, s.dataset(1))
		first, second := s.submit(reduced), s.submit(reduced)
		s.expect("job 0 has stages [0 1]", "stage 0.0 starts", "task 0.0/0 on 1", "job 1 has stages [0 2]")
		first.cancel()
		s.expect("job 0: JobFailed")
		s.wantResult(first, context.Canceled)

		s.succeed(s.oldest())
		second.cancel()
		s.confirmKill(s.oldest())
		s.expect("stage 0.0 succeeds", "stage 2.0 starts", "task 2.0/0 on 1",
			"stage 2.0 fails", "job 1: JobFailed", "task 2.0/0: TaskKilled")
		s.wantResult(second, context.Canceled)
	})
}

func TestACancelledJobThatWritesWaitsForItsTasks(t *testing.T) {
	runScript(t, 1, func(t *testing.T, s *script) {
		j := s.submitJob(scheduler.Job{Node: s.dataset(1), Writes: true})
		j.cancel()
		if j.returned() {
			t.Error("it returned while its task could still write")
		}
		s.confirmKill(s.oldest())
		s.wantResult(j, context.Canceled)
	})
}

func TestStopEndsJobsAndGivesUpOnATaskThatIgnoresIt(t *testing.T) {
	runScript(t, 1, func(_ *testing.T, s *script) {
		j := s.submit(s.dataset(2))
		s.takeEvents()
		s.dag.Stop()
		s.wantResult(j, scheduler.ErrStopped)
		s.wantResult(s.submit(s.dataset(1)), scheduler.ErrStopped)
		s.expect("stage 0.0 fails", "job 0: JobFailed", "task 0.0/0: TaskKilled")
	})
}

func TestJobsRunAgainAfterFailJobs(t *testing.T) {
	runScript(t, 0, func(t *testing.T, s *script) {
		j, noWorker := s.submit(s.dataset(1)), errors.New("no worker")
		if !s.tasks.Starved() {
			t.Error("a job without executors is not starved")
		}
		s.tasks.FailJobs(noWorker)
		s.wantResult(j, noWorker)
		j = s.submit(j.node)
		s.addExecutor("")
		s.succeedAll()
		s.wantResult(j, nil)
	})
}

func TestASilentExecutorExpires(t *testing.T) {
	runScript(t, 2, func(t *testing.T, s *script) {
		s.heartbeats.Watch("1")
		s.heartbeats.Watch("2")
		s.submit(s.dataset(1))
		s.takeEvents()
		pass(heartbeatTimeout)
		s.heartbeats.Receive(executor.Heartbeat{ExecutorID: "2"})
		s.expect("heartbeat of 2")
		pass(heartbeatTimeout / 2)
		s.heartbeats.Receive(executor.Heartbeat{ExecutorID: "1"})
		s.expect("task 0.0/0: ExecutorLostFailure", "executor 1 is removed", "task 0.0/0 on 2")
		if !slices.Equal(s.released, []string{"1"}) {
			t.Error("the backend released", s.released)
		}
	})
}

func TestARemovedExecutorsHeartbeatIsIgnored(t *testing.T) {
	runScript(t, 1, func(_ *testing.T, s *script) {
		s.heartbeats.Watch("1")
		s.tasks.ExecutorLeft("1", "stopped")
		s.heartbeats.Receive(executor.Heartbeat{ExecutorID: "1"})
		s.expect("executor 1 is removed")
	})
}

// runAllocation is runScript under dynamic allocation, which adds executors after a second and releases them after a minute.
func runAllocation(t *testing.T, test func(*testing.T, *script), settings ...string) {
	runScript(t, 0, func(t *testing.T, s *script) {
		manager := testkit.Must(scheduler.NewAllocationManager(s.conf, s.tasks))
		s.listener = manager
		manager.Start()
		defer manager.Stop()
		test(t, s)
	}, append(settings, "spark.dynamicAllocation.schedulerBacklogTimeout=1s", "spark.dynamicAllocation.executorIdleTimeout=60s")...)
}

func (s *script) wantExecutorsAfter(d time.Duration, want int) {
	s.t.Helper()
	pass(d)
	if got := s.liveExecutors(); len(got) != want {
		s.t.Fatalf("the executors are %v, want %d", got, want)
	}
}

func TestAllocationDoublesItsRequestsAndReleasesIdleExecutors(t *testing.T) {
	runAllocation(t, func(_ *testing.T, s *script) {
		j := s.submit(s.dataset(20))
		s.wantExecutorsAfter(500*time.Millisecond, 1)
		for _, want := range []int{2, 4, 8, 10, 10} {
			s.wantExecutorsAfter(time.Second, want)
		}
		for range 18 {
			s.succeed(s.oldest())
		}
		s.wantExecutorsAfter(59*time.Second, 10)
		s.wantExecutorsAfter(2*time.Second, 2) // those that are busy
		s.succeedAll()
		s.wantResult(j, nil)
		s.wantExecutorsAfter(5*time.Minute, 1)
	}, "spark.dynamicAllocation.minExecutors=1", "spark.dynamicAllocation.maxExecutors=10")
}

func TestAllocationKeepsAnExecutorWhileItHasCachedBlocks(t *testing.T) {
	runAllocation(t, func(_ *testing.T, s *script) {
		cached := s.dataset(1)
		cached.Cached.Store(true)
		s.submit(cached)
		s.wantExecutorsAfter(10*time.Second, 1)
		s.succeedAll()
		s.wantExecutorsAfter(5*time.Minute, 1)
		s.dag.Unpersist(cached.ID)
		s.wantExecutorsAfter(time.Second, 0)
	})
}

// A cancelled task that ignores its context keeps its slot, so its executor is of no use to the next job.
func TestAllocationReplacesAnExecutorThatAKilledTaskStillHolds(t *testing.T) {
	runAllocation(t, func(_ *testing.T, s *script) {
		first := s.submit(s.dataset(1))
		s.wantExecutorsAfter(10*time.Second, 1)
		first.cancel()
		second := s.submit(s.dataset(1))
		s.wantExecutorsAfter(10*time.Second, 2)
		s.succeed(s.runningTasks()[1])
		s.wantResult(second, nil)
	})
}
