package natsbus_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func TestSparksLogsComeBackOnceHoweverOftenPublished(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client := connect(t, url)
		source, err := eventlog.OpenSource(t.Context(), "../../testdata/logs", nil)
		testkit.Check(t, err)
		defer source.Close()
		logs, _, err := source.List(t.Context())
		testkit.Check(t, err)
		if len(logs) < 10 {
			t.Fatalf("only %d logs", len(logs))
		}
		var total int
		for _, log := range logs {
			want := redactedLines(t, log)
			first, second := publish(t, client, log.Path), publish(t, client, log.Path)
			if first.Sent != int64(len(want)) || second.Sent != 0 || second.Lines != first.Lines {
				t.Errorf("%s has %d lines: %+v, then %+v", log.Path, len(want), first, second)
			}
			sameLines(t, subscribe(t, client, natsbus.Subscription{Apps: []string{first.Log.App}}).lines, want)
			total += len(want)
		}
		if stored := openStream(t, url).CachedInfo().State.Msgs; stored != uint64(total) {
			t.Errorf("%d messages for %d lines", stored, total)
		}
	})
}

func TestMessagesFollowTheContract(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client := connect(t, url)
		publish(t, client, writeLog(t, []string{
			`{"Event":"SparkListenerApplicationStart","App Name":"n","App ID":"a.b *>é","Timestamp":1,"User":"u","App Attempt ID":"_"}`,
			`{"Event":"x.Y$Z","Properties":{"my.password":"hunter2"}}`, ``, `assword":"hunter2"}}`, `{"Event":"x.Y$Z"}`,
		}))
		var got []string
		for _, m := range storedMessages(t, url)[1:] {
			got = append(got, fmt.Sprintf("%s %s %s%s", m.Subject(), m.Headers().Get("Spark-Seq"), m.Headers().Get("Spark-Lost"), m.Data()))
		}
		const log = "spark.events.a%2Eb%20%2A%3E%C3%A9.%5F."
		if diff := cmp.Diff([]string{
			log + `x%2EY%24Z 2 1 {"Event":"x.Y$Z","Properties":{"my.password":"*********(redacted)"}}`,
			log + `x%2EY%24Z 3 2 badLine{"Event":"x.Y$Z"}`,
		}, got); diff != "" {
			t.Error(diff)
		}
		filter := natsbus.Subscription{Apps: []string{"a.b *>é"}, Events: []string{"x.Y$Z"}}
		if got := subscribe(t, client, filter); got.String() != "2 [3+0badLine] 3" {
			t.Errorf("got %s", got)
		}
	})
}

func TestALongLineTravelsInParts(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		lines := sampleLines("app", 6)
		lines[3] = `{"Event":"test.Step","plan":"` + strings.Repeat("0123456789é", 600_000) + `"}`
		client, path := connect(t, url), writeLog(t, lines)
		publish(t, client, path)
		var parts []string
		for _, m := range storedMessages(t, url) {
			parts = append(parts, m.Headers().Get("Spark-Part"))
		}
		if got := strings.Join(parts, " "); got != "   1/7 2/7 3/7 4/7 5/7 6/7 7/7  " {
			t.Errorf("got the parts %q", got)
		}
		stream := openStream(t, url)
		testkit.Check(t, stream.DeleteMsg(t.Context(), 6))
		if got := subscribe(t, client, natsbus.Subscription{}); got.String() != "1 2 3 [4+1] 5 6" {
			t.Errorf("without a part: %s", got)
		}
		publish(t, client, path)
		sameLines(t, subscribe(t, client, natsbus.Subscription{}).lines, lines)
		sameLines(t, readLog(t, url+"/app"), lines)

		config := stream.CachedInfo().Config
		config.MaxMsgSize = 100_000
		_, err := natstest.JetStream(t, url).UpdateStream(t.Context(), config)
		testkit.Check(t, err)
		if again := publish(t, client, path); again.Sent != 0 || len(storedMessages(t, url)) != len(parts) {
			t.Errorf("under a lower limit: %+v", again)
		}
	})
}

func TestPublishFillsHolesButNotWhatExpired(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("app", 12)
	stream, client := plainStream(t, url, 1), connect(t, url)
	put(t, natstest.JetStream(t, url), "app", lines, 1, 2, 3, 4, 7, 6, 10)
	testkit.Check(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(4)))
	if got := publish(t, client, writeLog(t, lines)); got.Sent != 5 || len(storedMessages(t, url)) != 9 {
		t.Errorf("got %+v", got)
	}
	if got := subscribe(t, client, natsbus.Subscription{}); got.String() != "[1+3] "+numbers(4, 12) {
		t.Errorf("got %s", got)
	}
}

func TestAPurgedLogIsPublishedAgainInsideTheDuplicateWindow(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, lines := connect(t, url), sampleLines("app", 50)
		publish(t, client, writeLog(t, lines))
		testkit.Check(t, openStream(t, url).Purge(t.Context()))
		publish(t, client, writeLog(t, lines))
		sameLines(t, subscribe(t, client, natsbus.Subscription{}).lines, lines)
	})
}

func TestRivalPublishersStoreEachLineOnce(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		lines := sampleLines("app", 3000)
		path := writeLog(t, lines)
		var rivals sync.WaitGroup
		for range 3 {
			client := connect(t, url)
			rivals.Go(func() {
				if _, err := tryPublish(t.Context(), client, path, false); err != nil {
					t.Error(err)
				}
			})
		}
		rivals.Wait()
		sameLines(t, subscribe(t, connect(t, url), natsbus.Subscription{}).lines, lines)
		if stored := len(storedMessages(t, url)); stored != len(lines) {
			t.Errorf("%d messages", stored)
		}
	})
}

func TestAStalledPublisherRepeatsNothingThatAnotherSentMeanwhile(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		lines, valve, done := sampleLines("app", 3000), natstest.NewValve(t, url, 50_000), make(chan error)
		path, stalled := writeLog(t, lines), connect(t, valve.URL)
		go func() {
			_, err := tryPublish(t.Context(), stalled, path, false)
			done <- err
		}()
		<-valve.Shut
		publish(t, connect(t, url), path)
		valve.Open()
		testkit.Check(t, <-done)
		if stored := len(storedMessages(t, url)); stored != len(lines) {
			t.Errorf("%d messages", stored)
		}
		sameLines(t, subscribe(t, connect(t, url), natsbus.Subscription{}).lines, lines)
	})
}

func TestFollowingSendsWholeLinesUntilTheLogIsFinished(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, lines := connect(t, url), sampleLines("app", 8)
		path := writeFile(t, filepath.Join(t.TempDir(), "app.inprogress"), text(lines[:1]))
		if _, err := tryPublish(t.Context(), client, path, false); !errors.Is(err, eventlog.ErrNoMoreYet) {
			t.Fatalf("before the application's start: %v", err)
		}
		got, done := follow(t, client, natsbus.Subscription{}), make(chan error)
		log, err := eventlog.OpenLog(t.Context(), path, nil)
		testkit.Check(t, err)
		defer log.Close()
		go func() {
			_, err := client.Publish(t.Context(), log, true)
			done <- err
		}()
		file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
		testkit.Check(t, err)
		_, err = file.WriteString(text(lines[1:4]) + lines[4][:12])
		testkit.Check(t, err)
		got.await(t, "1 2 3 4")
		_, err = file.WriteString(text(lines[4:])[12:])
		testkit.Check(t, errors.Join(err, file.Close(), os.Rename(path, strings.TrimSuffix(path, ".inprogress")), <-done))
		got.await(t, numbers(1, 8))
		sameLines(t, got.lines, lines)
	})
}

func TestPublishRefusesALogThatIsNotTheOneInTheStream(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, lines := connect(t, url), sampleLines("app", 30)
		rolling := func(parts map[string][]string) string {
			dir := filepath.Join(t.TempDir(), "eventlog_v2_app")
			writeFile(t, filepath.Join(dir, "appstatus_app.inprogress"), "")
			for name, lines := range parts {
				writeFile(t, filepath.Join(dir, name), text(lines))
			}
			return dir
		}
		publish(t, client, rolling(map[string][]string{"events_1_app": lines[:15]}))
		compacted := rolling(map[string][]string{"events_1_app.compact": lines[:2], "events_2_app": lines[15:]})
		rerun := slices.Clone(lines)
		rerun[1] = strings.Replace(rerun[1], `"Timestamp":1`, `"Timestamp":9`, 1)
		for path, want := range map[string]error{
			compacted:          natsbus.ErrCompacted,
			writeLog(t, rerun): natsbus.ErrDifferentLog,
			writeLog(t, slices.Concat(lines[:5], lines[11:])): natsbus.ErrDifferentLog,
		} {
			if _, err := tryPublish(t.Context(), client, path, false); !errors.Is(err, want) || len(storedMessages(t, url)) != 15 {
				t.Errorf("got %v, want %v", err, want)
			}
		}

		testkit.Check(t, openStream(t, url).Purge(t.Context()))
		if first, second := publish(t, client, compacted), publish(t, client, compacted); first.Sent != 17 || second.Sent != 0 {
			t.Errorf("a log that was compacted beforehand: %+v, then %+v", first, second)
		}
		if got := subscribe(t, client, natsbus.Subscription{}); got.String() != "[1+0compacted] "+numbers(1, 17) {
			t.Errorf("got %s", got)
		}
	})
}

func TestTheStreamIsCreatedWithItsLimitsAndNeverAltered(t *testing.T) {
	t.Parallel()
	url, path := natstest.Start(t).URL, writeLog(t, sampleLines("app", 5))
	err := connect(t, url).Subscribe(t.Context(), natsbus.Subscription{}, nil)
	if !errors.Is(err, natsbus.ErrNoStream) {
		t.Errorf("subscribing to nothing: %v", err)
	}
	for pair, want := range map[string]string{"replicas=3": "nats.replicas=3", "maxBytes=900t": "nats.maxBytes="} {
		_, err := tryPublish(t.Context(), connect(t, url, "spark.eventLog.nats."+pair), path, false)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", pair, err)
		}
	}
	publish(t, connect(t, url), path)
	created := openStream(t, url).CachedInfo().Config
	if created.MaxAge != 7*24*time.Hour || created.MaxBytes != 10<<30 || created.Replicas != 1 || created.Storage != jetstream.FileStorage {
		t.Errorf("got %+v", created)
	}
	publish(t, connect(t, url, "spark.eventLog.nats.maxAge=1h"), writeLog(t, sampleLines("other", 5)))
	if diff := cmp.Diff(created, openStream(t, url).CachedInfo().Config); diff != "" {
		t.Error(diff)
	}
	_, err = tryPublish(t.Context(), connect(t, url, "spark.eventLog.nats.subjectPrefix=team.a"), path, false)
	if err == nil || !strings.Contains(err.Error(), "holds spark.events.>, not team.a.>") {
		t.Errorf("with another prefix: %v", err)
	}
	own := connect(t, url, "spark.eventLog.nats.subjectPrefix=team.a", "spark.eventLog.nats.stream=A")
	publish(t, own, path)
	if got := subscribe(t, own, natsbus.Subscription{}); got.String() != numbers(1, 5) {
		t.Errorf("in a stream of its own: %s", got)
	}
}

func TestPublishersMayRaceToCreateAStreamThatFitsOnlyOnce(t *testing.T) {
	t.Parallel()
	client := connect(t, natstest.Start(t).URL, "spark.eventLog.nats.maxBytes=600g")
	var racers sync.WaitGroup
	for i := range 8 {
		path := writeLog(t, sampleLines(fmt.Sprint("app", i), 3))
		racers.Go(func() {
			if _, err := tryPublish(t.Context(), client, path, false); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
}
