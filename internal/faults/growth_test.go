//go:build unix

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/status"
)

// A growingRun posts events to a store.
type growingRun struct {
	events.Listener
	tasks int64
}

func (r *growingRun) post(all ...events.Event) {
	for _, e := range all {
		r.OnEvent(e)
	}
}

func (r *growingRun) executors(n int) {
	for i := range n {
		info := events.ExecutorInfo{Host: fmt.Sprint("h", i), TotalCores: 1}
		r.post(&events.ExecutorAdded{Time: 1, ExecutorID: strconv.Itoa(i), Info: info})
	}
}

func (r *growingRun) removals(n int) {
	for i := range n {
		r.post(&events.ExecutorRemoved{Time: 9, ExecutorID: strconv.Itoa(i), Reason: "preempted"})
	}
}

func (r *growingRun) task(stage events.StageInfo, index, executor int, reason string) {
	r.tasks++
	info := events.TaskInfo{TaskID: r.tasks, Index: index, LaunchTime: 2, ExecutorID: strconv.Itoa(executor)}
	r.post(&events.TaskStart{StageID: stage.StageID, StageAttemptID: stage.AttemptID, Task: info})
	info.FinishTime, info.Failed = 10_000, reason != events.Success
	why := events.TaskEndReason{Reason: reason}
	r.post(&events.TaskEnd{StageID: stage.StageID, StageAttemptID: stage.AttemptID, Task: info, Reason: why})
}

func (r *growingRun) job(id int, properties events.Properties, stages ...events.StageInfo) {
	r.post(&events.JobStart{JobID: id, Time: 1, Stages: stages, Properties: properties})
}

func (r *growingRun) fail(job int) {
	r.post(&events.JobEnd{JobID: job, Time: 10_000, Result: events.JobResult{Result: events.JobFailed}})
}

func (r *growingRun) cache(rdd, partition, executor int) {
	level := events.StorageLevel{UseMemory: true, Replication: 1}
	if partition == 0 {
		r.post(&events.StageSubmitted{Stage: events.StageInfo{RDDs: []events.RDDInfo{{ID: rdd, StorageLevel: level}}}})
	}
	r.post(&events.BlockUpdated{Block: events.BlockInfo{
		BlockManager: events.BlockManagerID{ExecutorID: strconv.Itoa(executor)}, StorageLevel: level, MemorySize: 1,
		BlockID: fmt.Sprintf("rdd_%d_%d", rdd, partition),
	}})
}

func stageAt(id, attempt int) events.StageInfo {
	return events.StageInfo{StageID: id, AttemptID: attempt, SubmissionTime: events.Some(int64(1 + attempt)), ParentIDs: []int{id - 1}}
}

func inQuery(id int) events.Properties {
	return events.Properties{{Key: "spark.sql.execution.id", Value: strconv.Itoa(id)}}
}

func queryStart(id int) events.Event {
	plan := events.PlanNode{Metrics: []events.PlanMetric{{AccumulatorID: int64(id)}}}
	return &events.SQLExecutionStart{ExecutionID: int64(id), Plan: plan}
}

func times(n int, do func(i int)) {
	for i := range n {
		do(i)
	}
}

var growingShapes = map[string]func(r *growingRun, n int){
	"executors with blocks": func(r *growingRun, n int) {
		r.executors(n)
		times(2*n, func(i int) { r.cache(0, i, i%n) })
		r.removals(n)
	},
	"executors and datasets": func(r *growingRun, n int) {
		r.executors(n)
		times(n, func(i int) { r.cache(i, 0, i) })
		r.removals(n)
		times(n, func(i int) { r.post(&events.UnpersistRDD{RDDID: i}) })
	},
	"executors and stages": func(r *growingRun, n int) {
		r.executors(n)
		r.post(&events.StageSubmitted{Stage: stageAt(0, 0)})
		times(n, func(i int) {
			r.task(stageAt(0, 0), i, i, events.ExecutorLostFailure)
			r.post(logtest.Job(i+1, 1, 1)...)
		})
		r.removals(n)
	},
	"exclusions": func(r *growingRun, n int) {
		r.executors(n)
		times(n, func(i int) { r.post(&events.NodeExcluded{Host: fmt.Sprint("h", i)}) })
	},
	"jobs sharing a stage": func(r *growingRun, n int) {
		times(n, func(i int) { r.job(i, nil, stageAt(0, 0)) })
		r.post(&events.StageSubmitted{Stage: stageAt(0, 0)})
		times(n, func(i int) { r.task(stageAt(0, 0), i, 0, events.TaskResultLost) })
		times(n, r.fail)
	},
	"concurrent queries": func(r *growingRun, n int) {
		times(n, func(i int) {
			r.post(queryStart(i))
			r.job(i, inQuery(i), stageAt(i, 0))
		})
		times(n, func(i int) {
			r.fail(i)
			r.post(&events.SQLExecutionEnd{ExecutionID: int64(i)})
		})
	},
	"stages of one query": func(r *growingRun, n int) {
		r.post(queryStart(0))
		times(2*n, func(i int) { r.job(i, inQuery(0), stageAt(i%n, 0)) })
	},
	"ids in reverse": func(r *growingRun, n int) {
		times(n, func(i int) { r.post(append(logtest.Job(n-i, 1, 1), queryStart(n-i))...) })
	},
	"attempts": func(r *growingRun, n int) {
		times(n, func(i int) {
			r.job(i, nil, stageAt(0, 0), stageAt(1, 0))
			for id, reason := range []string{events.Success, events.FetchFailed} {
				r.post(&events.StageSubmitted{Stage: stageAt(id, i)})
				r.task(stageAt(id, i), 0, 0, reason)
				r.post(&events.StageCompleted{Stage: stageAt(id, i)})
			}
			r.fail(i)
		})
	},
	"streams": func(r *growingRun, n int) {
		times(n, func(i int) {
			id := strconv.Itoa(i)
			r.post(&events.QueryProgress{Progress: events.BatchProgress{RunID: id}})
			r.post(&events.QueryTerminated{RunID: id, Exception: events.Some(id)})
		})
	},
}

// BenchmarkGrowth opens, reports on and compares each shape at two sizes. The time for each item should be about the same at both.
func BenchmarkGrowth(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(growingShapes)) {
		for _, n := range []int{5_000, 50_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					opened := &apps.Opened{Attempt: &apps.Attempt{}, Store: status.NewStore()}
					growingShapes[name](&growingRun{Listener: status.NewListener(opened.Store)}, n)
					analyze.Report(opened)
					run := analyze.Run(opened)
					compare.Diff(run, run)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/item")
			})
		}
	}
}
