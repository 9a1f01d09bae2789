package natsbus_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// application is a bus whose event logger has a sink.
type application struct {
	*bus.LiveListenerBus
	logger *eventlog.EventLoggingListener
}

func startApplication(t testing.TB, c *conf.SparkConf, id string) application {
	t.Helper()
	sink, err := natsbus.NewSink(c, natsbus.LogID{App: id}, silent)
	testkit.Check(t, err)
	logger, err := eventlog.NewEventLoggingListener(t.Context(), c, eventlog.ListenerConfig{
		AppID: id, Sinks: []eventlog.Sink{sink}, Logger: silent,
	})
	testkit.Check(t, err)
	b := bus.New(bus.Config{Logger: silent})
	_, err = b.Add("eventLog", logger)
	testkit.Check(t, errors.Join(err, b.Start()))
	b.Post(&events.ApplicationStart{AppID: id, AppName: "test"})
	return application{b, logger}
}

func (a application) runJobs(n int) {
	for i := range n {
		a.Post(&events.JobStart{JobID: i, Properties: events.Properties{{Key: "my.token", Value: "hunter2"}}})
		a.Post(&events.JobEnd{JobID: i})
	}
}

func (a application) stop() error {
	a.Post(&events.ApplicationEnd{})
	return errors.Join(a.Stop(context.Background()), a.logger.Stop(context.Background()))
}

func withFile(t testing.TB, url string, pairs ...string) *conf.SparkConf {
	return settings(url, pairs...).Set("spark.eventLog.enabled", "true").Set("spark.eventLog.dir", t.TempDir())
}

func TestLiveMessagesEqualTheFileNumberForNumber(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		app := startApplication(t, withFile(t, url), "app")
		app.runJobs(1500)
		testkit.Check(t, app.stop())
		var got []string
		for i, m := range storedMessages(t, url) {
			if n := lineNumber(t, m); n != i+1 || strings.Contains(string(m.Data()), "hunter2") {
				t.Fatalf("message %d is line %d: %s", i+1, n, m.Data())
			}
			got = append(got, string(m.Data()))
		}
		sameLines(t, got, readLog(t, app.logger.Location()))
		if again := publish(t, connect(t, url), app.logger.Location()); again.Sent != 0 || again.Lines != 3003 {
			t.Errorf("publishing the file: %+v", again)
		}
	})
}

func TestTheSinkCatchesUpInOrderWhenNATSComes(t *testing.T) {
	t.Parallel()
	node := natstest.Start(t)
	node.Stop()
	app := startApplication(t, withFile(t, node.URL, "spark.eventLog.nats.backlog=3m"), "app")
	app.runJobs(12_000) // which fit only if some are compressed
	testkit.Check(t, app.WaitUntilEmpty(t.Context()))
	node.Start()
	got := follow(t, connect(t, node.URL), natsbus.Subscription{})
	got.await(t, numbers(1, 24_002))
	testkit.Check(t, app.stop())
	got.await(t, numbers(1, 24_003))
	sameLines(t, got.lines, readLog(t, app.logger.Location()))
}

func TestTheSinkKeepsOrderThroughSingleLinesBurstsAndARestart(t *testing.T) {
	t.Parallel()
	node := natstest.Start(t)
	app, client := startApplication(t, withFile(t, node.URL, "spark.eventLog.nats.stopTimeout=2m"), "app"), connect(t, node.URL)
	got, total := follow(t, client, natsbus.Subscription{}), 2
	watcher := natstest.JetStream(t, node.URL).Conn()
	sent := testkit.Must(watcher.SubscribeSync("spark.events.>"))
	testkit.Check(t, watcher.Flush())
	for i, jobs := range []int{1, 1, 3000, 1, 0, 1, 2, 3000, 1, 1} {
		app.runJobs(jobs)
		total += 2 * jobs
		switch i {
		case 4:
			awaitBatchEnd(t, sent, total)
		case 6:
			node.Stop()
			node.Start()
		default:
			got.await(t, numbers(1, total))
		}
	}
	testkit.Check(t, app.stop())
	checkOnceInOrder(t, node.URL, readLog(t, app.logger.Location()))
}

// awaitBatchEnd reads a sink's messages until it has sent the line and has no fast batch open.
func awaitBatchEnd(t *testing.T, sent *nats.Subscription, line int) {
	t.Helper()
	for seen, open := false, false; !seen || open; {
		msg, err := sent.NextMsg(2 * time.Minute)
		testkit.Check(t, err)
		seen = seen || strings.HasPrefix(msg.Header.Get("Spark-Seq"), fmt.Sprint(line, " "))
		open = strings.HasSuffix(msg.Reply, ".0.$FI") || strings.HasSuffix(msg.Reply, ".1.$FI")
	}
	testkit.Check(t, sent.Unsubscribe())
}

func TestASinkAndAFollowerOfItsFileStoreEachLineOnce(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL
	app, client := startApplication(t, withFile(t, url, "spark.eventLog.nats.stopTimeout=2m"), "app"), connect(t, url)
	for range 20 {
		app.runJobs(50)
		testkit.Check(t, app.WaitUntilEmpty(t.Context()))
		publish(t, client, app.logger.Location())
	}
	testkit.Check(t, app.stop())
	checkOnceInOrder(t, url, readLog(t, app.logger.Location()))
}

func TestStopReportsWhatAnAbsentNATSDidNotGetAndPublishFillsItIn(t *testing.T) {
	t.Parallel()
	node := natstest.Start(t)
	client := connect(t, node.URL)
	lost := startApplication(t, withFile(t, node.URL, "spark.eventLog.nats.stopTimeout=50ms"), "lost")
	follow(t, client, natsbus.Subscription{Apps: []string{"lost"}}).await(t, "1 2")
	node.Stop()
	never := startApplication(t, withFile(t, node.URL, "spark.eventLog.nats.stopTimeout=1h"), "never")
	for app, least := range map[application]int64{lost: 21, never: 23} {
		app.runJobs(10)
		err := app.stop()
		if undelivered, ok := errors.AsType[*natsbus.UndeliveredError](err); !ok || undelivered.Lines < least || undelivered.Total != 23 {
			t.Errorf("got %v", err)
		}
	}
	node.Start()
	for _, app := range []application{lost, never} {
		id := publish(t, client, app.logger.Location()).Log.App
		sameLines(t, subscribe(t, client, natsbus.Subscription{Apps: []string{id}}).lines, readLog(t, app.logger.Location()))
	}
}

func TestAFullBacklogLeavesOneGapAndGoesOn(t *testing.T) {
	t.Parallel()
	node := natstest.Start(t)
	node.Stop()
	app := startApplication(t, withFile(t, node.URL, "spark.eventLog.nats.backlog=10k"), "app")
	app.runJobs(500)
	testkit.Check(t, app.WaitUntilEmpty(t.Context()))
	node.Start()
	client := connect(t, node.URL)
	follow(t, client, natsbus.Subscription{Events: []string{"SparkListenerApplicationStart"}}).await(t, "2")
	undelivered, ok := errors.AsType[*natsbus.UndeliveredError](app.stop())
	if !ok || !strings.Contains(undelivered.Error(), "did not fit in spark.eventLog.nats.backlog") {
		t.Fatalf("got %v", undelivered)
	}
	kept := 1002 - int(undelivered.Lines)
	got, want := subscribe(t, client, natsbus.Subscription{}), fmt.Sprintf("%s [%d+%d] 1003", numbers(1, kept), kept+1, undelivered.Lines)
	if got.String() != want {
		t.Errorf("got %s, want %s", got, want)
	}
	publish(t, client, app.logger.Location())
	sameLines(t, subscribe(t, client, natsbus.Subscription{}).lines, readLog(t, app.logger.Location()))
}

func TestTheSinkRefusesAnIDThatAnotherLogHas(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		publish(t, connect(t, url), writeLog(t, sampleLines("app", 5)))
		app := startApplication(t, settings(url), "app")
		app.runJobs(10)
		if err := app.stop(); !errors.Is(err, natsbus.ErrDifferentLog) || len(storedMessages(t, url)) != 5 {
			t.Errorf("got %v", err)
		}
	})
}
