package main

import (
	"math/big"
	"sync"
	"sync/atomic"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/events"
)

const (
	tasks          = 4
	numbersPerTask = 25_000
)

// countPrimes runs one job of one stage, and posts its events in Spark's order.
func countPrimes(b *bus.LiveListenerBus) int64 {
	stage := events.StageInfo{Name: "count primes", NumTasks: tasks, SubmissionTime: events.Some(now())}
	b.Post(&events.JobStart{Time: now(), Stages: []events.StageInfo{stage}, StageIDs: []int{stage.StageID}})
	b.Post(&events.StageSubmitted{Stage: stage})

	var total atomic.Int64
	var running sync.WaitGroup
	for index := range tasks {
		running.Go(func() { total.Add(runTask(b, index)) })
	}
	running.Wait()

	stage.CompletionTime = events.Some(now())
	b.Post(&events.StageCompleted{Stage: stage})
	b.Post(&events.JobEnd{Time: now()})
	return total.Load()
}

func runTask(b *bus.LiveListenerBus, index int) (primes int64) {
	task := events.TaskInfo{
		TaskID: int64(index), Index: index, PartitionID: index,
		LaunchTime: now(), ExecutorID: events.DriverID, Host: "localhost",
	}
	b.Post(&events.TaskStart{Task: task})

	for n := range numbersPerTask {
		if big.NewInt(int64(index*numbersPerTask + n)).ProbablyPrime(0) {
			primes++
		}
	}

	task.FinishTime = now()
	metrics := events.TaskMetrics{RunTime: task.FinishTime - task.LaunchTime, Input: events.InputMetrics{RecordsRead: numbersPerTask}}
	b.Post(&events.TaskEnd{TaskType: "ResultTask", Task: task, Metrics: events.Some(metrics)})
	return primes
}
