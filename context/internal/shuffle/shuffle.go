// Package shuffle moves encoded records from map tasks to reduce tasks.
//
// A map task sorts its records by the hash of their key, on disk if they pass its
// share of memory, and publishes them as one object with a part for each reduce
// task. A reduce task merges its parts as streams, and so meets the records of
// each key together, in the order of the map tasks, in constant memory.
package shuffle

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sparklog/sparklog/context/internal/block"
)

// Env is what a task's shuffles use.
type Env struct {
	Ctx    context.Context
	Store  block.Store
	Dir    string // for spills
	Memory Memory
	Remote bool // whether what is read from Store counts as fetched from another machine
	counters
}

// Memory accounts for one task's buffers.
type Memory struct {
	Limit    int64
	Executor *atomic.Int64 // what all of the executor's tasks hold
	held     int64
}

// Hold notes that the task's buffers have grown by n bytes, or shrunk.
func (e *Env) Hold(n int64) {
	e.Memory.held += n
	e.Memory.Executor.Add(n)
	if e.Memory.held > e.peakMemory.Load() {
		e.peakMemory.Store(e.Memory.held)
	}
}

// Release ends the task's accounting.
func (e *Env) Release() { e.Hold(-e.Memory.held) }

// Group returns the name of a shuffle's objects in the store.
func Group(shuffleID int) string { return fmt.Sprint("shuffle_", shuffleID) }

// MapStatus describes the output of one map task. It never changes.
type MapStatus struct {
	TaskID int64
	Parts  []PartStatus // those that hold records, by rising Reduce
}

// PartStatus describes what a map task wrote for one reduce task.
type PartStatus struct {
	Reduce         int
	Offset, Length int64
	Checksum       uint32
}

// FetchError says that a map task's output is lost or damaged, so that the task must run again.
type FetchError struct {
	ShuffleID, MapIndex, Reduce int
	TaskID                      int64 // of the map task, or -1 if none has finished
	Cause                       error
}

func (e *FetchError) Error() string {
	return fmt.Sprintf("fetching shuffle %d, map %d, part %d: %v", e.ShuffleID, e.MapIndex, e.Reduce, e.Cause)
}

func (e *FetchError) Unwrap() error { return e.Cause }
