package fleet

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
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

func newTrend(attempts []*apps.Attempt, now time.Time) *Trend {
	slices.SortFunc(attempts, func(a, b *apps.Attempt) int { return cmp.Compare(a.StartTime, b.StartTime) })
	t := &Trend{}
	for _, attempt := range attempts[max(0, len(attempts)-maxTrendRuns):] {
		t.Latest = append(t.Latest, newRun(attempt, now))
	}
	var durations, coreTimes []int64
	for _, attempt := range attempts {
		if s := attempt.Summary; s.Outcome == facts.Succeeded || s.Outcome == facts.FailedJobs {
			durations = append(durations, s.Duration)
			if s.CoreTimeHeld.Valid {
				coreTimes = append(coreTimes, s.CoreTimeHeld.Value)
			}
		}
	}
	t.DurationChange, t.CoreHoursChange = change(durations), change(coreTimes)
	return t
}

// change compares the median of the last third of the figures with that of the first third. It reorders them.
func change(figures []int64) (none events.Opt[float64]) {
	if len(figures) < 2 {
		return none
	}
	median := func(part []int64) float64 {
		slices.Sort(part)
		return (float64(part[(len(part)-1)/2]) + float64(part[len(part)/2])) / 2
	}
	third := max(1, len(figures)/3)
	first, last := median(figures[:third]), median(figures[len(figures)-third:])
	if first == 0 {
		return none
	}
	return events.Some(last/first - 1)
}

// Previous returns the run of the same recurring name that started last before
// attempt, by the same user if there is one. It returns nil if there is none.
func Previous(applications iter.Seq[*apps.Application], attempt *apps.Attempt) *apps.Attempt {
	name := facts.Recurring(attempt.Name)
	var latest, ofUser *apps.Attempt
	later := func(a, than *apps.Attempt) bool { return than == nil || a.StartTime > than.StartTime }
	for app := range applications {
		for _, other := range app.Attempts {
			itself := other.ID == attempt.ID && other.AttemptID == attempt.AttemptID
			if itself || other.StartTime >= attempt.StartTime || !later(other, ofUser) || facts.Recurring(other.Name) != name {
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
