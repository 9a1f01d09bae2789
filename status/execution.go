package status

import (
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/redact"
	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// ExecutionStatus is a query's state, as Spark's API spells it.
type ExecutionStatus string

// The states of a query.
const (
	ExecutionRunning   ExecutionStatus = "RUNNING"
	ExecutionCompleted ExecutionStatus = "COMPLETED"
	ExecutionFailed    ExecutionStatus = "FAILED"
)

// Execution is one run of a SQL query.
type Execution struct {
	ID, RootID                     int64
	Description, Details           string
	ModifiedConfigs                events.Properties
	SubmissionTime, CompletionTime int64
	Error                          events.Opt[Trace] // zero for success; absent from older logs
	JobIDs                         []int
	Plan                           Plan

	packedText []byte
	values     MetricValues
	open       *openExecution `snapshot:"-"`
	counted    counted        `snapshot:"-"`
}

// openExecution is what a query needs until it ends. Its memory passes to a later query.
type openExecution struct {
	redactor *conf.Redactor

	plan   Plan
	text   []byte       // the plan's description, as a JSON string
	known  knownMetrics // of every plan so far
	stages []*stageValues
	driver []events.AccumUpdate

	planTexts int64 // bytes
	counted   counted
}

// maxSpare is how many ended queries' working memory is kept for later ones.
const maxSpare = 8

func (a *App) recountExecution(e *Execution) {
	size := sizeOf[Execution]()
	if open := e.open; open == nil {
		size += e.Plan.size() + sliceSize(e.packedText) + sliceSize(e.values)
	} else {
		known := mapSize(open.known.pages) + int64(len(open.known.pages))*sizeOf[metricPage]()
		lists := sliceSize(open.text) + sliceSize(open.stages) + sliceSize(open.driver)
		a.recount(&open.counted, sizeOf[openExecution]()+open.plan.size()+open.planTexts+known+lists)
	}
	a.recount(&e.counted, size)
}

// shownText returns the plan's text, redacted. That is done only now because most texts are replaced unread.
func (o *openExecution) shownText() []byte { return redact.Line(o.text, o.redactor) }

func (e *Execution) key() int64 { return e.ID }

// ExecutionStatus returns a query's state.
func (a *App) ExecutionStatus(e *Execution) ExecutionStatus {
	jobFailed := func(id int) bool { return a.Job(id).Status == JobFailed }
	switch {
	case e.Error.Value != 0:
		return ExecutionFailed
	case e.Error.Valid:
		return ExecutionCompleted
	case e.CompletionTime == 0:
		return ExecutionRunning
	case slices.ContainsFunc(e.JobIDs, jobFailed):
		return ExecutionFailed
	}
	return ExecutionCompleted
}

// PlanText returns the description of the query's latest plan.
func (e *Execution) PlanText() string {
	quoted := e.appendQuotedText(nil)
	var text events.Text
	if text.UnmarshalJSON(quoted) != nil {
		return string(quoted) // an escape is damaged, but the rest is worth reading
	}
	return text.String()
}

// AppendPlanJSON appends PlanText as a JSON string, which is how it is kept.
func (e *Execution) AppendPlanJSON(b []byte) []byte {
	if with := e.appendQuotedText(b); jsonstr.Valid(with[len(b):]) {
		return with
	}
	return events.TextOf(e.PlanText()).AppendJSON(b)
}

func (e *Execution) appendQuotedText(b []byte) []byte {
	if e.open != nil {
		return append(b, e.open.shownText()...)
	}
	size, _ := s2.DecodedLen(e.packedText) // we packed it
	b = slices.Grow(b, size)
	text, _ := s2.Decode(b[len(b):len(b)+size], e.packedText)
	return b[:len(b)+len(text)]
}

// MetricValues returns what the query's metrics came to, or have so far.
func (e *Execution) MetricValues() MetricValues {
	if e.open != nil {
		return new(aggregator).aggregate(e.open)
	}
	return e.values
}

// sqlState is the listener's part that follows queries.
type sqlState struct {
	app        *App
	stages     map[int]*stageValues
	tracked    map[stageOfQuery]bool
	earlyJobs  map[int64][]int // of queries whose start has not come
	spare      []*openExecution
	builder    planBuilder
	aggregator aggregator
	packed     []byte
	scratch    counted // the last two
}

func newSQLState(app *App) sqlState {
	return sqlState{
		app:       app,
		tracked:   map[stageOfQuery]bool{},
		stages:    map[int]*stageValues{},
		earlyJobs: map[int64][]int{},
		builder:   planBuilder{shared: map[string][]sharedNode{}},
	}
}

func (l *AppStatusListener) openExecution(id int64) *Execution {
	if execution := l.app.Execution(id); execution != nil && execution.open != nil {
		return execution
	}
	return nil
}

func (l *AppStatusListener) executionStart(e *events.SQLExecutionStart) {
	execution := &Execution{
		ID:              e.ExecutionID,
		RootID:          e.RootExecutionID.Or(e.ExecutionID),
		Description:     l.keep(e.Description),
		Details:         l.keep(e.Details),
		ModifiedConfigs: l.keepProperties(e.ModifiedConfigs),
		SubmissionTime:  l.seen(e.Time),
		JobIDs:          l.sql.earlyJobs[e.ExecutionID],
	}
	delete(l.sql.earlyJobs, e.ExecutionID)
	if n := len(l.sql.spare); n > 0 {
		execution.open, l.sql.spare = l.sql.spare[n-1], l.sql.spare[:n-1]
	} else {
		execution.open = &openExecution{redactor: l.redactor}
	}
	put(l.app, &l.app.Executions, execution)
	l.sql.setPlan(execution, &e.Plan, e.PlanText)
}

func (l *AppStatusListener) planUpdate(e *events.SQLAdaptiveExecutionUpdate) {
	if execution := l.openExecution(e.ExecutionID); execution != nil {
		l.sql.setPlan(execution, &e.Plan, e.PlanText)
	} else if execution := l.app.Execution(e.ExecutionID); execution != nil {
		l.sql.builder.build(&execution.Plan, &e.Plan)
		execution.packedText = l.sql.pack(redact.Line(e.PlanText.AppendJSON(nil), l.redactor))
		l.keepTexts(&execution.Plan)
		l.app.recountExecution(execution)
	}
}

func (s *sqlState) setPlan(execution *Execution, root *events.PlanNode, text events.Text) {
	open := execution.open
	s.builder.build(&open.plan, root)
	execution.Plan, open.text = open.plan, text.AppendJSON(open.text[:0])
	open.known.learn(open.plan.Metrics)
	open.planTexts = open.plan.textsSize()
	s.app.recountExecution(execution)
}

func (s *sqlState) pack(text []byte) []byte {
	s.packed = s2.EncodeSnappy(s.packed[:cap(s.packed)], text)
	return slices.Clone(s.packed)
}

func (l *AppStatusListener) metricsAdded(e *events.SQLAdaptiveSQLMetricUpdates) {
	if execution := l.openExecution(e.ExecutionID); execution != nil {
		execution.open.known.learn(e.Metrics)
		l.app.recountExecution(execution)
	}
}

func (l *AppStatusListener) driverUpdates(e *events.DriverAccumUpdates) {
	if execution := l.openExecution(e.ExecutionID); execution != nil {
		execution.open.driver = append(execution.open.driver, e.Updates...)
		l.app.recountExecution(execution)
	}
}

func (l *AppStatusListener) joinExecution(job *Job, stages []events.StageInfo) {
	id := job.ExecutionID.Value
	execution := l.app.Execution(id)
	if execution == nil {
		early := l.sql.earlyJobs[id]
		push(l.app, &early, job.ID)
		l.sql.earlyJobs[id] = early
		return
	}
	addTo(l.app, &execution.JobIDs, job.ID)
	if open := execution.open; open != nil && open.known.count > 0 {
		for i := range stages {
			l.sql.track(open, stages[i].StageID, validCount(stages[i].NumTasks))
		}
		l.app.recountExecution(execution)
	}
}

func (l *AppStatusListener) executionEnd(e *events.SQLExecutionEnd) {
	execution := l.openExecution(e.ExecutionID)
	if execution == nil {
		return
	}
	open := execution.open
	execution.CompletionTime, execution.Error = max(l.seen(e.Time), 1), l.app.addOptTrace(e.ErrorMessage)
	l.sql.seal(execution)
	l.keepTexts(&execution.Plan)
	l.app.recountExecution(execution)
	l.app.recount(&l.sql.scratch, sliceSize(l.sql.packed)+l.sql.aggregator.size())

	l.sql.untrack(open)
	if len(l.sql.spare) == maxSpare {
		l.app.recount(&open.counted, 0)
		return
	}
	open.known.clear()
	open.driver = open.driver[:0]
	l.sql.spare = append(l.sql.spare, open)
}

// seal replaces a query's working state with its results.
func (s *sqlState) seal(e *Execution) {
	e.values, e.Plan, e.packedText = s.aggregator.aggregate(e.open), e.open.plan.clone(), s.pack(e.open.shownText())
	e.open = nil
}
