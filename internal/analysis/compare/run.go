package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/status"
)

// Run is one side of a comparison.
type Run struct {
	ID         string        `json:"id"`
	AttemptID  string        `json:"attemptId,omitempty"`
	Name       string        `json:"name"`
	StartTime  int64         `json:"startTime"`
	Summary    facts.Summary `json:"summary"`
	StartUp    int64         `json:"startUp"`
	DriverOnly int64         `json:"driverOnly"`
	Unknown    int64         `json:"unknown"` // see [facts.WallTime]

	settings map[string]string
	queries  []*query
	stages   []stage
}

// Work sums up a query or a stage, over each time that it ran.
type Work struct {
	Runs         int    `json:"runs"`
	Time         int64  `json:"time"` // of a stage, only while the application waited on it
	TaskTime     int64  `json:"taskTime"`
	Tasks        int    `json:"tasks"`
	InputBytes   int64  `json:"inputBytes"`
	InputRecords int64  `json:"inputRecords"`
	ShuffleBytes int64  `json:"shuffleBytes"` // read
	SpilledBytes int64  `json:"spilledBytes"`
	Link         string `json:"link,omitempty"` // to the longest run, from the root of its application's pages

	longest int64
}

func (w *Work) add(other Work) {
	if w.Runs == 0 || other.Time > w.longest {
		w.Link, w.longest = other.Link, other.Time
	}
	w.Runs += other.Runs
	w.Time += other.Time
	w.addTasks(other)
}

func (w *Work) addTasks(other Work) {
	w.TaskTime += other.TaskTime
	w.Tasks += other.Tasks
	w.InputBytes += other.InputBytes
	w.InputRecords += other.InputRecords
	w.ShuffleBytes += other.ShuffleBytes
	w.SpilledBytes += other.SpilledBytes
}

type query struct {
	Work
	label    string
	kind     string // the same for each turn of a query that runs in a loop
	plan     fingerprint
	settings events.Properties // those set at run time
}

type stage struct {
	Work
	label      string
	operations string
	query      *query // nil outside SQL
}

// NewRun takes from an application what [Diff] compares.
func NewRun(app *status.App) *Run {
	wall := facts.Breakdown(app)
	start, end := facts.Span(app)
	run := &Run{
		ID: app.ID, AttemptID: app.AttemptID, Name: app.Name, StartTime: start,
		Summary: facts.Summarize(app), StartUp: wall.StartUp, DriverOnly: wall.DriverOnly, Unknown: wall.Unknown,
		settings: settingsOf(app),
	}
	queries := make(map[*status.Execution]*query, len(app.Executions))
	stagesOf := facts.StagesByQuery(app)
	for _, e := range app.Executions {
		q := &query{
			Work:  Work{Runs: 1, Time: max(0, cmp.Or(e.CompletionTime, end)-e.SubmissionTime), Link: facts.QueryLink(e.ID)},
			label: facts.Label(e.Description), plan: fingerprintOf(plan.New(app, e)), settings: slices.Clone(e.ModifiedConfigs),
		}
		for _, s := range stagesOf[e.ID] {
			q.addTasks(tasksOf(s))
		}
		q.kind = facts.Pattern(q.label) + "\n" + q.plan.shape
		queries[e], run.queries = q, append(run.queries, q)
	}
	critical := make(map[*status.Stage]int64, len(wall.Critical))
	run.stages = make([]stage, 0, len(app.Stages))
	for _, step := range wall.Critical {
		critical[app.Stage(step.StageID, step.Attempt)] = step.Time
	}
	for _, s := range app.Stages {
		if s.SubmissionTime == 0 {
			continue
		}
		work := tasksOf(s)
		work.Runs, work.Time, work.Link = 1, critical[s], facts.StageLink(s.ID, s.Attempt)
		run.stages = append(run.stages, stage{work, facts.StageLabel(app, s), operationsOf(s), queries[facts.QueryOf(app, s)]})
	}
	return run
}

func tasksOf(s *status.Stage) Work {
	return Work{
		TaskTime: facts.TaskTime(s), Tasks: len(s.Tasks),
		InputBytes: s.Totals[status.InputBytes], InputRecords: s.Totals[status.InputRecords],
		ShuffleBytes: s.Totals.Get(status.ShuffleReadBytes), SpilledBytes: s.Totals[status.DiskBytesSpilled],
	}
}

// operationsOf names what a stage does, from its source to its result.
func operationsOf(s *status.Stage) string {
	rdds, names := make([]*status.StageRDD, 0, 16), make([]string, 0, 16)
	for i := range s.RDDs {
		rdds = append(rdds, &s.RDDs[i])
	}
	slices.SortFunc(rdds, func(a, b *status.StageRDD) int { return cmp.Compare(a.ID, b.ID) })
	for _, rdd := range rdds {
		name, _, _ := strings.Cut(rdd.Operation(), " (") // WholeStageCodegen (3)
		names = append(names, strings.TrimSpace(name))
	}
	return strings.Join(slices.Compact(names), " → ")
}
