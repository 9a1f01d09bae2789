package export

import "github.com/sparklog/sparklog/status"

// Times are timestamps in UTC, durations are milliseconds unless named otherwise,
// and an optional column is null where its field is zero.

// Key begins every row.
type Key struct {
	AppID     string `parquet:"app_id,dict"`
	AttemptID string `parquet:"attempt_id,dict"` // empty and not null, so that joins on it match
}

type applicationRow struct {
	Key
	Name         string            `parquet:"name"`
	User         string            `parquet:"user_name"`
	SparkVersion string            `parquet:"spark_version"`
	StartTime    int64             `parquet:"start_time,optional,timestamp(millisecond)"`
	EndTime      int64             `parquet:"end_time,optional,timestamp(millisecond)"`
	Duration     int64             `parquet:"duration_ms"`
	Outcome      string            `parquet:"outcome"`
	Cause        string            `parquet:"cause,optional"`
	Jobs         int64             `parquet:"jobs"`
	FailedJobs   int64             `parquet:"failed_jobs"`
	Tasks        int64             `parquet:"tasks"`
	CoreTimeHeld *int64            `parquet:"core_ms_held"`
	CoreTimeBusy *int64            `parquet:"core_ms_busy"`
	Findings     []string          `parquet:"findings,list"`
	Settings     map[string]string `parquet:"settings"`
	Log          string            `parquet:"log"`
	Problems     int64             `parquet:"log_problems"`
}

type jobRow struct {
	Key
	JobID          int64  `parquet:"job_id"`
	QueryID        *int64 `parquet:"query_id"`
	Name           string `parquet:"name,dict"`
	Description    string `parquet:"description,optional"`
	Group          string `parquet:"job_group,optional"`
	Status         string `parquet:"status,dict"`
	Error          string `parquet:"error,optional"`
	StartTime      int64  `parquet:"start_time,optional,timestamp(millisecond)"`
	EndTime        int64  `parquet:"end_time,optional,timestamp(millisecond)"`
	StageIDs       []int  `parquet:"stage_ids,list"`
	CompletedTasks int64  `parquet:"completed_tasks"`
	FailedTasks    int64  `parquet:"failed_tasks"`
	KilledTasks    int64  `parquet:"killed_tasks"`
	SkippedTasks   int64  `parquet:"skipped_tasks"`
}

type stageRow struct {
	Key
	StageID        int64  `parquet:"stage_id"`
	Attempt        int64  `parquet:"stage_attempt"`
	JobIDs         []int  `parquet:"job_ids,list"`
	QueryID        *int64 `parquet:"query_id"`
	Name           string `parquet:"name,dict"`
	Description    string `parquet:"description,optional"`
	Status         string `parquet:"status,dict"`
	Error          string `parquet:"error,optional"`
	StartTime      int64  `parquet:"start_time,optional,timestamp(millisecond)"`
	EndTime        int64  `parquet:"end_time,optional,timestamp(millisecond)"`
	Partitions     int64  `parquet:"partitions"`
	CompletedTasks int64  `parquet:"completed_tasks"`
	FailedTasks    int64  `parquet:"failed_tasks"`
	KilledTasks    int64  `parquet:"killed_tasks"`
	Metrics
}

type taskRow struct {
	Key
	StageID        int64  `parquet:"stage_id"`
	StageAttempt   int64  `parquet:"stage_attempt"`
	TaskID         int64  `parquet:"task_id"`
	Index          int64  `parquet:"task_index"`
	Attempt        int64  `parquet:"task_attempt"`
	ExecutorID     string `parquet:"executor_id,dict"`
	Host           string `parquet:"host,dict"`
	Locality       string `parquet:"locality,dict"`
	Speculative    bool   `parquet:"speculative"`
	Status         string `parquet:"status,dict"`
	Error          string `parquet:"error,optional"` // a dictionary of traces takes many times their size to build
	StartTime      int64  `parquet:"start_time,optional,timestamp(millisecond)"`
	Duration       *int64 `parquet:"duration_ms"`
	SchedulerDelay int64  `parquet:"scheduler_delay_ms"`
	Metrics
}

type executorRow struct {
	Key
	ExecutorID     string `parquet:"executor_id"`
	Host           string `parquet:"host,dict"`
	Cores          int64  `parquet:"cores"`
	StartTime      int64  `parquet:"start_time,optional,timestamp(millisecond)"`
	EndTime        int64  `parquet:"end_time,optional,timestamp(millisecond)"`
	RemoveReason   string `parquet:"remove_reason,optional"`
	Loss           string `parquet:"loss,optional"`
	CompletedTasks int64  `parquet:"completed_tasks"`
	FailedTasks    int64  `parquet:"failed_tasks"`
	TaskTime       int64  `parquet:"task_time_ms"`
	GCTime         int64  `parquet:"gc_time_ms"`
	InputBytes     int64  `parquet:"input_bytes"`
	ShuffleRead    int64  `parquet:"shuffle_read_bytes"`
	ShuffleWrite   int64  `parquet:"shuffle_write_bytes"`
	StorageMemory  int64  `parquet:"storage_memory_bytes"`
	PeakHeap       int64  `parquet:"peak_heap_bytes,optional"`
}

type queryRow struct {
	Key
	QueryID     int64  `parquet:"query_id"`
	RootID      int64  `parquet:"root_query_id"`
	Description string `parquet:"description"`
	Status      string `parquet:"status,dict"`
	Error       string `parquet:"error,optional"`
	StartTime   int64  `parquet:"start_time,optional,timestamp(millisecond)"`
	EndTime     int64  `parquet:"end_time,optional,timestamp(millisecond)"`
	JobIDs      []int  `parquet:"job_ids,list"`
	Plan        string `parquet:"plan"`
}

// Metrics ends the rows of tasks and of stages.
type Metrics struct {
	RunTime             int64 `parquet:"run_time_ms"`
	CPUTime             int64 `parquet:"cpu_time_ns"`
	GCTime              int64 `parquet:"gc_time_ms"`
	DeserializeTime     int64 `parquet:"deserialize_time_ms"`
	ResultBytes         int64 `parquet:"result_bytes"`
	PeakExecutionMemory int64 `parquet:"peak_execution_memory_bytes"`
	MemorySpilled       int64 `parquet:"memory_spilled_bytes"`
	DiskSpilled         int64 `parquet:"disk_spilled_bytes"`
	InputBytes          int64 `parquet:"input_bytes"`
	InputRecords        int64 `parquet:"input_records"`
	OutputBytes         int64 `parquet:"output_bytes"`
	OutputRecords       int64 `parquet:"output_records"`
	ShuffleReadBytes    int64 `parquet:"shuffle_read_bytes"`
	ShuffleRemoteBytes  int64 `parquet:"shuffle_remote_read_bytes"`
	ShuffleReadRecords  int64 `parquet:"shuffle_read_records"`
	ShuffleFetchWait    int64 `parquet:"shuffle_fetch_wait_ms"`
	ShuffleWriteBytes   int64 `parquet:"shuffle_write_bytes"`
	ShuffleWriteRecords int64 `parquet:"shuffle_write_records"`
	ShuffleWriteTime    int64 `parquet:"shuffle_write_time_ns"`
}

func metricsOf(m *status.Metrics) Metrics {
	return Metrics{
		RunTime:             m[status.RunTime],
		CPUTime:             m[status.CPUTime],
		GCTime:              m[status.GCTime],
		DeserializeTime:     m[status.DeserializeTime],
		ResultBytes:         m[status.ResultSize],
		PeakExecutionMemory: m[status.PeakExecutionMemory],
		MemorySpilled:       m[status.MemoryBytesSpilled],
		DiskSpilled:         m[status.DiskBytesSpilled],
		InputBytes:          m[status.InputBytes],
		InputRecords:        m[status.InputRecords],
		OutputBytes:         m[status.OutputBytes],
		OutputRecords:       m[status.OutputRecords],
		ShuffleReadBytes:    m.Get(status.ShuffleReadBytes),
		ShuffleRemoteBytes:  m[status.ShuffleRemoteBytes],
		ShuffleReadRecords:  m[status.ShuffleReadRecords],
		ShuffleFetchWait:    m[status.ShuffleFetchWaitTime],
		ShuffleWriteBytes:   m[status.ShuffleWriteBytes],
		ShuffleWriteRecords: m[status.ShuffleWriteRecords],
		ShuffleWriteTime:    m[status.ShuffleWriteTime],
	}
}
