// Package executor runs tasks and measures them, in the driver's process or in another.
package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/binenc"
)

// Config is what an executor is made of.
type Config struct {
	ID     string
	Slots  int // how many tasks run at once
	Memory Memory
	Dir    string // for spills and cached blocks; its owner removes it
	Store  block.Store
	Conf   *conf.SparkConf   // for storage settings
	Env    map[string]string // what tasks see on top of the process's environment

	// Graphs is set in a process other than the driver's. Tasks then get their
	// work from it, and encode their values.
	Graphs Graphs
	// MaxDirectResult is the size above which an encoded value goes through Store.
	MaxDirectResult int64
}

// Graphs rebuilds the graphs of named jobs.
type Graphs interface {
	Work(ctx context.Context, code Code) (Work, error)
	Forget(recipe int)
}

// Memory divides an executor's memory.
type Memory struct {
	Storage   int64 // for cached blocks
	Execution int64 // for the shuffles of all running tasks
}

// DivideMemory shares out total bytes as spark.memory.* says.
func DivideMemory(c *conf.SparkConf, total int64) (Memory, error) {
	r := c.Reader()
	unified := float64(total) * conf.MemoryFraction.Read(r)
	storage := unified * conf.MemoryStorageFraction.Read(r)
	return Memory{int64(storage), int64(unified - storage)}, r.Err()
}

// Executor runs tasks. It is safe for concurrent use.
type Executor struct {
	Config
	Blocks *block.Manager

	execution atomic.Int64

	mu      sync.Mutex
	running map[int64]*Task
}

// New returns an idle Executor.
func New(config Config) *Executor {
	return &Executor{Config: config, Blocks: block.NewManager(config.Dir, config.Memory.Storage), running: map[int64]*Task{}}
}

// Launch starts a task and does not wait. done gets the result, on the task's goroutine.
func (e *Executor) Launch(d *Description, done func(*Result)) {
	ctx, cancel := context.WithCancelCause(context.Background())
	t := &Task{Description: d, Executor: e, launched: time.Now(), cancel: cancel, Env: shuffle.Env{
		Ctx: ctx, Store: e.Store, Dir: e.Dir, Remote: e.Graphs != nil,
		Memory: shuffle.Memory{Limit: e.Memory.Execution / int64(e.Slots), Executor: &e.execution},
	}}
	e.mu.Lock()
	e.running[d.TaskID] = t
	e.mu.Unlock()
	go e.run(t, done)
}

// Kill ends a task's context. The task reports TaskKilled when its function returns.
func (e *Executor) Kill(taskID int64, reason string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if t, ok := e.running[taskID]; ok {
		t.cancel(errors.New(reason))
	}
}

// Free drops cached blocks and rebuilt graphs.
func (e *Executor) Free(g Garbage) {
	e.Blocks.Remove(func(rdd int) bool { return slices.Contains(g.RDDs, rdd) })
	for _, id := range g.Recipes {
		if e.Graphs != nil {
			e.Graphs.Forget(id)
		}
	}
}

// Heartbeat returns the executor's present figures.
func (e *Executor) Heartbeat() Heartbeat {
	beat, metrics := Heartbeat{ExecutorID: e.ID}, e.metrics()
	if e.ID == events.DriverID { // as in Spark, the driver's figures count for every stage
		beat.Stages = []events.StageMetrics{{StageID: -1, StageAttemptID: -1, Metrics: metrics}}
	}
	seen := map[[2]int]bool{}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range e.running {
		progress := Progress{t.TaskID, events.TaskMetrics{RunTime: time.Since(t.launched).Milliseconds()}}
		t.Report(&progress.Metrics)
		beat.Tasks = append(beat.Tasks, progress)
		if key := [2]int{t.Stage.ID, t.Stage.Attempt}; !seen[key] && e.ID != events.DriverID {
			seen[key] = true
			beat.Stages = append(beat.Stages, events.StageMetrics{StageID: key[0], StageAttemptID: key[1], Metrics: metrics})
		}
	}
	return beat
}

// Stop kills every task and drops the cache. It does not wait: Go cannot end a function that ignores its context.
func (e *Executor) Stop(reason string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, t := range e.running {
		t.cancel(errors.New(reason))
	}
	e.Blocks.Remove(func(int) bool { return true })
}

var errGoexit = errors.New("the task called runtime.Goexit")

func (e *Executor) run(t *Task, done func(*Result)) {
	result := &Result{TaskID: t.TaskID}
	thread := lockThread()
	err := errGoexit
	defer func() {
		unlockThread(thread)
		if v := recover(); v != nil {
			err = panicError(v)
		}
		t.Release()
		t.Report(&result.Metrics)
		result.Blocks = t.blocks
		result.setOutcome(t.Ctx, err, t.takeUpdates())
		t.cancel(nil)
		e.mu.Lock()
		delete(e.running, t.TaskID)
		e.mu.Unlock()
		done(result)
	}()
	err = e.runWork(t, result)
}

func (e *Executor) runWork(t *Task, result *Result) (err error) {
	work, m := t.Stage.Work, &result.Metrics
	if e.Graphs != nil {
		stopwatch := startStopwatch()
		work, err = e.Graphs.Work(t.Ctx, t.Stage.Code)
		m.DeserializeTime, m.DeserializeCPUTime, _ = stopwatch.read()
		if err != nil {
			return err
		}
	}
	func() {
		stopwatch := startStopwatch()
		defer func() {
			// Reading the heap's figures would double the cost of an empty task.
			if m.RunTime, m.CPUTime, m.GCTime = stopwatch.read(); m.RunTime > 0 {
				result.ExecutorMetrics = e.metrics()
			}
		}()
		result.Value, err = work(t)
	}()
	if err != nil || e.Graphs == nil {
		return err
	}
	return e.encode(t, result)
}

func (e *Executor) encode(t *Task, result *Result) error {
	began := time.Now()
	encoded, err := binenc.Marshal(result.Value)
	result.Value = nil
	result.Metrics.ResultSize, result.Metrics.ResultSerializationTime = int64(len(encoded)), time.Since(began).Milliseconds()
	if err != nil || int64(len(encoded)) <= e.MaxDirectResult {
		result.Encoded = encoded
		return err
	}
	part, err := block.Put(t.Ctx, e.Store, e.Dir, block.Object{Group: fmt.Sprint("result_", t.TaskID)}, bytes.NewReader(encoded))
	result.Stored = &part
	return err
}
