package status

import (
	"github.com/sparklog/sparklog/events"
)

// App is everything that an application attempt's events say.
type App struct {
	Info
	Environment      events.EnvironmentUpdate
	ResourceProfiles []events.ResourceProfileAdded // by id
	StartupSteps     []events.StartupStep          // of a Go application
	Failure          string                        // the error or panic that ended a Go application
	Gaps             []events.Gap                  // where the bus dropped events
	Compacted        bool                          // Spark has dropped the finished jobs, queries and executors of some of the log

	Jobs       []*Job       // by id
	Stages     []*Stage     // by id, then attempt
	Executors  []*Executor  // by id, as text
	Processes  []*Process   // by id
	RDDs       []*RDD       // those marked for caching and not unpersisted, by id
	Executions []*Execution // SQL queries, by id
	Streams    []*Stream    // runs of streaming queries, in order of start

	tasks  taskTable
	traces traceTable

	size      int64            `snapshot:"-"` // the footprint
	edits     map[any]editList `snapshot:"-"` // by the address of their list
	uncounted []*openStage     `snapshot:"-"` // stages with tasks that their jobs have yet to count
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
func (a *App) Job(id int) *Job { return find(a, &a.Jobs, id) }

// Stage returns an attempt at a stage, or nil.
func (a *App) Stage(id, attempt int) *Stage { return find(a, &a.Stages, stageKey(id, attempt)) }

// StageAttempts returns every attempt at a stage, oldest first.
func (a *App) StageAttempts(id int) []*Stage {
	first, _ := search(a.Stages, (*Stage).key, stageKey(id, 0))
	end, found := search(a.Stages, (*Stage).key, stageKey(id, -1)) // the highest key of that id
	if found {
		end++
	}
	return a.Stages[first:end]
}

// Executor returns the executor with an id, or nil.
func (a *App) Executor(id string) *Executor { return find(a, &a.Executors, id) }

// RDD returns the cached dataset with an id, or nil.
func (a *App) RDD(id int) *RDD { return find(a, &a.RDDs, id) }

// Execution returns the SQL query with an id, or nil.
func (a *App) Execution(id int64) *Execution { return find(a, &a.Executions, id) }
