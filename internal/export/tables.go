package export

import (
	"io"
	"iter"

	"github.com/parquet-go/parquet-go"

	"github.com/sparklog/sparklog/internal/findings"
	"github.com/sparklog/sparklog/internal/insight"
	"github.com/sparklog/sparklog/status"
)

// attempt is a replayed log.
type attempt struct {
	*status.App
	key    Key
	report *findings.Report
	log    string
}

var tables = []struct {
	name  string
	write func(io.Writer, *attempt) error
}{
	{"jobs", func(w io.Writer, a *attempt) error { return writeRows(w, each(a.Jobs, a.job)) }},
	{"stages", func(w io.Writer, a *attempt) error { return writeRows(w, each(a.Stages, a.stage)) }},
	{"tasks", func(w io.Writer, a *attempt) error { return writeRows(w, a.tasks) }},
	{"executors", func(w io.Writer, a *attempt) error { return writeRows(w, each(a.Executors, a.executor)) }},
	{"queries", func(w io.Writer, a *attempt) error { return writeRows(w, each(a.Executions, a.query)) }},
	// Last, so that a reader who finds an application finds all its rows.
	{"applications", func(w io.Writer, a *attempt) error { return writeRows(w, each([]*attempt{a}, (*attempt).application)) }},
}

const (
	batchRows    = 256
	rowGroupRows = 1 << 20
)

func writeRows[Row any](w io.Writer, rows iter.Seq[Row]) error {
	writer := parquet.NewGenericWriter[Row](w, parquet.Compression(&parquet.Zstd), parquet.MaxRowsPerRowGroup(rowGroupRows))
	batch := make([]Row, 0, batchRows)
	for row := range rows {
		if batch = append(batch, row); len(batch) == batchRows {
			if _, err := writer.Write(batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	if _, err := writer.Write(batch); err != nil {
		return err
	}
	return writer.Close()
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

func widen(ids []int) []int64 {
	wide := make([]int64, len(ids))
	for i, id := range ids {
		wide[i] = int64(id)
	}
	return wide
}

func (a *attempt) application() applicationRow {
	s := a.report.Summary
	row := applicationRow{
		Key: a.key, Name: a.report.Name, User: a.report.User, SparkVersion: a.SparkVersion, StartTime: a.StartTime, EndTime: a.EndTime,
		Duration: s.Duration, Outcome: string(s.Outcome), Cause: s.Cause,
		Jobs: int64(s.Jobs), FailedJobs: int64(s.FailedJobs), Tasks: int64(s.Tasks),
		Settings: map[string]string{}, Log: a.log, Problems: a.report.Problems,
	}
	if s.CoreTimeHeld.Valid {
		row.CoreTimeHeld = &s.CoreTimeHeld.Value
	}
	if s.CoreTimeBusy.Valid {
		row.CoreTimeBusy = &s.CoreTimeBusy.Value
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
	row := jobRow{
		Key: a.key, JobID: int64(j.ID), Name: j.Name, Description: j.Description.Value, Group: j.Group.Value,
		Status: string(j.Status), Error: j.Failure, StartTime: j.SubmissionTime, EndTime: j.CompletionTime, StageIDs: widen(j.StageIDs),
		CompletedTasks: int64(j.CompletedTasks), FailedTasks: int64(j.FailedTasks), KilledTasks: int64(j.KilledTasks),
		SkippedTasks: int64(j.SkippedTasks),
	}
	if j.ExecutionID.Valid {
		row.QueryID = &j.ExecutionID.Value
	}
	return row
}

func (a *attempt) stage(s *status.Stage) stageRow {
	row := stageRow{
		Key: a.key, StageID: int64(s.ID), Attempt: int64(s.Attempt), JobIDs: widen(s.JobIDs), Name: s.Name, Description: s.Description.Value,
		Status: string(s.Status), Error: s.Failure.Value, StartTime: s.SubmissionTime, EndTime: s.CompletionTime, Partitions: int64(s.NumTasks),
		CompletedTasks: int64(s.CompletedTasks), FailedTasks: int64(s.FailedTasks), KilledTasks: int64(s.KilledTasks),
		Metrics: metricsOf(&s.Totals),
	}
	if query := insight.QueryOf(a.App, s); query != nil {
		row.QueryID = &query.ID
	}
	return row
}

func (a *attempt) tasks(yield func(taskRow) bool) {
	for _, s := range a.Stages {
		for _, ref := range s.Tasks {
			t := a.Task(ref)
			row := taskRow{
				Key: a.key, StageID: int64(s.ID), StageAttempt: int64(s.Attempt), TaskID: t.ID, Index: int64(t.Index), Attempt: int64(t.Attempt),
				ExecutorID: t.ExecutorID, Host: t.Host, Locality: t.Locality, Speculative: t.Speculative, Status: t.Status.String(), Error: t.Error,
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

func (a *attempt) executor(e *status.Executor) executorRow {
	row := executorRow{
		Key: a.key, ExecutorID: e.ID, Host: e.Hostname(), Cores: int64(e.TotalCores), StartTime: e.AddTime, EndTime: e.RemoveTime,
		RemoveReason: e.RemoveReason, CompletedTasks: int64(e.CompletedTasks), FailedTasks: int64(e.FailedTasks),
		TaskTime: e.TaskTime, GCTime: e.GCTime, InputBytes: e.InputBytes, ShuffleRead: e.ShuffleRead, ShuffleWrite: e.ShuffleWrite,
		StorageMemory: e.MaxMemory, PeakHeap: e.Peak.Metrics().JVMHeapMemory,
	}
	if e.Removed {
		row.Loss = string(insight.LossOf(e.RemoveReason))
	}
	return row
}

func (a *attempt) query(e *status.Execution) queryRow {
	return queryRow{
		Key: a.key, QueryID: e.ID, RootID: e.RootID, Description: e.Description, Status: string(a.ExecutionStatus(e)), Error: e.Error.Value,
		StartTime: e.SubmissionTime, EndTime: e.CompletionTime, JobIDs: widen(e.JobIDs), Plan: e.PlanText(),
	}
}
