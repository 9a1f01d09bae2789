package status

import (
	"cmp"
	"fmt"

	"github.com/sparklog/sparklog/events"
)

// Executor is a process that runs tasks or holds blocks. The driver is one too.
type Executor struct {
	ID                  string
	Host                string // empty for a driver that runs no tasks
	BlockManager        events.BlockManagerID
	AddTime, RemoveTime int64
	Removed             bool
	RemoveReason        string
	TotalCores          int
	MaxTasks            int
	ResourceProfileID   int
	LogURLs, Attributes events.Properties
	Resources           events.Map[events.ResourceInfo]

	TotalTasks                               int // started
	ActiveTasks, CompletedTasks, FailedTasks int
	TaskTime, GCTime                         int64
	InputBytes, ShuffleRead, ShuffleWrite    int64
	RDDBlocks                                int
	MaxMemory                                int64
	MaxOnHeap, MaxOffHeap                    events.Opt[int64]
	Usage
	UsageAtCaching Usage // as a dataset's block last changed, which is what Spark shows beside the dataset

	Peak             Peak
	Excluded         bool
	ExcludedInStages []int
}

// Process is a part of the application that is neither driver nor executor.
type Process struct {
	ID      string
	AddTime int64
	events.ProcessInfo
}

func (e *Executor) key() string { return e.ID }
func (p *Process) key() string  { return p.ID }

// HostPort returns the address of the executor's block manager, or else its host.
func (e *Executor) HostPort() string {
	if e.BlockManager.Host == "" {
		return e.Host
	}
	return fmt.Sprintf("%s:%d", e.BlockManager.Host, e.BlockManager.Port)
}

// Hostname returns the machine that the executor runs on.
func (e *Executor) Hostname() string { return cmp.Or(e.Host, e.BlockManager.Host) }

func (e *Executor) taskEnded(end *ending, duration int64, m *Metrics) {
	e.ActiveTasks += end.active
	e.CompletedTasks += end.completed
	e.FailedTasks += end.failed
	e.TaskTime += duration
	if end.active != 0 { // a resubmitted task's metrics were counted at its first end
		e.GCTime += m[GCTime]
		e.InputBytes += m[InputBytes]
		e.ShuffleRead += m.Get(ShuffleReadBytes)
		e.ShuffleWrite += m[ShuffleWriteBytes]
	}
}

func (l *AppStatusListener) activeExecutor(id string) *Executor {
	if executor := l.app.Executor(id); executor != nil && !executor.Removed {
		return executor
	}
	return nil
}

// executor returns an active executor, which any of three events may be the first to mention.
func (l *AppStatusListener) executor(id string, time int64) *Executor {
	executor := l.activeExecutor(id)
	if executor == nil {
		executor = &Executor{ID: l.keep(id), AddTime: l.seen(time)}
		l.app.size += sizeOf[Executor]()
		put(l.app, &l.app.Executors, executor)
	}
	return executor
}

func (l *AppStatusListener) executorAdded(e *events.ExecutorAdded) {
	executor, info := l.executor(e.ExecutorID, e.Time), &e.Info
	defer l.listOnHost(executor, executor.Hostname())
	executor.Host, executor.TotalCores, executor.ResourceProfileID = l.keep(info.Host), validCount(info.TotalCores), info.ResourceProfileID
	executor.LogURLs, executor.Attributes = l.keepProperties(info.LogURLs), l.keepProperties(info.Attributes)
	executor.Resources = keepSlice(l.app, info.Resources)
	for i := range executor.Resources {
		resource := &executor.Resources[i]
		resource.Key, resource.Value.Name = l.keep(resource.Key), l.keep(resource.Value.Name)
		resource.Value.Addresses = l.keepAll(resource.Value.Addresses)
	}
	cpus := l.cpusPerTask
	profile := lookup(l.app, &l.app.ResourceProfiles, profileID, info.ResourceProfileID).Value
	if request := profile.TaskResources.Get("cpus"); request.Amount >= 1 {
		cpus = int(min(request.Amount, 1<<30))
	}
	executor.MaxTasks = executor.TotalCores / cpus
}

func (l *AppStatusListener) blockManagerAdded(e *events.BlockManagerAdded) {
	executor := l.executor(e.ID.ExecutorID, e.Time)
	defer l.listOnHost(executor, executor.Hostname())
	executor.BlockManager, executor.MaxMemory = e.ID, e.MaxMemory
	executor.BlockManager.ExecutorID, executor.BlockManager.Host = executor.ID, l.keep(e.ID.Host)
	if e.MaxOnHeapMemory.Valid {
		executor.MaxOnHeap, executor.MaxOffHeap = e.MaxOnHeapMemory, e.MaxOffHeapMemory
		executor.OnHeapUsed, executor.OffHeapUsed = 0, 0 // on registering again, it reports its blocks again
	}
}

func (l *AppStatusListener) executorRemoved(e *events.ExecutorRemoved) {
	if executor := l.activeExecutor(e.ExecutorID); executor != nil {
		executor.Removed, executor.RemoveTime, executor.RemoveReason = true, l.seen(e.Time), l.keep(e.Reason)
		l.forgetBlocks(executor.ID)
	}
}

func (l *AppStatusListener) processAdded(e *events.MiscellaneousProcessAdded) {
	process := &Process{ID: l.keep(e.ProcessID), AddTime: l.seen(e.Time), ProcessInfo: e.Info}
	process.HostPort, process.LogURLs = l.keep(e.Info.HostPort), l.keepProperties(e.Info.LogURLs)
	l.app.size += sizeOf[Process]()
	if earlier := find(l.app, &l.app.Processes, e.ProcessID); earlier != nil {
		process.AddTime = earlier.AddTime
	}
	put(l.app, &l.app.Processes, process)
}

func (l *AppStatusListener) heartbeat(e *events.ExecutorMetricsUpdate) {
	for i := range e.Tasks {
		l.taskHeartbeat(e.ExecutorID, &e.Tasks[i])
	}
	for i := range e.Stages {
		report := &e.Stages[i]
		l.stagePeak(l.activeExecutor(e.ExecutorID), e.ExecutorID, report.StageID, report.StageAttemptID, &report.Metrics)
	}
}

func (l *AppStatusListener) stagePeak(executor *Executor, executorID string, stageID, attempt int, m *events.ExecutorMetrics) {
	m = unlessZero(m)
	if executor != nil {
		executor.Peak.raise(l.app, m)
	}
	if stage := l.openStage(stageID, attempt); stage != nil {
		stage.Peak.raise(l.app, m)
		l.stageExecutor(stage, executorID).Peak.raise(l.app, m)
	}
}
