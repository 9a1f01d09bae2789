package status

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/events"
)

// App is everything that an application attempt's events say.
type App struct {
	Info
	Environment      events.EnvironmentUpdate
	ResourceProfiles []events.ResourceProfileAdded // by id
	StartupSteps     []events.StartupStep          // of a Go application
	Gaps             []events.Gap                  // where the bus dropped events

	Jobs       []*Job       // by id
	Stages     []*Stage     // by id, then attempt
	Executors  []*Executor  // by id, as text
	Processes  []*Process   // by id
	RDDs       []*RDD       // those marked for caching and not unpersisted, by id
	Executions []*Execution // SQL queries, by id
	Streams    []*Stream    // runs of streaming queries, in order of start

	tasks taskTable
}

// Info identifies an application attempt.
type Info struct {
	ID, AttemptID, Name, User string
	SparkVersion              string
	StartTime, EndTime        int64
	LastEventTime             int64 // the latest time that any event gave
	ExitCode                  events.Opt[int]
}

// Job returns the job with an id, or nil.
func (a *App) Job(id int) *Job { return find(a.Jobs, id) }

// Stage returns an attempt at a stage, or nil.
func (a *App) Stage(id, attempt int) *Stage { return find(a.Stages, stageKey(id, attempt)) }

// StageAttempts returns every attempt at a stage, oldest first.
func (a *App) StageAttempts(id int) []*Stage {
	first, _ := search(a.Stages, stageKey(id, 0))
	end, _ := search(a.Stages, stageKey(id+1, 0))
	return a.Stages[first:max(first, end)]
}

// Executor returns the executor with an id, or nil.
func (a *App) Executor(id string) *Executor { return find(a.Executors, id) }

// RDD returns the cached dataset with an id, or nil.
func (a *App) RDD(id int) *RDD { return find(a.RDDs, id) }

// Execution returns the SQL query with an id, or nil.
func (a *App) Execution(id int64) *Execution { return find(a.Executions, id) }

// Entities are kept in sorted slices: ids mostly arrive in order, and readers want them so.
type keyed[K cmp.Ordered] interface{ key() K }

func search[K cmp.Ordered, E keyed[K]](sorted []E, key K) (int, bool) {
	// Events are nearly always about the last few.
	for i := len(sorted) - 1; i >= max(0, len(sorted)-3); i-- {
		switch recent := sorted[i].key(); {
		case recent == key:
			return i, true
		case recent < key:
			return i + 1, false
		}
	}
	return slices.BinarySearchFunc(sorted, key, func(e E, key K) int { return cmp.Compare(e.key(), key) })
}

func find[K cmp.Ordered, E keyed[K]](sorted []E, key K) (entity E) {
	if i, ok := search(sorted, key); ok {
		return sorted[i]
	}
	return entity
}

// put adds entity, in place of any other with its key.
func put[K cmp.Ordered, E keyed[K]](sorted *[]E, entity E) {
	if i, ok := search(*sorted, entity.key()); ok {
		(*sorted)[i] = entity
	} else {
		*sorted = slices.Insert(*sorted, i, entity)
	}
}

func remove[K cmp.Ordered, E keyed[K]](sorted *[]E, key K) {
	if i, ok := search(*sorted, key); ok {
		*sorted = slices.Delete(*sorted, i, i+1)
	}
}

// addTo puts value in a sorted set.
func addTo[T cmp.Ordered](set *[]T, value T) {
	if i, ok := slices.BinarySearch(*set, value); !ok {
		*set = slices.Insert(*set, i, value)
	}
}

func takeFrom[T cmp.Ordered](set *[]T, value T) {
	if i, ok := slices.BinarySearch(*set, value); ok {
		*set = slices.Delete(*set, i, i+1)
	}
}
