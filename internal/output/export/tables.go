package export

import (
	"io"
	"iter"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/status"
)

// attempt is a replayed log.
type attempt struct {
	*status.App
	key    Key
	report *findings.Report
	log    string

	redaction string // a digest of the patterns and rules
}

type table struct {
	name   string
	schema func() string
	write  func(io.Writer, *attempt) error
}

func newTable[Row any](name string, rows func(*attempt) iter.Seq[Row]) table {
	return table{
		name:   name,
		schema: func() string { return parquet.SchemaOf(new(Row)).String() },
		write:  func(w io.Writer, a *attempt) error { return writeRows(w, rows(a), a.redaction) },
	}
}

const applicationsTable = "applications"

var tables = []table{
	newTable("jobs", func(a *attempt) iter.Seq[jobRow] { return each(a.Jobs, a.job) }),
	newTable("stages", func(a *attempt) iter.Seq[stageRow] { return each(a.Stages, a.stage) }),
	newTable("tasks", func(a *attempt) iter.Seq[taskRow] { return a.tasks }),
	newTable("executors", func(a *attempt) iter.Seq[executorRow] { return each(a.Executors, a.executor) }),
	newTable("queries", func(a *attempt) iter.Seq[queryRow] { return each(a.Executions, a.query) }),
	// Last, so that a reader who finds an application finds all its rows.
	newTable(applicationsTable, func(a *attempt) iter.Seq[applicationRow] { return each([]*attempt{a}, (*attempt).application) }),
}

// revision is raised when a column comes to hold something else under the same name and type.
const revision = "1"

// layout returns a digest that changes with the columns and the rules of findings, so that every log is then written again.
func layout() string {
	parts := append(findings.Rules(), revision)
	for _, t := range tables {
		parts = append(parts, t.name, t.schema())
	}
	return digest(parts...)
}

func each[Item, Row any](items []Item, row func(Item) Row) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, item := range items {
			if !yield(row(item)) {
				return
			}
		}
	}
}

// nullable returns nil, which is written as null, for an absent value.
func nullable(n events.Opt[int64]) *int64 {
	if !n.Valid {
		return nil
	}
	return &n.Value
}

func (a *attempt) application() applicationRow {
	s := a.report.Summary
	row := applicationRow{
		Key: a.key, Name: a.report.Name, User: a.report.User, SparkVersion: a.SparkVersion, StartTime: a.StartTime, EndTime: a.EndTime,
		Duration: s.Duration, Outcome: string(s.Outcome), Cause: s.Cause,
		Jobs: int64(s.Jobs), FailedJobs: int64(s.FailedJobs), Tasks: int64(s.Tasks),
		CoreTimeHeld: nullable(s.CoreTimeHeld), CoreTimeBusy: nullable(s.CoreTimeBusy),
		Settings: map[string]string{}, Log: a.log, Problems: a.report.Problems,
	}
	if a.EndTime == 0 {
		row.Outcome = "unfinished" // a row outlives the difference between running and silent
	}
	for _, finding := range a.report.Findings {
		row.Findings = append(row.Findings, finding.Rule)
	}
	for _, setting := range a.Environment.SparkProperties {
		row.Settings[setting.Key] = setting.Value
	}
	return row
}

func (a *attempt) job(j *status.Job) jobRow {
	return jobRow{
		Key: a.key, JobID: int64(j.ID), Name: j.Name, Description: j.Description.Value, Group: j.Group.Value,
		Status: string(j.Status), Error: a.Text(j.Failure), StartTime: j.SubmissionTime, EndTime: j.CompletionTime,
		StageIDs: j.StageIDs, QueryID: nullable(j.ExecutionID),
		CompletedTasks: int64(j.CompletedTasks), FailedTasks: int64(j.FailedTasks), KilledTasks: int64(j.KilledTasks),
		SkippedTasks: int64(j.SkippedTasks),
	}
}

func (a *attempt) stage(s *status.Stage) stageRow {
	row := stageRow{
		Key: a.key, StageID: int64(s.ID), Attempt: int64(s.Attempt), JobIDs: s.JobIDs,
		Name: s.Name, Description: s.Description.Value,
		Status: string(s.Status), Error: a.Text(s.Failure.Value), StartTime: s.SubmissionTime, EndTime: s.CompletionTime,
		Partitions:     int64(s.NumTasks),
		CompletedTasks: int64(s.CompletedTasks), FailedTasks: int64(s.FailedTasks), KilledTasks: int64(s.KilledTasks),
		Metrics: metricsOf(&s.Totals),
	}
	if query := facts.QueryOf(a.App, s); query != nil {
		row.QueryID = &query.ID
	}
	return row
}

func (a *attempt) tasks(yield func(taskRow) bool) {
	repeated := a.repeatedTasks()
	for _, s := range a.Stages {
		for _, ref := range s.Tasks {
			if kept, ok := repeated[a.TaskID(ref)]; ok && kept != ref {
				continue
			}
			t := a.Task(ref)
			row := taskRow{
				Key: a.key, StageID: int64(s.ID), StageAttempt: int64(s.Attempt), TaskID: t.ID,
				Index: int64(t.Index), Attempt: int64(t.Attempt), ExecutorID: t.ExecutorID, Host: t.Host,
				Locality: t.Locality, Speculative: t.Speculative, Status: t.Status.String(), Error: t.Error,
				StartTime: t.LaunchTime, SchedulerDelay: t.SchedulerDelay, Metrics: metricsOf(&t.Metrics),
			}
			if t.Status.Finished() {
				row.Duration = new(t.Duration)
			}
			if !yield(row) {
				return
			}
		}
	}
}

// repeatedTasks returns the row to keep of each task id that a damaged log starts more than once:
// the last, of those that ended if any did.
func (a *attempt) repeatedTasks() map[int64]status.TaskRef {
	ids := make([]int64, 0, a.NumTasks())
	for _, s := range a.Stages {
		for _, ref := range s.Tasks {
			ids = append(ids, a.TaskID(ref))
		}
	}
	slices.Sort(ids)
	const none = -1
	kept := map[int64]status.TaskRef{}
	for i := 1; i < len(ids); i++ {
		if ids[i] == ids[i-1] {
			kept[ids[i]] = none
		}
	}
	for _, s := range a.Stages {
		for _, ref := range s.Tasks {
			before, ok := kept[a.TaskID(ref)]
			if ok && (before == none || a.TaskStatus(ref).Finished() || !a.TaskStatus(before).Finished()) {
				kept[a.TaskID(ref)] = ref
			}
		}
	}
	return kept
}

func (a *attempt) executor(e *status.Executor) executorRow {
	row := executorRow{
		Key: a.key, ExecutorID: e.ID, Host: e.Hostname(), Cores: int64(e.TotalCores), StartTime: e.AddTime, EndTime: e.RemoveTime,
		RemoveReason: e.RemoveReason, CompletedTasks: int64(e.CompletedTasks), FailedTasks: int64(e.FailedTasks),
		TaskTime: e.TaskTime, GCTime: e.GCTime, InputBytes: e.InputBytes, ShuffleRead: e.ShuffleRead, ShuffleWrite: e.ShuffleWrite,
		StorageMemory: e.MaxMemory, PeakHeap: e.Peak.Metrics().JVMHeapMemory,
	}
	if e.Removed {
		row.Loss = string(facts.LossOf(e.RemoveReason))
	}
	return row
}

func (a *attempt) query(e *status.Execution) queryRow {
	return queryRow{
		Key: a.key, QueryID: e.ID, RootID: e.RootID, Description: e.Description, Status: string(a.ExecutionStatus(e)),
		Error: a.Text(e.Error.Value), StartTime: e.SubmissionTime, EndTime: e.CompletionTime, JobIDs: e.JobIDs, Plan: e.PlanText(),
	}
}
