package fleet

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
)

// Ranking is the runs of a period, singly and in groups.
type Ranking struct {
	By      Measure `json:"by"`
	Total   Usage   `json:"total"`
	Pending int     `json:"pending"` // runs of the period that have no summary yet, and are left out
	// Unreadable counts the runs that are left out because their logs could not be replayed.
	Unreadable int `json:"unreadable,omitzero"`

	Applications []Run   `json:"applications"`
	Users        []Group `json:"users"`
	Names        []Group `json:"names"` // those that recur, each with its trend
}

// Usage is what some runs cost, and how many failed.
type Usage struct {
	Runs       int `json:"runs"`
	Failures   int `json:"failures"` // runs whose outcome is failed
	FailedJobs int `json:"failedJobs"`

	// These sum up the runs whose logs tell them, and are absent if none does.
	CoreHours     events.Opt[float64] `json:"coreHours"`
	IdleCoreHours events.Opt[float64] `json:"idleCoreHours"`
	Unmeasured    int                 `json:"unmeasured"` // runs whose idle time is not known

	measuredHours float64 // the core-hours of the other runs
}

// Run is one attempt at an application.
type Run struct {
	ID        string        `json:"id"`
	AttemptID string        `json:"attemptId,omitempty"`
	Name      string        `json:"name"`
	User      string        `json:"user"`
	StartTime int64         `json:"startTime"`
	Duration  int64         `json:"duration"`
	Outcome   facts.Outcome `json:"outcome"`
	Cause     string        `json:"cause,omitempty"`
	Usage
}

// Group is the runs of one user, or of one recurring name.
type Group struct {
	Name string `json:"name"`
	Usage
	Trend *Trend `json:"trend,omitempty"`

	attempts []*apps.Attempt
}

// IdleShare returns the share of the core time that was idle, from 0 to 1, in the runs whose logs tell it.
func (u Usage) IdleShare() float64 {
	if u.measuredHours == 0 {
		return 0
	}
	return u.IdleCoreHours.Value / u.measuredHours
}

func (u *Usage) add(other Usage) {
	u.Runs += other.Runs
	u.Failures += other.Failures
	u.FailedJobs += other.FailedJobs
	u.CoreHours, u.IdleCoreHours = sum(u.CoreHours, other.CoreHours), sum(u.IdleCoreHours, other.IdleCoreHours)
	u.Unmeasured += other.Unmeasured
	u.measuredHours += other.measuredHours
}

func sum(a, b events.Opt[float64]) events.Opt[float64] {
	return events.Opt[float64]{Value: a.Value + b.Value, Valid: a.Valid || b.Valid}
}

func hours(millis events.Opt[int64]) events.Opt[float64] {
	return events.Opt[float64]{Value: float64(millis.Value) / 3_600_000, Valid: millis.Valid}
}

// compare orders two usages by the measure, the greater first.
func (m Measure) compare(a, b Usage) int {
	byCost := cmp.Compare(b.CoreHours.Value, a.CoreHours.Value)
	switch m {
	case IdleCoreHours:
		return cmp.Or(cmp.Compare(b.IdleCoreHours.Value, a.IdleCoreHours.Value), byCost)
	case Failures:
		return cmp.Or(cmp.Compare(b.Failures, a.Failures), cmp.Compare(b.FailedJobs, a.FailedJobs), byCost)
	}
	return byCost
}

// Rank ranks applications. Every attempt counts as a run, since each was paid for.
func Rank(applications iter.Seq[*apps.Application], q Query) *Ranking {
	r := &Ranking{By: q.By, Applications: []Run{}}
	users, names := groups{}, groups{}
	recurring := map[string]*Group{} // by the whole name, since taking out its dates is slow
	for app := range applications {
		for _, attempt := range app.Attempts {
			if attempt.Summary == nil {
				switch {
				case !q.covers(cmp.Or(attempt.EndTime, attempt.LastUpdated)):
				case attempt.Failure != "":
					r.Unreadable++
				default:
					r.Pending++
				}
			} else if q.covers(cmp.Or(attempt.EndTime, attempt.Summary.LastEventTime)) {
				run := newRun(attempt, q.Now)
				r.Total.add(run.Usage)
				r.Applications = insertRun(r.Applications, run, q)
				users.named(run.User).add(run.Usage)
				name := recurring[run.Name]
				if name == nil {
					name = names.named(facts.Recurring(run.Name))
					recurring[run.Name] = name
				}
				name.add(run.Usage)
				name.attempts = append(name.attempts, attempt)
			}
		}
	}
	maps.DeleteFunc(names, func(_ string, g *Group) bool { return g.Runs < 2 })
	r.Users, r.Names = users.top(q), names.top(q)
	for i := range r.Names {
		r.Names[i].Trend = newTrend(r.Names[i].attempts, q.Now)
	}
	return r
}

func newRun(attempt *apps.Attempt, now time.Time) Run {
	s := attempt.Summary.At(now)
	run := Run{
		ID: attempt.ID, AttemptID: attempt.AttemptID, Name: attempt.Name, User: attempt.User,
		StartTime: attempt.StartTime, Duration: s.Duration, Outcome: s.Outcome, Cause: s.Cause,
		Usage: Usage{Runs: 1, FailedJobs: s.FailedJobs, CoreHours: hours(s.CoreTimeHeld), IdleCoreHours: hours(s.CoreTimeIdle())},
	}
	if run.IdleCoreHours.Valid {
		run.measuredHours = run.CoreHours.Value
	} else {
		run.Unmeasured = 1
	}
	if s.Outcome == facts.Failed {
		run.Failures = 1
	}
	return run
}

// insertRun adds run to top, which it keeps sorted and no longer than the query's limit.
func insertRun(top []Run, run Run, q Query) []Run {
	ranksHigher := func(i int) bool {
		return cmp.Or(q.By.compare(run.Usage, top[i].Usage), cmp.Compare(top[i].StartTime, run.StartTime)) < 0
	}
	if len(top) == q.Limit && !ranksHigher(q.Limit-1) {
		return top
	}
	top = slices.Insert(top, sort.Search(len(top), ranksHigher), run)
	return top[:min(len(top), q.Limit)]
}

type groups map[string]*Group

func (g groups) named(name string) *Group {
	group := g[name]
	if group == nil {
		group = &Group{Name: name}
		g[name] = group
	}
	return group
}

func (g groups) top(q Query) []Group {
	all := slices.SortedFunc(maps.Values(g), func(a, b *Group) int {
		return cmp.Or(q.By.compare(a.Usage, b.Usage), cmp.Compare(a.Name, b.Name))
	})
	top := make([]Group, min(len(all), q.Limit))
	for i := range top {
		top[i] = *all[i]
	}
	return top
}
