package pages_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/replay"
)

// The sample logs that tests look into.
const (
	sqlApp       = "/history/local-1798896146689/"
	rddApp       = "/history/local-1798896085886/"
	clusterApp   = "/history/app-20270102132406-0000/"
	streamingApp = "/history/local-1798896215175/"
	killedApp    = "/history/local-1798896364202/"
)

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTheOverviewLeadsFromAFailureToItsTaskAndQuery(t *testing.T) {
	h := samples(t).handler()
	const cause = "ZeroDivisionError: integer division or modulo by zero"
	overview := open(t, h, sqlApp)
	overview.says(t, "sql failed", "Why it failed "+cause, "Task 43 Stage 33 Job 20 Query 9")
	open(t, h, overview.link(t, "43")).says(t, "Task 43", "1 // 0", "Errors of tasks")
	open(t, h, overview.link(t, "9")).says(t, "Query 9", "Why it failed "+cause)
}

// The figures are those on Spark's own pages for these logs.
func TestPagesShowWhatHappened(t *testing.T) {
	h := samples(t).handler()
	for address, phrases := range map[string][]string{
		sqlApp + "jobs/":                         {"all 21 failed 1 succeeded 20"},
		sqlApp + "stages/":                       {"all 34 failed 1 succeeded 20 skipped 13"},
		sqlApp + "stages/stage/?id=10&attempt=0": {"93.0 MiB 1,505,000 records", "Spill 218.7 MiB 432.0 MiB in memory", "3 node local"},
		sqlApp + "storage/":                      {"In-memory table customers", "spark.eventLog.logBlockUpdates.enabled=true"},
		rddApp + "storage/":                      {"6 PythonRDD Memory Serialized 1x Replicated 5 100% 1249 B"},
		rddApp + "storage/rdd/?id=6":             {"rdd_6_4"},
		streamingApp + "StreamingQuery/":         {"counts", "Rows a second", "Batch duration", "kept updated removed", "Watermark gap"},
		clusterApp + "executors/?status=lost":    {"0 lost", "Command exited with code 137"},
		clusterApp:                               {"Executors 2 1 lost"},
	} {
		open(t, h, address).says(t, phrases...)
	}
}

func TestAKilledApplicationFallsSilent(t *testing.T) {
	h := samples(t).handler()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2027, 1, 2, 13, 30, 0, 0, time.UTC)))
		open(t, h, killedApp+"stages/").says(t, "killed running", "116 of 200 3 running")
		time.Sleep(time.Hour)
		open(t, h, killedApp+"stages/").says(t, "killed silent", "116 of 200 3 unfinished")
		open(t, h, killedApp).says(t, "Silent since 2027-01-02 13:26:36", "Left unfinished job 2")
		open(t, h, "/?outcome=silent").says(t, "local-1798896364202 silent since 2027-01-02 13:26")
	})
}

func TestListsAreSortedAndFilteredByTheURL(t *testing.T) {
	h := samples(t).handler()
	for _, c := range []struct {
		address, column string
		first           []string
	}{
		{"jobs/", "Job", []string{"20", "19"}},
		{"jobs/?sort=-duration", "Job", []string{"0", "7"}},
		{"jobs/?sort=-spill", "Spill", []string{"218.7 MiB", ""}},
		{"jobs/?sort=no-such-column&page=-3", "Job", []string{"20", "19"}},
		{"stages/?sort=-skew", "Skew", []string{"3.3×"}},
		{"stages/?sort=-status", "Stage", []string{"33"}},
		{"stages/?q=ZERODIVISION", "Stage", []string{"33"}},
		{"SQL/?q=sortmergejoin&sort=query", "Query", []string{"4"}},
		{"SQL/?status=failed", "Query", []string{"9"}},
		{"environment/?q=App.Name+sql", "Name", []string{"spark.app.name"}},
	} {
		equal(t, c.address, firstOf(open(t, h, sqlApp+c.address).column(c.column), len(c.first)), c.first)
	}
}

func firstOf(texts []string, n int) []string { return texts[:min(n, len(texts))] }

func TestSkewThatCostsTimeIsMarkedAndSortedFirst(t *testing.T) {
	h := providerOf(newStory("a").job(0, 1, 2, 2, 200).job(1, 1, 1000, 1000, 5000).job(2, 1, 7).job(3, 1, 100, 300).end()...).handler()
	d := open(t, h, "/history/a/stages/?sort=-skew")
	equal(t, "skews", d.column("Skew"), []string{"5.0×", "100.0×", "3.0×", ""})
	equal(t, "marked", d.withClass("marked"), []string{"5.0×"})
}

func TestThePlanMarksCostlyOperatorsAndOpensOnTheCostliest(t *testing.T) {
	h := samples(t).handler()
	d := open(t, h, sqlApp+"SQL/execution/?id=3")
	equal(t, "marked", d.withClass("marked"), []string{"WholeStageCodegen (2)", "HashAggregate", "Scan parquet", "BroadcastExchange"})
	equal(t, "its first metric", d.column("Total")[0], "2.2 s")
	open(t, h, d.link(t, "Scan parquet")).says(t, "number of output rows 1,500,000", "Ran in stage 3")

	text := open(t, h, d.link(t, "Open all of it as plain text"))
	if !strings.HasPrefix(text.Body.String(), "== Physical Plan ==") ||
		!strings.HasPrefix(text.Header().Get("Content-Type"), "text/plain") {
		t.Errorf("the plan's text is %.80q, of type %s", text.Body, text.Header().Get("Content-Type"))
	}
}

func TestAttempts(t *testing.T) {
	s := providerOf(newStory("plain").end()...)
	for _, attempt := range []string{"1", "2"} {
		s.add(storeOf(&events.ApplicationStart{AppID: "yarn", AttemptID: attempt, AppName: "try " + attempt, Time: epoch}))
	}
	h := s.handler()
	for address, name := range map[string]string{
		"/history/yarn": "try 2", "/history/yarn/jobs/": "try 2", "/history/yarn/1": "try 1", "/history/yarn/1/stages": "try 1",
		"/history/plain/1/": "nightly", "/history/plain/1/SQL/": "nightly", "/history/plain/2/StreamingQuery/": "nightly",
	} {
		equal(t, address, textOf(elements(open(t, h, address).root, "h1")[0]), name)
	}
	equal(t, "a tab", open(t, h, "/history/yarn/").link(t, "Environment"), "/history/yarn/2/environment/")
}

func TestWhatIsNotThereIsNamed(t *testing.T) {
	h := samples(t).handler()
	for address, phrase := range map[string]string{
		"/nowhere":                                   "no page at this address",
		"/static/none.js":                            "no page at this address",
		"/history/gone/jobs/":                        `no log of an application with the id "gone"`,
		sqlApp + "first/jobs/":                       `no attempt or page "first"`,
		sqlApp + "jobs/job/":                         "needs the number of a job",
		sqlApp + "jobs/job/?id=99":                   "no job 99",
		sqlApp + "stages/stage/?id=4294967296":       "no stage 4294967296",
		sqlApp + "stages/stage/?id=1&attempt=5":      "Stage 1 has no attempt 5",
		sqlApp + "SQL/execution/?id=-1":              "no query -1",
		sqlApp + "executors/?id=7":                   `no executor "7"`,
		sqlApp + "StreamingQuery/statistics/?id=abc": `run id "abc"`,
	} {
		d := get(t, h, address)
		equal(t, address, d.Code, http.StatusNotFound)
		d.says(t, phrase)
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil))
	equal(t, "a POST", w.Code, http.StatusMethodNotAllowed)
}

func TestAnApplicationThatDoesNotOpen(t *testing.T) {
	for _, c := range []struct {
		name   string
		refuse func(context.Context) error
		code   int
		phrase string
	}{
		{"forbidden", func(context.Context) error { return apps.ErrForbidden }, http.StatusForbidden, "You may not see"},
		{"deleted", func(context.Context) error { return apps.ErrNotFound }, http.StatusNotFound, "Not found"},
		{"unreadable", func(context.Context) error { return errors.New("disk on fire") }, http.StatusInternalServerError, "disk on fire"},
		{"slow", func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, http.StatusAccepted, "Reading the log of nightly 42%"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := providerOf(newStory("a").end()...)
			s.refuse = c.refuse
			d := get(t, s.handler(), "/history/a/jobs/")
			equal(t, c.name, d.Code, c.code)
			d.says(t, c.phrase)
		})
	}
}

func TestMissingEventsShowOnEveryPage(t *testing.T) {
	s := &fakeProvider{}
	opened := s.add(storeOf(newStory("a").job(0, 1, 5, 6).add(&events.Gap{Queue: "eventLog", Dropped: 1200, Time: epoch}).end()...))
	opened.Damage = replay.Damage{Count: 3, Problems: []eventlog.Problem{{File: "events_1", Line: 7, Cause: "not JSON"}}}
	for _, address := range everyPage(s) {
		d := open(t, s.handler(), address)
		d.says(t, "missing from this log in 3 places", "events_1, line 7: not JSON", "dropped 1,200 events")
		open(t, s.handler(), d.link(t, "See what is missing")).says(t, "The first 1 of 3", "events_1 7 not JSON", "eventLog 1,200")
	}
}

func TestAGapOfUnknownSizeIsNotShownAsNone(t *testing.T) {
	s := providerOf(newStory("a").add(&events.Gap{Queue: "nats", Time: epoch}).end()...)
	open(t, s.handler(), everyPage(s)[0]).says(t, "dropped an unknown number of events")
}

func TestStartupSteps(t *testing.T) {
	h := providerOf(newStory("a").add(
		&events.StartupStep{Number: 1, Name: "Listener bus", Duration: 250, Detail: "three queues"},
		&events.StartupStep{Number: 2, Name: "Web UI", Off: true, Detail: "spark.ui.enabled is false"}).end()...).handler()
	open(t, h, "/history/a/").says(t, "1 Listener bus done 0.25 ms three queues", "2 Web UI off spark.ui.enabled is false")
}

func TestALongSettingOpensWhole(t *testing.T) {
	long := strings.Repeat("lib.jar:", 500) + "last.jar"
	h := providerOf(newStory("a").add(&events.EnvironmentUpdate{SparkProperties: events.Properties{{Key: "spark.jars", Value: long}}}).
		end()...).handler()
	open(t, h, open(t, h, "/history/a/environment/").link(t, "Show all")).says(t, long)
}

func TestOnlyWebAddressesFromALogAreLinks(t *testing.T) {
	logs := events.MapOf(map[string]string{
		"plain": "http://node:8042/stdout", "secure": "HTTPS://node/stderr",
		"script": "javascript:alert(1)", "spaced": " javascript:alert(1)",
		"data": "data:text/html,x", "mail": "mailto:a@example.com",
		"relative": "/logout", "schemeless": "//node/x", "opaque": "http:logout",
	})
	var linked []string
	for _, log := range logs {
		h := providerOf(newStory("a").add(&events.ExecutorAdded{
			ExecutorID: "2", Info: events.ExecutorInfo{LogURLs: events.Properties{log}},
		}).end()...).handler()
		d := open(t, h, "/history/a/executors/?id=2")
		d.says(t, log.Key)
		for _, a := range elements(d.root, "a") {
			if textOf(a) == log.Key {
				linked = append(linked, attribute(a, "href"))
			}
		}
	}
	equal(t, "links", slices.Compact(linked), []string{"http://node:8042/stdout", "https://node/stderr"})
}

func TestALongDescriptionIsShownWhole(t *testing.T) {
	description := strings.Repeat("select a from t union ", 20) + "select the_end"
	s := newStory("a").job(0, 1, 5).end()
	for _, event := range s {
		switch properties := (events.Properties{{Key: "spark.job.description", Value: description}}); e := event.(type) {
		case *events.JobStart:
			e.Properties = properties
		case *events.StageSubmitted:
			e.Properties = properties
		}
	}
	for _, address := range []string{"jobs/job/?id=0", "stages/stage/?id=0"} {
		open(t, providerOf(s...).handler(), "/history/a/"+address).says(t, description)
	}
}
