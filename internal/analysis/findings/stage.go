package findings

import (
	"cmp"
	"fmt"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

// stage is a stage attempt with the figures that several rules want.
type stage struct {
	*status.Stage
	app       *status.App
	from, to  int64   // its first launch and its end
	critical  float64 // how long the application waited on it
	taskTime  float64
	taskCores float64
	slots     float64 // tasks that could have run at once
	claimed   bool    // by one of the imbalance rules

	succeeded []status.TaskRef // see tasks
}

func (a *analysis) newStage(s *status.Stage, critical int64) *stage {
	from, to := s.FirstLaunchTime, cmp.Or(s.CompletionTime, a.end)
	cores := float64(facts.TaskCores(a.app, s))
	return &stage{
		Stage: s, app: a.app, from: from, to: to, critical: float64(critical),
		taskTime: float64(facts.TaskTime(s)), taskCores: cores, slots: max(1, a.held.Mean(from, to)/cores),
	}
}

func (s *stage) duration() float64 { return float64(s.to - s.from) }

// tasks returns those that succeeded.
func (s *stage) tasks() []status.TaskRef {
	if s.succeeded == nil {
		s.succeeded = s.app.SucceededTasks(s.Stage)
	}
	return s.succeeded
}

func (s *stage) median(tasks []status.TaskRef, metric status.Metric) int64 {
	return status.Quantiles(s.app.TaskMetrics(nil, tasks, metric), 0.5)[0]
}

func (s *stage) readsShuffle() bool {
	return s.Totals.Get(status.ShuffleReadBytes) > s.Totals[status.InputBytes]
}

// tail is how much sooner the application would have gone on, had the stage's work been spread over all slots.
func (s *stage) tail() float64 { return max(0, min(s.critical, s.duration()-s.taskTime/s.slots)) }

func (s *stage) place(c cost, change, format string, args ...any) place {
	text := fmt.Sprintf("Stage %s (%s): %s.", facts.StageNumber(s.ID, s.Attempt),
		facts.StageLabel(s.app, s.Stage), fmt.Sprintf(format, args...))
	return place{c, text, facts.StageLink(s.ID, s.Attempt), change}
}

// claim returns the cost of the delay that a stage's imbalance caused, and keeps later rules from reporting the stage.
func (a *analysis) claim(s *stage, delay float64) cost {
	s.claimed = true
	a.idleExplained += s.critical * max(0, a.held.Mean(s.from, s.to)-a.busy.Mean(s.from, s.to))
	return a.delay(delay, s.from, s.to)
}
