package fleet_test

import (
	"fmt"
	"iter"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/fleet"
	"github.com/sparklog/sparklog/status"
)

const hour = 3_600_000

var now = time.Date(2026, 3, 31, 12, 0, 0, 0, time.UTC)

// run ended some days ago, and held one core for some hours.
func run(id, name, user string, daysAgo int, held, idle int64, outcome facts.Outcome) *apps.Attempt {
	end := now.AddDate(0, 0, -daysAgo).UnixMilli()
	a := &apps.Attempt{Info: status.Info{ID: id, Name: name, User: user, StartTime: end - held*hour, EndTime: end}}
	if outcome != "" {
		a.Summary = &facts.Summary{
			Outcome: outcome, Duration: held * hour,
			CoreTimeHeld: events.Some(held * hour), CoreTimeBusy: events.Some((held - idle) * hour),
		}
	}
	return a
}

var attempts = []*apps.Attempt{
	run("old", "etl 2026-01-01", "ann", 89, 9, 0, facts.Succeeded),
	run("a", "etl 2026-03-27", "ann", 4, 2, 0, facts.Succeeded),
	run("b", "etl 2026-03-28", "bob", 3, 1, 0, facts.Failed),
	run("c", "etl 2026-03-29", "ann", 2, 3, 1, facts.Succeeded),
	run("shell", "shell", "cy", 1, 4, 4, facts.Succeeded),
	run("new", "etl 2026-03-31", "dee", 0, 1, 0, ""),
}

func applications(attempts []*apps.Attempt) iter.Seq[*apps.Application] {
	var all []*apps.Application
	for _, a := range attempts {
		all = append(all, &apps.Application{ID: a.ID, Attempts: []*apps.Attempt{a}})
	}
	return slices.Values(all)
}

func parse(params string) (fleet.Query, error) {
	values, _ := url.ParseQuery(params)
	return fleet.ParseQuery(values, now)
}

func TestRank(t *testing.T) {
	for params, want := range map[string]string{
		"":                              "[shell c a b] [ann cy bob] [4 1 0 10 5] 1",
		"by=idleCoreHours":              "[shell c a b] [cy ann bob] [4 1 0 10 5] 1",
		"by=failures&limit=2":           "[b shell] [bob ann] [4 1 0 10 5] 1",
		"period=all":                    "[old shell c a b] [ann cy bob] [5 1 0 19 5] 1",
		"period=36h":                    "[shell] [cy] [1 0 0 4 4] 1",
		"from=2026-03-28&to=2026-03-29": "[c b] [ann bob] [2 1 0 4 1] 0",
		"period=1d&to=2026-03-28":       "[b] [bob] [1 1 0 1 0] 0",
	} {
		q, err := parse(params)
		if err != nil {
			t.Fatal(err)
		}
		r := fleet.Rank(applications(attempts), q)
		total := []any{r.Total.Runs, r.Total.Failures, r.Total.FailedJobs, r.Total.CoreHours.Value, r.Total.IdleCoreHours.Value}
		var ids, users []string
		for _, run := range r.Applications {
			ids = append(ids, run.ID)
		}
		for _, user := range r.Users {
			users = append(users, user.Name)
		}
		if got := fmt.Sprint(ids, users, total, r.Pending); got != want {
			t.Errorf("%q: %s, want %s", params, got, want)
		}
	}
}

func TestARunWhoseWorkIsUnknownIsNeitherIdleNorBusy(t *testing.T) {
	unknown := run("unknown", "stream", "bob", 1, 6, 0, facts.Succeeded)
	unknown.Summary.CoreTimeBusy = events.Opt[int64]{}
	q, _ := parse("")
	r := fleet.Rank(applications([]*apps.Attempt{unknown, run("known", "etl", "ann", 1, 4, 2, facts.Succeeded)}), q)
	if r.Total.CoreHours.Value != 10 || r.Total.IdleShare() != 0.5 || r.Total.Unmeasured != 1 || r.Users[0].IdleCoreHours.Valid {
		t.Errorf("in all %+v, and by user %+v", r.Total, r.Users)
	}
}

func TestTrendLeavesOutFailedRuns(t *testing.T) {
	q, _ := parse("")
	names := fleet.Rank(applications(attempts), q).Names
	if len(names) != 1 || names[0].Name != "etl *" {
		t.Fatalf("%+v", names)
	}
	if trend := names[0].Trend; len(trend.Latest) != 3 || trend.Latest[0].ID != "a" || trend.DurationChange.Value != 0.5 {
		t.Errorf("%+v", trend)
	}
}

func TestBadQueriesNameTheParameter(t *testing.T) {
	for _, params := range []string{
		"by=cost", "limit=0", "limit=1001", "period=week", "period=-1d", "period=0h", "to=3/31",
		"from=2026-03-02&to=2026-03-01", "period=7d&from=2026-03-01",
	} {
		name, _, _ := strings.Cut(params, "=")
		if _, err := parse(params); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: %v", params, err)
		}
	}
}

func TestPreviousPrefersTheSameUser(t *testing.T) {
	for i, want := range []string{"", "old", "a", "a", "", "c"} {
		got := ""
		if previous := fleet.Previous(applications(attempts), attempts[i]); previous != nil {
			got = previous.ID
		}
		if got != want {
			t.Errorf("before %s: %q, want %q", attempts[i].ID, got, want)
		}
	}
}

func BenchmarkRank(b *testing.B) {
	var many []*apps.Attempt
	for i := range 50_000 {
		name := fmt.Sprintf("job %d 2026-03-%02d", i%500, i/500%30)
		many = append(many, run(fmt.Sprint(i), name, fmt.Sprint(i%40), i/500%30, int64(i%9), 0, facts.Succeeded))
	}
	all := applications(many)
	q, _ := parse("")
	for b.Loop() {
		fleet.Rank(all, q)
	}
}
