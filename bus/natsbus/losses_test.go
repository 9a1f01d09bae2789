package natsbus_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func purge(t *testing.T, url string, options ...jetstream.StreamPurgeOpt) {
	t.Helper()
	testkit.Check(t, openStream(t, url).Purge(t.Context(), options...))
}

func purgeApp(t *testing.T, url, app string) {
	t.Helper()
	purge(t, url, jetstream.WithPurgeSubject("spark.events."+app+".>"))
}

// emptyByLimit tightens a limit of the stream until that is empty, and lifts it again.
func emptyByLimit(t *testing.T, url string, tighten func(*jetstream.StreamConfig)) {
	t.Helper()
	js, config := natstest.JetStream(t, url), openStream(t, url).CachedInfo().Config
	tight := config
	tighten(&tight)
	testkit.Must(js.UpdateStream(t.Context(), tight))
	awaitMessages(t, url, 0)
	testkit.Must(js.UpdateStream(t.Context(), config))
}

// account subscribes, and returns for each log its lines and gaps, as "a:1 a:[2+3]".
func account(t *testing.T, client *natsbus.Client, s natsbus.Subscription) string {
	t.Helper()
	var got []string
	s.OnGap = func(gap natsbus.Gap) error {
		got = append(got, fmt.Sprintf("%s:[%d+%d]", gap.Log.App, gap.First, gap.Count))
		return nil
	}
	testkit.Check(t, client.Subscribe(t.Context(), s, func(line natsbus.Line) error {
		got = append(got, fmt.Sprintf("%s:%d", line.Log.App, line.Number))
		return nil
	}))
	slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(a[:strings.Index(a, ":")], b[:strings.Index(b, ":")]) })
	return strings.Join(got, " ")
}

func TestADurableHearsOfTailsAndWholeLogsThatItMissedAndOfNothingElse(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, string){
		"age": func(t *testing.T, url string) {
			emptyByLimit(t, url, func(c *jetstream.StreamConfig) { c.MaxAge, c.Duplicates = 100*time.Millisecond, 100*time.Millisecond })
		},
		"bytes": func(t *testing.T, url string) {
			emptyByLimit(t, url, func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
		},
		"purge": func(t *testing.T, url string) { purge(t, url) },
		"purge by subject": func(t *testing.T, url string) {
			purgeApp(t, url, "a")
			purgeApp(t, url, "b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEachStream(t, func(t *testing.T, url string) {
				client, a := connect(t, url), sampleLines("a", 25)
				cases := []struct {
					s    natsbus.Subscription
					want string
				}{
					{want: "a:[13+13] b:[1+5] c:1 c:2 c:3"},
					{natsbus.Subscription{FromNow: true}, "a:[1+25] b:[1+5] c:1 c:2 c:3"}, // it never counted the first lines
					{natsbus.Subscription{Apps: []string{"b"}}, "b:[1+5]"},
					{natsbus.Subscription{Apps: []string{"read", "c"}}, "c:1 c:2 c:3"},
					{natsbus.Subscription{Apps: []string{"read"}}, ""},
					{natsbus.Subscription{Events: []string{jobEnd}}, "a:[2+1]"},
					{natsbus.Subscription{Events: []string{jobEnd, applicationEnd}}, "a:[2+1] a:[1+1] b:[1+1] c:3"},
					{natsbus.Subscription{Apps: []string{"b"}, Events: []string{jobEnd}}, ""},
					{natsbus.Subscription{Events: []string{"other", "another"}}, ""},
					{natsbus.Subscription{Apps: []string{"a"}, Events: []string{"SparkListenerApplicationStart"}}, ""},
				}
				publish(t, client, writeLog(t, sampleLines("read", 12)))
				publish(t, client, writeLog(t, a[:12]))
				for i := range cases {
					cases[i].s.Durable = fmt.Sprint("d", i)
					subscribe(t, client, cases[i].s)
				}
				publish(t, client, writeLog(t, a))
				publish(t, client, writeLog(t, sampleLines("b", 5)))
				lose(t, url)
				publish(t, client, writeLog(t, sampleLines("c", 3)))
				for _, c := range cases {
					for _, want := range []string{c.want, ""} {
						if got := account(t, client, c.s); got != want {
							t.Errorf("%+v: got %q, want %q", c.s, got, want)
						}
					}
				}
			})
		})
	}
}

func TestLinesThatExpireAfterTheyWereReadAreNoGap(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, lines := connect(t, url), sampleLines("a", 22)
		subscriptions := map[string]natsbus.Subscription{
			"a:20 a:21 a:22": {Durable: "all"},
			"a:20":           {Durable: "one", Events: []string{jobEnd}},
			"a:20 a:22":      {Durable: "two", Events: []string{jobEnd, applicationEnd}},
			"a:22":           {Durable: "late", Events: []string{applicationEnd}, FromNow: true},
			"a:21":           {Durable: "steps", Events: []string{"test.Step"}, FromNow: true},
		}
		publish(t, client, writeLog(t, lines[:19]))
		for _, s := range subscriptions {
			subscribe(t, client, s)
		}
		publish(t, client, writeLog(t, lines))
		purge(t, url, jetstream.WithPurgeSequence(20))
		for want, s := range subscriptions {
			if got := account(t, client, s); got != want {
				t.Errorf("%+v: got %q, want %q", s, got, want)
			}
		}
	})
}

func TestASlowFollowerHearsOfWhatLeftTheStreamAheadOfIt(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, filler := connect(t, url), fmt.Sprintf(`{"Event":"test.Step","text":%q}`, strings.Repeat("x", 512<<10))
		publish(t, client, writeLog(t, slices.Concat(sampleLines("a", 3)[:2], slices.Repeat([]string{filler}, 60))))
		publish(t, client, writeLog(t, sampleLines("b", 5)))
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		var lines, missing int64
		s := natsbus.Subscription{Follow: true, OnGap: func(gap natsbus.Gap) error {
			missing += gap.Count
			if gap.Log.App == "b" {
				stop()
			}
			return nil
		}}
		err := client.Subscribe(ctx, s, func(natsbus.Line) error {
			lines++
			if lines == 1 {
				purge(t, url)
			}
			return nil
		})
		if !errors.Is(err, context.Canceled) || missing <= 5 || lines+missing != 62+5 {
			t.Errorf("%d lines came and %d were declared missing: %v", lines, missing, err)
		}
	})
}

func TestALiveLogIsInTheLedger(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL
	client, s := connect(t, url), natsbus.Subscription{Durable: "d", Events: []string{jobEnd}}
	publish(t, client, writeLog(t, sampleLines("first", 3)))
	subscribe(t, client, s)
	app := startApplication(t, withFile(t, url), "app")
	app.runJobs(4)
	ledger := testkit.Must(natstest.JetStream(t, url).Stream(t.Context(), streamName+"_SENT"))
	natstest.Await(t, "the entry of a running application", func() error {
		msg, err := ledger.GetLastMsgForSubject(t.Context(), "sparklog.sent.SPARK_EVENTS.app._")
		if err == nil && !strings.Contains(string(msg.Data), `"lines":10,`) {
			err = errors.New(string(msg.Data))
		}
		return err
	})
	testkit.Check(t, app.stop())
	config := openStream(t, url).CachedInfo().Config
	config.MaxAge, config.Duplicates = 100*time.Millisecond, 100*time.Millisecond
	testkit.Must(natstest.JetStream(t, url).UpdateStream(t.Context(), config))
	awaitMessages(t, url, 0)
	if got := account(t, client, s); got != "app:[1+4]" {
		t.Errorf("got %q", got)
	}
	if got := publish(t, client, app.logger.Location()); got.Sent != 0 || got.Expired != 11 {
		t.Errorf("publishing its file after it expired: %+v", got)
	}
}

func TestALossThatTheLedgerDoesNotExplainIsAGapOfTheStream(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("a", 9)
	stream, js, client := plainStream(t, url, 1), natstest.JetStream(t, url), connect(t, url)
	put(t, js, "a", lines, 1, 2, 3)
	// A durable as release 0.1.0 made it, after it had read three lines.
	testkit.Must(stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable: "old", Description: "sparklog: applications [*], events [*]", FilterSubject: "spark.events.*.*.*",
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 4, AckPolicy: jetstream.AckExplicitPolicy,
	}))
	put(t, js, "a", lines, 4)
	old, filtered := natsbus.Subscription{Durable: "old"}, natsbus.Subscription{Durable: "filtered", Events: []string{jobEnd}}
	if got := account(t, client, old) + account(t, client, filtered); got != "a:4" {
		t.Errorf("got %q", got)
	}
	put(t, js, "a", lines, 5, 6)
	purge(t, url)
	for _, s := range []natsbus.Subscription{old, filtered} {
		if first, second := account(t, client, s), account(t, client, s); first != ":[5+2]" || second != "" {
			t.Errorf("%s: got %q, then %q", s.Durable, first, second)
		}
	}
}

func TestADurableOfTheFirstReleaseHearsOfAPurge(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL
	client := connect(t, url)
	publish(t, client, writeLog(t, sampleLines("a", 3)))
	subscriptions := map[string]natsbus.Subscription{"*": {Durable: "all"}, "b": {Durable: "b", Apps: []string{"b"}}}
	for app, s := range subscriptions {
		consumer := testkit.Must(openStream(t, url).CreateConsumer(t.Context(), jetstream.ConsumerConfig{
			Durable: s.Durable, Description: "sparklog: applications [" + app + "], events [*]",
			FilterSubject: "spark.events." + app + ".*.*",
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 1, AckPolicy: jetstream.AckExplicitPolicy,
		}))
		for range consumer.CachedInfo().NumPending {
			testkit.Check(t, testkit.Must(consumer.Next()).DoubleAck(t.Context()))
		}
	}
	publish(t, client, writeLog(t, sampleLines("b", 4)))
	purge(t, url)
	for _, s := range subscriptions {
		if got := account(t, client, s); got != "b:[1+4]" {
			t.Errorf("%s: got %q", s.Durable, got)
		}
	}
}

func TestALogThatIsPurgedAndSentAnewIsDeliveredAnew(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, durable := connect(t, url), natsbus.Subscription{Durable: "d"}
		publish(t, client, writeLog(t, sampleLines("a", 3)))
		subscribe(t, client, durable)
		got := follow(t, client, natsbus.Subscription{})
		got.await(t, "1 2 3")
		purgeApp(t, url, "a")
		publish(t, client, writeLog(t, sampleLines("a", 5)))
		got.await(t, "1 2 3 1 2 3 4 5")
		if got := subscribe(t, client, durable); got.String() != numbers(1, 5) {
			t.Errorf("the durable got %s", got)
		}
	})
}

func TestAnotherUsersLogCannotTakeAnID(t *testing.T) {
	t.Parallel()
	url, alice := natstest.Start(t).URL, sampleLines("app", 9)
	alice[1] = strings.Replace(alice[1], "sample", "*********(redacted)", 1)
	bob := slices.Clone(alice)
	bob[1] = strings.Replace(bob[1], `"User":"u"`, `"User":"bob"`, 1)
	client := connect(t, url)
	publish(t, client, writeLog(t, alice[:6]))
	refused := func(when string) {
		t.Helper()
		nameless := writeFile(t, filepath.Join(t.TempDir(), "app"), text(slices.Concat(bob[:1], bob[2:3], bob[2:])))
		for _, path := range []string{writeLog(t, bob), writeLog(t, bob[:3]), nameless} {
			if got, err := tryPublish(t.Context(), client, path, false); !errors.Is(err, natsbus.ErrDifferentLog) {
				t.Errorf("%s: got %+v and %v", when, got, err)
			}
		}
	}
	refused("with the whole log in the stream")
	purge(t, url, jetstream.WithPurgeSequence(5))
	refused("without its start")
	config := openStream(t, url).CachedInfo().Config
	config.MaxAge, config.Duplicates = 100*time.Millisecond, 100*time.Millisecond
	testkit.Must(natstest.JetStream(t, url).UpdateStream(t.Context(), config))
	awaitMessages(t, url, 0)
	refused("after it expired")
}
