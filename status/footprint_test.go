package status_test

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/status"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only empties sync.Pools into their victim caches
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// distinct returns a new text of about size bytes that shares no line with another.
func distinct(id, size int) string {
	var text strings.Builder
	for line := 0; text.Len() < size; line++ {
		fmt.Fprintf(&text, "line %d of text %d\n", line, id)
	}
	return strings.Clone(text.String())
}

func changed[E events.Event](all []events.Event, change func(E)) []events.Event {
	for _, event := range all {
		if e, ok := event.(E); ok {
			change(e)
		}
	}
	return all
}

func failingJob(id, tasks int, text func(task int) string) []events.Event {
	all := changed(logtest.Job(id, tasks, 1), func(e *events.TaskEnd) {
		e.Task.Failed = true
		e.Reason = events.TaskEndReason{Reason: events.ExceptionFailure, FullStackTrace: events.Some(text(e.Task.Index))}
	})
	changed(all, func(e *events.StageCompleted) { e.Stage.FailureReason = events.Some(text(-1)) })
	return changed(all, func(e *events.JobEnd) {
		e.Result.Result, e.Result.Exception.Message = events.JobFailed, events.Some(text(-2))
	})
}

func query(id, tasks int) []events.Event {
	start := &events.SQLExecutionStart{ExecutionID: int64(id), Details: distinct(id, 500), PlanText: events.TextOf(distinct(id, 3000))}
	var updates []events.Accumulable
	for i := range 20 {
		metric := events.PlanMetric{Name: "time " + strconv.Itoa(i), AccumulatorID: int64(id*20 + i), Type: "timing"}
		node := events.PlanNode{Name: "Scan", SimpleString: distinct(id*20+i, 200), Metrics: []events.PlanMetric{metric}}
		node.Metadata = events.Properties{{Key: "Location", Value: distinct(id*20+i, 300)}}
		start.Plan.Children = append(start.Plan.Children, node)
		updates = append(updates, events.Accumulable{ID: metric.AccumulatorID, Update: events.AccumNumber(5), Metadata: "sql"})
	}
	all := append([]events.Event{start}, logtest.Job(id, tasks, 1)...)
	changed(all, func(e *events.TaskEnd) { e.Task.Accumulables = updates })
	return changed(all, func(e *events.JobStart) {
		e.Properties = events.Properties{{Key: "spark.sql.execution.id", Value: strconv.Itoa(id)}}
	})
}

var inMemory = events.StorageLevel{UseMemory: true, Replication: 1}

func cache(rdd, partitions int, executor func(partition int) int) []events.Event {
	all := []events.Event{&events.StageSubmitted{Stage: events.StageInfo{RDDs: []events.RDDInfo{{ID: rdd, StorageLevel: inMemory}}}}}
	for i := range partitions {
		all = append(all, &events.BlockUpdated{Block: events.BlockInfo{
			BlockManager: events.BlockManagerID{ExecutorID: strconv.Itoa(executor(i))},
			BlockID:      fmt.Sprintf("rdd_%d_%d", rdd, i), StorageLevel: inMemory, MemorySize: 100,
		}})
	}
	return all
}

func one(e events.Event) []events.Event { return []events.Event{e} }

func TestFootprintIsTheMeasuredHeap(t *testing.T) {
	for name, shape := range map[string]struct {
		rounds int
		round  func(i int) []events.Event
	}{
		"tasks":         {100, func(i int) []events.Event { return logtest.Job(i, 1000, 1_800_000_000_000) }},
		"jobs":          {3000, func(i int) []events.Event { return logtest.Job(i, 1, 1) }},
		"jobs reversed": {3000, func(i int) []events.Event { return logtest.Job(3000-i, 1, 1) }},
		"open jobs":     {3000, func(i int) []events.Event { return logtest.Job(i, 1, 1)[:3] }},
		"running tasks": {70_000, func(i int) []events.Event {
			return append(logtest.Job(0, 0, 1)[:max(0, 2-2*i)], &events.TaskStart{Task: events.TaskInfo{TaskID: int64(i)}})
		}},
		"failures": {200, func(i int) []events.Event {
			return failingJob(i, 2, func(task int) string { return distinct(10*i+task, 5000) })
		}},
		"call sites": {500, func(i int) []events.Event {
			rdds := []events.RDDInfo{{CallSite: distinct(i, 1000), Scope: distinct(i, 2000)}}
			return one(&events.StageSubmitted{Stage: events.StageInfo{StageID: i, Details: distinct(i, 5000), RDDs: rdds}})
		}},
		"a stage listed again and again": {3000, func(i int) []events.Event {
			stage := events.StageInfo{RDDs: make([]events.RDDInfo, 50)}
			return []events.Event{&events.JobStart{JobID: i, Stages: []events.StageInfo{stage}}, &events.JobEnd{JobID: i}}
		}},
		"accumulators": {20, func(i int) []events.Event {
			return changed(logtest.Job(i, 100, 1), func(e *events.TaskEnd) {
				for id := range int64(20) {
					value := events.AccumNumber(e.Task.TaskID<<20 + id)
					e.Task.Accumulables = append(e.Task.Accumulables, events.Accumulable{ID: id, Update: value, Value: value})
				}
			})
		}},
		"queries": {300, func(i int) []events.Event {
			return append(query(i, 2), &events.SQLExecutionEnd{ExecutionID: int64(i), ErrorMessage: events.Some(distinct(-i, 4000))})
		}},
		"open queries": {100, func(i int) []events.Event { return query(i, 200) }},
		"executors": {3000, func(i int) []events.Event {
			id, logs := strconv.Itoa(i), events.Properties{{Key: "stdout", Value: distinct(i, 100)}}
			return []events.Event{
				&events.ExecutorAdded{ExecutorID: id, Info: events.ExecutorInfo{Host: "host" + id, LogURLs: logs}},
				&events.ExecutorRemoved{ExecutorID: id, Reason: distinct(i, 500)},
			}
		}},
		"blocks": {20, func(i int) []events.Event { return cache(i, 1000, func(p int) int { return p % 50 }) }},
		"blocks that come and go": {100, func(i int) []events.Event {
			return append(cache(i, 1000, func(p int) int { return p % 50 }), &events.UnpersistRDD{RDDID: i - 10})
		}},
		"batches": {10_000, func(int) []events.Event {
			phases := events.Map[int64]{{Key: "addBatch"}, {Key: "walCommit"}, {Key: "queryPlanning"}}
			return one(&events.QueryProgress{Progress: events.BatchProgress{Durations: phases}})
		}},
		"failed streams": {500, func(i int) []events.Event {
			return one(&events.QueryTerminated{RunID: strconv.Itoa(i), Exception: events.Some(distinct(i, 5000))})
		}},
		"environment": {3, func(int) []events.Event {
			e := &events.EnvironmentUpdate{ClasspathEntries: make(events.Properties, 2000)}
			for i := range e.ClasspathEntries {
				e.ClasspathEntries[i].Key = distinct(i, 1000)
			}
			return one(e)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			checkFootprint(t, func(listener *status.AppStatusListener) {
				for i := range shape.rounds {
					for _, e := range shape.round(i) {
						listener.OnEvent(e)
					}
				}
			})
		})
	}
	t.Run("real logs", func(t *testing.T) {
		checkFootprint(t, func(listener *status.AppStatusListener) {
			for _, e := range decoded(t, logtest.Testdata("logs", "eventlog_v2_local-1798896146689")) {
				listener.OnEvent(e)
			}
		})
	})
}

func checkFootprint(t *testing.T, post func(*status.AppStatusListener)) {
	check := func(what string, store *status.AppStatusStore, before int64) {
		counted, heap := store.Footprint(), liveHeap()-before
		t.Logf("%s: counted %d KiB, measured %d KiB", what, counted>>10, heap>>10)
		if ratio := float64(counted) / float64(heap); heap > 100<<10 && (ratio < 0.75 || ratio > 1.4) {
			t.Errorf("%s: the footprint is %.2f times the heap", what, ratio)
		}
		runtime.KeepAlive(store)
	}
	post(status.NewListener(status.NewStore())) // for whatever is set up once
	before, store := liveHeap(), status.NewStore()
	listener := status.NewListener(store)
	post(listener)
	check("live", store, before)

	var saved bytes.Buffer
	if err := store.WriteSnapshot(&saved); err != nil {
		t.Fatal(err)
	}
	before = liveHeap()
	loaded, err := status.ReadSnapshot(bytes.NewReader(saved.Bytes()), int64(saved.Len()))
	if err != nil {
		t.Fatal(err)
	}
	check("loaded", loaded, before)
	runtime.KeepAlive(listener)
	runtime.KeepAlive(&saved)
}
