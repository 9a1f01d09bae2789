package fleet

import (
	"cmp"
	"iter"
	"slices"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/insight"
)

// Trend is how the runs of one name have gone.
type Trend struct {
	Latest []Run `json:"latest"` // the oldest first

	// The median of the last third of the runs that got to their end, against the median
	// of the first third: 0.5 is half as much again. Absent with fewer than two such runs.
	DurationChange  events.Opt[float64] `json:"durationChange"`
	CoreHoursChange events.Opt[float64] `json:"coreHoursChange"`
}

const maxTrendRuns = 30

func newTrend(runs []*Run) *Trend {
	slices.SortFunc(runs, func(a, b *Run) int { return cmp.Compare(a.StartTime, b.StartTime) })
	t := &Trend{}
	for _, run := range runs[max(0, len(runs)-maxTrendRuns):] {
		t.Latest = append(t.Latest, *run)
	}
	whole := slices.DeleteFunc(slices.Clone(runs), func(run *Run) bool {
		return run.Outcome != insight.Succeeded && run.Outcome != insight.FailedJobs
	})
	t.DurationChange = change(whole, func(run *Run) float64 { return float64(run.Duration) })
	costed := slices.DeleteFunc(whole, func(run *Run) bool { return !run.CoreHours.Valid })
	t.CoreHoursChange = change(costed, func(run *Run) float64 { return run.CoreHours.Value })
	return t
}

func change(runs []*Run, figure func(*Run) float64) (none events.Opt[float64]) {
	if len(runs) < 2 {
		return none
	}
	median := func(runs []*Run) float64 {
		sorted := slices.SortedFunc(slices.Values(runs), func(a, b *Run) int { return cmp.Compare(figure(a), figure(b)) })
		return (figure(sorted[(len(sorted)-1)/2]) + figure(sorted[len(sorted)/2])) / 2
	}
	third := max(1, len(runs)/3)
	first, last := median(runs[:third]), median(runs[len(runs)-third:])
	if first == 0 {
		return none
	}
	return events.Some(last/first - 1)
}

// Previous returns the run of the same recurring name that started last before
// attempt, by the same user if there is one. It returns nil if there is none.
func Previous(applications iter.Seq[*apps.Application], attempt *apps.Attempt) *apps.Attempt {
	name := insight.Recurring(attempt.Name)
	var latest, ofUser *apps.Attempt
	later := func(a, than *apps.Attempt) bool { return than == nil || a.StartTime > than.StartTime }
	for app := range applications {
		for _, other := range app.Attempts {
			itself := other.ID == attempt.ID && other.AttemptID == attempt.AttemptID
			if itself || other.StartTime >= attempt.StartTime || !later(other, ofUser) || insight.Recurring(other.Name) != name {
				continue
			}
			if other.User == attempt.User {
				ofUser = other
			} else if later(other, latest) {
				latest = other
			}
		}
	}
	return cmp.Or(ofUser, latest)
}
