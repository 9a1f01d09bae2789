package findings

import (
	"slices"
	"sort"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

// waste is the work that was thrown away, each piece attributed to one cause.
type waste struct {
	byExecutor map[*status.Executor]*lostWork // that was lost
	byFetch    map[*stage]*lostWork           // that could not fetch from an executor which lived on
	byError    map[string]*lostWork           // by the error's pattern
	errors     []*lostWork                    // the same, in order of appearance
	lost       map[*status.Executor]bool      // removed, and not by being released
	charged    map[int]int                    // how many of the last attempts at each stage count as recomputed
}

type lostWork struct {
	failed, repeated int // tasks
	coreTime         float64
	stage            *stage // of the first failure
	message          string
}

func (l *lostWork) outOfMemory() bool { return facts.LossOf(l.message) == facts.OutOfMemory }

func entry[K comparable](m map[K]*lostWork, key K) *lostWork {
	if m[key] == nil {
		m[key] = &lostWork{}
	}
	return m[key]
}

// findWaste sets a.waste.
func (a *analysis) findWaste() {
	w := &waste{
		byExecutor: map[*status.Executor]*lostWork{}, byFetch: map[*stage]*lostWork{}, byError: map[string]*lostWork{},
		lost: map[*status.Executor]bool{}, charged: map[int]int{},
	}
	a.waste = w
	for _, e := range a.app.Executors {
		if e.Removed && facts.LossOf(e.RemoveReason) != facts.Released {
			w.lost[e] = true
		}
	}
	for _, s := range a.stages {
		if s.FailedTasks == 0 {
			continue
		}
		if fetch := w.addFailures(s); fetch != nil {
			a.addRecomputed(fetch, s.Stage)
		}
		if s.CompletedTasks > s.CompletedIndices {
			w.addResubmitted(s)
		}
	}
}

// addFailures charges each failed task to its cause. It returns the cause of the stage's first fetch failure, if any.
func (w *waste) addFailures(s *stage) (fetch *lostWork) {
	for _, ref := range s.Tasks {
		if s.app.TaskStatus(ref) != status.TaskFailed {
			continue
		}
		task := s.app.Task(ref)
		var account *lostWork
		message := facts.Headline(task.Error)
		switch own, source := s.app.Executor(task.ExecutorID), facts.FetchSource(s.app, task.Error); {
		case w.lost[source]:
			account = entry(w.byExecutor, source)
		case facts.IsFetchFailure(task.Error):
			account = entry(w.byFetch, s)
		case w.lost[own] && facts.IsExecutorLoss(task.Error):
			account = entry(w.byExecutor, own)
		default:
			account = entry(w.byError, facts.Pattern(message))
			if account.failed == 0 {
				w.errors = append(w.errors, account)
			}
		}
		account.failed++
		if account.failed == 1 {
			account.stage, account.message = s, message
		}
		account.coreTime += float64(task.Duration) * s.taskCores
		if fetch == nil && facts.IsFetchFailure(task.Error) {
			fetch = account
		}
	}
	return fetch
}

// addRecomputed charges the ancestors that ran again after a stage had failed to fetch their output.
func (a *analysis) addRecomputed(account *lostWork, child *status.Stage) {
	for pending := slices.Clone(child.ParentIDs); len(pending) > 0; pending = pending[1:] {
		runs := a.runsOf(pending[0])
		uncharged := len(runs) - a.waste.charged[pending[0]]
		first := sort.Search(uncharged, func(i int) bool { return runs[i].SubmissionTime > child.SubmissionTime })
		for _, parent := range runs[first:uncharged] {
			a.waste.charged[pending[0]]++
			pending = append(pending, parent.ParentIDs...)
			account.repeated += parent.CompletedTasks
			account.coreTime += float64(facts.TaskTime(parent) * facts.TaskCores(a.app, parent))
		}
	}
}

// addResubmitted charges the tasks whose output went with their executor while the stage still ran.
func (w *waste) addResubmitted(s *stage) {
	later := map[int]bool{}
	for _, ref := range slices.Backward(s.tasks()) {
		task := s.app.Task(ref)
		if executor := s.app.Executor(task.ExecutorID); later[task.Index] && w.lost[executor] {
			account := entry(w.byExecutor, executor)
			account.repeated++
			account.coreTime += float64(task.Duration) * s.taskCores
		}
		later[task.Index] = true
	}
}
