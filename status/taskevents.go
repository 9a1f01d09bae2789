package status

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/events"
)

func (l *AppStatusListener) taskStart(e *events.TaskStart) {
	info, table := &e.Task, &l.app.tasks
	if executor := l.activeExecutor(info.ExecutorID); executor != nil {
		executor.ActiveTasks++
		executor.TotalTasks++
	}
	stage := l.app.Stage(e.StageID, e.StageAttemptID)
	if stage == nil {
		return
	}
	stage = stage.Latest()

	ref := table.add()
	l.app.size += itemsSize[TaskRef](1)
	l.runningTasks[info.TaskID], stage.Tasks = ref, append(stage.Tasks, ref)
	row := table.row(ref)
	defer l.app.recountTasks()
	row.set(columnID, info.TaskID)
	row.set(columnIndex, int64(info.Index))
	row.set(columnAttempt, int64(info.Attempt))
	row.set(columnPartition, int64(info.PartitionID))
	row.set(columnLaunchTime, l.seen(info.LaunchTime))
	table.setText(row, columnExecutor, info.ExecutorID)
	table.setText(row, columnHost, info.Host)
	table.setText(row, columnLocality, info.Locality)
	if info.Speculative {
		row.set(columnSpeculative, 1)
	}
	l.setProgress(ref, info) // a start that was logged late may already show the end

	if stage.open == nil {
		return
	}
	stage.ActiveTasks++
	if launch := validTime(info.LaunchTime); stage.FirstLaunchTime == 0 || launch < stage.FirstLaunchTime {
		stage.FirstLaunchTime = launch
	}
	if info.Speculative {
		stage.Speculation = cmp.Or(stage.Speculation, &TaskCounts{})
		stage.Speculation.ActiveTasks++
		stage.Speculated++
	}
	l.app.jobCounts(stage.open).ActiveTasks++
}

func (l *AppStatusListener) setProgress(ref TaskRef, info *events.TaskInfo) {
	table := &l.app.tasks
	row, status := table.row(ref), TaskSucceeded
	switch {
	case info.FinishTime == 0 && info.GettingResultTime == 0:
		return
	case info.FinishTime == 0:
		status = TaskGettingResult
	case info.Failed:
		status = TaskFailed
	case info.Killed:
		status = TaskKilled
	}
	row.set(columnStatus, int64(status))
	row.set(columnFetchStart, validTime(info.GettingResultTime))
	row.set(columnDuration, duration(info))
	if own := l.ownAccumulators(info.Accumulables); own != nil {
		if table.accumulators == nil {
			table.accumulators = map[TaskRef][]Accumulator{}
		}
		l.app.size += accumulatorsSize(own) - accumulatorsSize(table.accumulators[ref])
		table.accumulators[ref] = own
	}
}

func duration(info *events.TaskInfo) int64 {
	if validTime(info.FinishTime) == 0 {
		return 0
	}
	return info.FinishTime - validTime(info.LaunchTime)
}

// replaceMetrics stores a task's metrics, and leaves in m what they add to those it reported before.
func (r taskRow) replaceMetrics(m *Metrics) {
	if r.get(columnHasMetrics) == 0 {
		r.setMetrics(m)
		return
	}
	var before Metrics
	r.metrics(&before)
	r.setMetrics(m)
	for i, v := range before {
		m[i] -= v
	}
}

func (l *AppStatusListener) taskEnd(e *events.TaskEnd) {
	info, table := &e.Task, &l.app.tasks
	end, peak := l.endingOf(e), unlessZero(&e.ExecutorMetrics)
	l.seen(info.FinishTime)

	var metrics Metrics
	metrics.set(&e.Metrics.Value)
	if executor := l.activeExecutor(info.ExecutorID); executor != nil {
		executor.taskEnded(&end, duration(info), &metrics)
		executor.Peak.raise(l.app, peak)
	}

	ref, started := l.runningTasks[info.TaskID]
	if started {
		delete(l.runningTasks, info.TaskID)
		l.setProgress(ref, info)
		row := table.row(ref)
		row.replaceMetrics(&metrics)
		if end.completed == 0 {
			row.set(columnError, int64(l.app.addTrace(errorMessage(&e.Reason))))
		}
		l.app.recountTasks()
	}
	succeeded := info.FinishTime != 0 && !info.Failed && !info.Killed
	l.sql.taskReported(e.StageID, e.StageAttemptID, info.TaskID, info.Index, info.Accumulables, succeeded)

	stage := l.openStage(e.StageID, e.StageAttemptID)
	if stage == nil {
		return
	}
	part := l.stageExecutor(stage, info.ExecutorID)
	part.TaskTime += duration(info)
	part.SucceededTasks += end.completed
	part.FailedTasks += end.failed
	part.KilledTasks += end.killed
	part.Peak.raise(l.app, peak)
	stage.Peak.raise(l.app, peak)
	if started {
		stage.addMetrics(part, &metrics)
	}
	stage.count(&end)
	if info.Speculative {
		stage.Speculation = cmp.Or(stage.Speculation, &TaskCounts{})
		stage.Speculation.count(&end)
	}
	l.app.jobCounts(stage.open).count(&end)
	if stage.ActiveTasks == 0 && (stage.Status == StageComplete || stage.Status == StageFailed) {
		l.app.closeStage(stage)
	}
	l.app.recountStage(stage)
}

// taskHeartbeat takes in the figures of a task that is still running.
func (l *AppStatusListener) taskHeartbeat(executorID string, update *events.TaskUpdate) {
	ref, ok := l.runningTasks[update.TaskID]
	if !ok {
		return
	}
	var metrics Metrics
	metrics.setFromHeartbeat(update.Accumulables)
	row := l.app.tasks.row(ref)
	row.replaceMetrics(&metrics)
	l.app.recountTasks()
	if stage := l.openStage(update.StageID, update.StageAttemptID); stage != nil {
		stage.addMetrics(l.stageExecutor(stage, executorID), &metrics)
	}
	l.sql.taskReported(update.StageID, update.StageAttemptID, update.TaskID, int(row.get(columnIndex)), update.Accumulables, false)
}

// errorMessage formats a task's failure as Spark's API does.
func errorMessage(r *events.TaskEndReason) string {
	switch r.Reason {
	case events.TaskKilled:
		return r.KillReason
	case events.ExceptionFailure:
		if r.FullStackTrace.Valid {
			return r.FullStackTrace.Value
		}
		frames := make([]string, len(r.StackTrace))
		for i, frame := range r.StackTrace {
			frames[i] = "        " + describeFrame(frame)
		}
		return fmt.Sprintf("%s: %s\n%s", r.ClassName, r.Description.Value, strings.Join(frames, "\n"))
	case events.FetchFailed:
		address := "null"
		if id := r.BlockManager.Value; r.BlockManager.Valid {
			address = fmt.Sprintf("BlockManagerId(%s, %s, %d, None)", id.ExecutorID, id.Host, id.Port)
		}
		mapIndex := fmt.Sprint(r.MapIndex)
		if r.MapIndex == -1<<31 {
			mapIndex = "Unknown"
		}
		return fmt.Sprintf("FetchFailed(%s, shuffleId=%d, mapIndex=%s, mapId=%d, reduceId=%d, message=\n%s\n)",
			address, r.ShuffleID, mapIndex, r.MapID, r.ReduceID, r.Message.Or("Unknown reason"))
	case events.ExecutorLostFailure:
		cause := "unrelated to the running tasks"
		if r.ExitCausedByApp {
			cause = "caused by one of the running tasks"
		}
		message := fmt.Sprintf("ExecutorLostFailure (executor %s exited %s)", r.ExecutorID, cause)
		if r.LossReason.Valid {
			message += " Reason: " + r.LossReason.Value
		}
		return message
	case events.TaskCommitDenied:
		return fmt.Sprintf("TaskCommitDenied (Driver denied task commit) for job: %d, partition: %d, attemptNumber: %d",
			r.JobID, r.PartitionID, r.AttemptNumber)
	case events.Resubmitted:
		return "Resubmitted (resubmitted due to lost executor)"
	case events.TaskResultLost:
		return "TaskResultLost (result lost from block manager)"
	}
	return r.Reason
}

func describeFrame(f events.StackFrame) string {
	place := f.File.Or("Unknown Source")
	if f.Line == -2 {
		place = "Native Method"
	} else if f.File.Valid && f.Line >= 0 {
		place = fmt.Sprintf("%s:%d", place, f.Line)
	}
	return fmt.Sprintf("%s.%s(%s)", f.Class, f.Method, place)
}
