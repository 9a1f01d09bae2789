package status

import (
	"slices"

	"github.com/sparklog/sparklog/events"
)

// exclusion applies an event that takes executors out of use or puts them back, under either of its names.
func (l *AppStatusListener) exclusion(event events.Event) {
	switch e := event.(type) {
	case *events.ExecutorBlacklisted:
		l.exclusion((*events.ExecutorExcluded)(e))
	case *events.ExecutorUnblacklisted:
		l.exclusion((*events.ExecutorUnexcluded)(e))
	case *events.ExecutorBlacklistedForStage:
		l.exclusion((*events.ExecutorExcludedForStage)(e))
	case *events.NodeBlacklisted:
		l.exclusion((*events.NodeExcluded)(e))
	case *events.NodeUnblacklisted:
		l.exclusion((*events.NodeUnexcluded)(e))
	case *events.NodeBlacklistedForStage:
		l.exclusion((*events.NodeExcludedForStage)(e))

	case *events.ExecutorExcluded:
		l.setExcluded(true, e.ExecutorID)
	case *events.ExecutorUnexcluded:
		l.setExcluded(false, e.ExecutorID)
	case *events.ExecutorExcludedForStage:
		l.excludeForStage(e.StageID, e.StageAttemptID, e.ExecutorID)
	case *events.NodeExcluded:
		l.setExcluded(true, l.executorsOn(e.Host)...)
	case *events.NodeUnexcluded:
		l.setExcluded(false, l.executorsOn(e.Host)...)
	case *events.NodeExcludedForStage:
		l.excludeForStage(e.StageID, e.StageAttemptID, l.executorsOn(e.Host)...)
	}
}

func (l *AppStatusListener) executorsOn(host string) (ids []string) {
	if listed, ok := l.onHost[host]; ok {
		l.onHost[host] = slices.DeleteFunc(listed, func(e *Executor) bool { return e.Removed || e.Hostname() != host })
	}
	for _, executor := range l.onHost[host] {
		ids = append(ids, executor.ID)
	}
	return ids
}

// listOnHost notes an executor's machine, if that is no longer the one given.
func (l *AppStatusListener) listOnHost(executor *Executor, before string) {
	if host := executor.Hostname(); host != before && executor.ID != events.DriverID {
		listed := l.onHost[host]
		push(l.app, &listed, executor)
		l.onHost[host] = listed
	}
}

func (l *AppStatusListener) setExcluded(excluded bool, executorIDs ...string) {
	for _, id := range executorIDs {
		if executor := l.activeExecutor(id); executor != nil {
			executor.Excluded = excluded
		}
	}
}

func (l *AppStatusListener) excludeForStage(stageID, attempt int, executorIDs ...string) {
	for _, id := range executorIDs {
		if stage := l.openStage(stageID, attempt); stage != nil {
			l.stageExecutor(stage, id).Excluded = true
		}
		if executor := l.activeExecutor(id); executor != nil {
			addTo(l.app, &executor.ExcludedInStages, stageID)
		}
	}
}
