package status

import (
	"math"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/redact"
)

// AppStatusListener applies events to an [AppStatusStore].
type AppStatusListener struct {
	store    *AppStatusStore
	app      *App
	redactor *conf.Redactor
	editor   *events.TextEditor

	cpusPerTask  int
	texts        keptTexts
	listings     map[int]*listing // by the id of the stage
	runningTasks map[int64]TaskRef
	streams      map[string]*Stream     // by the id of the run
	onHost       map[string][]*Executor // some may have gone
	cached       map[string]*holdings   // by the id of the executor
	sql          sqlState

	indexes, environment counted
}

// NewListener returns the listener of store, which must have no other.
func NewListener(store *AppStatusStore) *AppStatusListener {
	l := &AppStatusListener{
		store:        store,
		app:          &store.app,
		cpusPerTask:  1,
		texts:        keptTexts{all: map[string]string{}},
		listings:     map[int]*listing{},
		runningTasks: map[int64]TaskRef{},
		streams:      map[string]*Stream{},
		onHost:       map[string][]*Executor{},
		cached:       map[string]*holdings{},
		sql:          newSQLState(&store.app),
	}
	l.app.size += sizeOf[events.TextEditor]() // its caches
	return l.RedactWith(redact.Default())
}

// RedactWith replaces, unless nil, the default [conf.Redactor]. Every event is redacted before it is
// applied, so nothing that reads the store can show a secret. Call it before the first event.
func (l *AppStatusListener) RedactWith(redactor *conf.Redactor) *AppStatusListener {
	if redactor != nil {
		l.redactor, l.editor = redactor, redact.NewEditor(redactor)
		l.editor.SkipPlans = true    // see openExecution.shownText
		l.editor.SkipInternal = true // see ownAccumulators
	}
	return l
}

// BorrowsEvents tells a replay that the listener copies whatever it keeps.
func (l *AppStatusListener) BorrowsEvents() events.Listener { return l }

// OnCompacted is how a replay says that Spark has compacted the log.
func (l *AppStatusListener) OnCompacted() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.store.changes.Add(1)
	l.app.Compacted = true
}

// OnEvent applies one event.
func (l *AppStatusListener) OnEvent(event events.Event) {
	event = l.editor.Edit(event)
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.store.changes.Add(1)
	l.apply(event)
	if _, shrinks := event.(*events.TaskEnd); !shrinks {
		l.recountIndexes()
	}
	l.store.publishFootprint()
}

func (l *AppStatusListener) apply(event events.Event) {
	switch e := event.(type) {
	case *events.TaskStart:
		l.taskStart(e)
	case *events.TaskEnd:
		l.taskEnd(e)
	case *events.JobStart:
		l.jobStart(e)
	case *events.JobEnd:
		l.jobEnd(e)
	case *events.StageSubmitted:
		l.stageSubmitted(e)
	case *events.StageCompleted:
		l.stageCompleted(e)

	case *events.LogStart:
		l.app.SparkVersion = l.keep(e.SparkVersion)
	case *events.ApplicationStart:
		l.applicationStart(e)
	case *events.ApplicationEnd:
		l.app.EndTime, l.app.ExitCode, l.app.Failure = l.seen(e.Time), e.ExitCode, l.keep(e.Failure)
	case *events.EnvironmentUpdate:
		l.environmentUpdate(e)
	case *events.ResourceProfileAdded:
		l.resourceProfileAdded(e)
	case *events.StartupStep:
		l.startupStep(*e)
	case *events.Gap:
		l.gap(*e)

	case *events.ExecutorAdded:
		l.executorAdded(e)
	case *events.ExecutorRemoved:
		l.executorRemoved(e)
	case *events.MiscellaneousProcessAdded:
		l.processAdded(e)
	case *events.ExecutorMetricsUpdate:
		l.heartbeat(e)
	case *events.StageExecutorMetrics:
		l.stagePeak(l.app.Executor(e.ExecutorID), e.ExecutorID, e.StageID, e.StageAttemptID, &e.Metrics)
	case *events.BlockManagerAdded:
		l.blockManagerAdded(e)
	case *events.BlockUpdated:
		l.blockUpdated(&e.Block)
	case *events.UnpersistRDD:
		l.unpersist(e.RDDID)

	case *events.SQLExecutionStart:
		l.executionStart(e)
	case *events.SQLAdaptiveExecutionUpdate:
		l.planUpdate(e)
	case *events.SQLAdaptiveSQLMetricUpdates:
		l.metricsAdded(e)
	case *events.DriverAccumUpdates:
		l.driverUpdates(e)
	case *events.SQLExecutionEnd:
		l.executionEnd(e)

	case *events.QueryStarted:
		l.streamStarted(e)
	case *events.QueryProgress:
		l.streamProgress(&e.Progress)
	case *events.QueryIdle:
		l.seen(parseTime(e.Timestamp))
	case *events.QueryTerminated:
		l.streamTerminated(e)

	default:
		l.exclusion(event)
	}
}

// seen notes a time from an event, and returns it if it is valid.
func (l *AppStatusListener) seen(time int64) int64 {
	time = validTime(time)
	l.app.LastEventTime = max(l.app.LastEventTime, time)
	return time
}

// maxTime is the start of the year 9999, so that a time has a four-digit year in every zone.
const maxTime = 253_370_764_800_000

// validTime returns 0 for the -1 that means none, and for any other time that no clock gave.
func validTime(time int64) int64 {
	if time < 0 || time > maxTime {
		return 0
	}
	return time
}

// validCount limits a number of tasks, partitions or cores to what Spark can have.
func validCount(n int) int { return max(0, min(n, math.MaxInt32)) }
