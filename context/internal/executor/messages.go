package executor

import (
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
)

// These types pass between the driver and executors, encoded by package binenc. Fields tagged serial:"-" are used only within one process.

// Work computes one partition. A map task's value is its *[shuffle.MapStatus].
type Work func(*Task) (any, error)

// Description is one attempt at a task.
type Description struct {
	TaskID    int64
	Partition int
	Attempt   int
	Stage     *Stage
}

// Stage is what the tasks of one stage attempt share. It never changes, so a
// backend may send it to each executor once, under its ID and Attempt.
type Stage struct {
	ID, Attempt int
	Code        Code
	Work        Work `serial:"-"`
	Properties  events.Properties
	Cached      []int                        // the RDDs whose partitions are to be kept
	Shuffles    map[int][]*shuffle.MapStatus // those that the stage reads
	Files       map[string]block.Part        // added files, by name
}

// Code tells another process how to arrive at a stage's [Work].
type Code struct {
	Recipe   *Recipe // nil if the stage is no part of a named job, and so cannot run in another process
	Object   int     // the dataset, shuffle or function, counted in the order that the job made them
	Action   string
	Argument string
}

// Recipe is all that another process needs to build a named job's graph again.
type Recipe struct {
	ID        int
	Job       string
	Arguments []byte
	Decisions []Decision
}

// Decision is a value that the driver chose while it built a graph, such as an id or a list of files.
type Decision struct {
	About string
	Value []byte
}

// Result is how a task ended.
type Result struct {
	TaskID          int64
	Reason          events.TaskEndReason
	Err             error       `serial:"-"`
	Value           any         `serial:"-"`
	Encoded         Encoded     // the value, from another process
	Stored          *block.Part // where Encoded is, if it is too large to send
	Metrics         events.TaskMetrics
	ExecutorMetrics events.ExecutorMetrics
	Accumulators    []Update
	Blocks          []block.Status // the partitions that the task cached
}

// Encoded is a task's value as package binenc wrote it.
type Encoded []byte

// Update is what a task added to an accumulator, which is of integers or of floats.
type Update struct {
	ID    int64
	Int   int64
	Float float64
}

// Heartbeat says that an executor is alive, and gives its figures and those of its running tasks.
type Heartbeat struct {
	ExecutorID string
	Stages     []events.StageMetrics
	Tasks      []Progress
}

// Progress is what a running task has done so far.
type Progress struct {
	TaskID  int64
	Metrics events.TaskMetrics
}

// Garbage lists what executors need keep no longer.
type Garbage struct{ RDDs, Recipes []int }
