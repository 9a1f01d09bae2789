package pages_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/web/pages"
	"github.com/sparklog/sparklog/status"
)

const hour = 3_600_000

func listed(id, name, user string, start, duration int64, outcome facts.Outcome) *apps.Application {
	attempt := &apps.Attempt{
		Info:      status.Info{ID: id, Name: name, User: user, StartTime: start, EndTime: start + duration, SparkVersion: "4.1.2"},
		Completed: true, LogSize: duration,
	}
	if outcome != "" {
		attempt.Summary = &facts.Summary{
			Outcome: outcome, Jobs: 1, Duration: duration, LastEventTime: start + duration,
			CoreTimeHeld: events.Some(4 * duration), CoreTimeBusy: events.Some(duration),
		}
	}
	if outcome == facts.Running {
		attempt.EndTime, attempt.Completed = 0, false
	}
	return &apps.Application{ID: id, Attempts: []*apps.Attempt{attempt}}
}

func (d document) ids() (ids []string) {
	for _, text := range d.column("Name") {
		ids = append(ids, text[strings.LastIndex(text, " ")+1:])
	}
	return ids
}

func TestTheListOfApplications(t *testing.T) {
	s := &fakeProvider{list: []*apps.Application{
		listed("a", "Daily ETL", "ada", epoch, hour/2, facts.Succeeded),
		listed("b", "daily report", "bob", epoch+11*hour, 2*hour, facts.Failed),
		listed("c", "Überweisungen", "Ada", epoch+24*hour, 1000, facts.FailedJobs),
		listed("d", "backfill", "adam", epoch-24*hour, 7*hour, facts.Running),
		listed("e", "stream", "bob", time.Now().UnixMilli(), 0, facts.Running),
		listed("f", "adhoc", "eve", epoch+hour, 2000, ""),
	}}
	s.list[4].Latest().StartTime = epoch + 48*hour
	for query, want := range map[string]string{
		"":                                  "e c b f a d",
		"sort=name":                         "f d a b e c",
		"sort=-duration":                    "d b a f c e",
		"sort=-outcome":                     "b c d e a f",
		"q=DAILY":                           "b a",
		"q=daily+bob":                       "b",
		"q=ÜBER":                            "c",
		"user=ada":                          "c a",
		"longer=1h":                         "b d",
		"outcome=failed":                    "b",
		"outcome=finished-with-failed-jobs": "c",
		"outcome=silent":                    "d",
		"outcome=running":                   "e",
		"outcome=not-read-yet":              "f",
		"showIncomplete=true":               "e d",
		"from=2026-01-01&to=2026-01-01":     "b f a",
		"from=2026-01-02&to=2026-01-02&zone=Asia/Tokyo": "c b",
		"from=soon&longer=ages&zone=../x":               "e c b f a d",
	} {
		equal(t, query, strings.Join(open(t, s.handler(), "/?"+query).ids(), " "), want)
	}

	d := open(t, pages.New(s, pages.Options{Title: "Production", MaxApplications: 2}), "/")
	equal(t, "with a limit", d.ids(), []string{"e", "b", "a", "d"})
	d.says(t, "Applications · Production", "limited to the latest 2")
}

func TestTheListFollowsItsProvider(t *testing.T) {
	s := fleet(3, 1)
	h := s.handler()
	for round := range 20 {
		id := fmt.Sprint("new", round)
		s.list = []*apps.Application{s.list[2], listed(id, "n", "u", epoch, 1, facts.Failed), s.list[0]}
		equal(t, "ids", open(t, h, "/?sort=spark").ids(), []string{s.list[0].ID, id, s.list[2].ID})
		s.list[1] = listed(id, "n", "u", epoch, 1, facts.Succeeded)
		equal(t, "the outcome", open(t, h, "/?sort=spark").column("Outcome")[1], "succeeded")
	}
}

// fleet makes up applications whose names repeat and share a long start, as scheduled jobs' do.
// They lie in memory in the list's order, as a catalog's do.
func fleet(n int, seed uint64) *fakeProvider {
	random, s := rand.New(rand.NewPCG(seed, 1)), &fakeProvider{}
	outcomes := []facts.Outcome{facts.Succeeded, facts.Succeeded, facts.Failed, facts.FailedJobs, facts.Running, ""}
	for i := range n {
		s.list = append(s.list, listed(
			fmt.Sprintf("application_1767268800000_%06d", i),
			fmt.Sprintf("com.example.%sJob%d", []string{"Etl", "etl", "Report"}[i%3], random.IntN(500)),
			fmt.Sprint("user", random.IntN(40)), epoch+random.Int64N(2000*hour),
			random.Int64N(100)*hour/10, outcomes[random.IntN(len(outcomes))]))
	}
	return s
}

func TestAnyPageOfAListIsThatOfTheWholeListSorted(t *testing.T) {
	t.Parallel()
	orders := map[string]func(a, b *apps.Attempt) int{
		"name":    func(a, b *apps.Attempt) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) },
		"-user":   func(a, b *apps.Attempt) int { return cmp.Compare(b.User, a.User) },
		"started": func(a, b *apps.Attempt) int { return cmp.Compare(a.StartTime, b.StartTime) },
		"-log":    func(a, b *apps.Attempt) int { return cmp.Compare(b.LogSize, a.LogSize) },
		"spark":   func(_, _ *apps.Attempt) int { return 0 },
	}
	rapid.Check(t, func(r *rapid.T) {
		n := rapid.IntRange(1, 3000).Draw(r, "applications")
		s, page := fleet(n, rapid.Uint64().Draw(r, "seed")), rapid.IntRange(0, (n-1)/50).Draw(r, "page")
		order := rapid.SampledFrom([]string{"name", "-user", "started", "-log", "spark"}).Draw(r, "order")
		var want []string
		for _, app := range slices.SortedStableFunc(slices.Values(s.list),
			func(a, b *apps.Application) int { return orders[order](a.Latest(), b.Latest()) }) {
			want = append(want, app.ID)
		}
		h, address := s.handler(), fmt.Sprintf("/?sort=%s&page=%d", order, page+1)
		if rapid.Bool().Draw(r, "a stale order is cached") {
			slices.Reverse(s.list)
			open(t, h, address)
			slices.Reverse(s.list)
		}
		got, want := open(t, h, address).ids(), firstOf(want[50*page:], 50)
		if !slices.Equal(got, want) {
			r.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSkippedAndDamagedLogsAreOneClickFromTheList(t *testing.T) {
	dir := t.TempDir()
	log, err := os.ReadFile(filepath.Join(sampleLogs, "local-1798896085886"))
	testkit.Check(t, err)
	testkit.Check(t,
		os.WriteFile(filepath.Join(dir, "damaged"), []byte(strings.Replace(string(log), `"SparkListenerTaskEnd"`, `oops`, 1)), 0o600))
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("buy milk\n"), 0o600))
	h := serveLogs(t, dir)
	testkit.Eventually(t, "the logs are read", func() bool { return !strings.Contains(open(t, h, "/").Body.String(), "not read yet") })
	d := open(t, h, open(t, h, "/").link(t, "Skipped and damaged 2"))
	d.says(t, "notes.txt", "not an event log")
	open(t, h, d.link(t, "1 place")).says(t, "Damage to the log", "damaged")
}
