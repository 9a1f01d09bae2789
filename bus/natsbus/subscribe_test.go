package natsbus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

const jobEnd, applicationEnd = "SparkListenerJobEnd", "SparkListenerApplicationEnd"

func TestAnyOrderRepeatsAndLossesComeOutInOrderWithTheGapsNamed(t *testing.T) {
	t.Parallel()
	url, round := natstest.Start(t).URL, 0
	plainStream(t, url, 1)
	js, client := natstest.JetStream(t, url), connect(t, url)
	rapid.Check(t, func(rt *rapid.T) {
		round++
		app, order := fmt.Sprint("app", round), rapid.SliceOfN(rapid.IntRange(2, 12), 0, 25).Draw(rt, "order")
		put(t, js, app, sampleLines(app, 12), append([]int{1}, order...)...)
		want, next := "1", 2
		for _, n := range slices.Compact(slices.Sorted(slices.Values(order))) {
			if n > next {
				want += fmt.Sprintf(" [%d+%d]", next, n-next)
			}
			want, next = want+fmt.Sprint(" ", n), n+1
		}
		if got := subscribe(t, client, natsbus.Subscription{Apps: []string{app}}); got.String() != want {
			rt.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestFilters(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client := connect(t, url)
		for app, n := range []int{12, 25, 35} {
			publish(t, client, writeLog(t, sampleLines(fmt.Sprint("app", app), n)))
		}
		_, err := natstest.JetStream(t, url).Publish(t.Context(), "spark.events.app0._."+jobEnd, []byte("a stranger's"))
		testkit.Check(t, err)
		for want, s := range map[string]natsbus.Subscription{
			"10 10 20 10 20 30": {Events: []string{jobEnd}},
			"10 20 25":          {Apps: []string{"app1"}, Events: []string{applicationEnd, jobEnd, jobEnd}},
			"12 35":             {Apps: []string{"app2", "app0"}, Events: []string{applicationEnd}},
			"":                  {Apps: []string{"*"}},
		} {
			if got := subscribe(t, client, s); got.String() != want {
				t.Errorf("%+v: got %s, want %s", s, got, want)
			}
		}
		testkit.Check(t, openStream(t, url).DeleteMsg(t.Context(), 12+25+20))
		got := subscribe(t, client, natsbus.Subscription{Apps: []string{"app2"}, Events: []string{jobEnd}})
		if got.String() != "10 [2+1] 30" {
			t.Errorf("a filtered subscriber's gap: %s", got)
		}
	})
}

func TestAFollowerWaitsForAMissingLineThenReportsIt(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("app", 9)
	plainStream(t, url, 1)
	js := natstest.JetStream(t, url)
	patient := follow(t, connect(t, url, "spark.eventLog.nats.gapWait=1h"), natsbus.Subscription{})
	hasty := follow(t, connect(t, url, "spark.eventLog.nats.gapWait=10ms"), natsbus.Subscription{})
	put(t, js, "app", lines, 1, 2, 4, 5)
	hasty.await(t, "1 2 [3+1] 4 5")
	patient.await(t, "1 2")
	put(t, js, "app", lines, 3, 6)
	hasty.await(t, "1 2 [3+1] 4 5 6")
	patient.await(t, numbers(1, 6))
}

func TestFromNowStartsInTheMiddleOfALog(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("app", 9)
	stream, js, client := plainStream(t, url, 1), natstest.JetStream(t, url), connect(t, url)
	put(t, js, "app", lines, 1, 2, 3)
	got := follow(t, client, natsbus.Subscription{FromNow: true})
	natstest.Await(t, "the consumer", func() error {
		if info, err := stream.Info(t.Context()); err != nil || info.State.Consumers > 0 {
			return err
		}
		return errors.New("there is none")
	})
	durable := natsbus.Subscription{FromNow: true, Durable: "d"}
	first := subscribe(t, client, durable)
	put(t, js, "app", lines, 5, 4, 6)
	got.await(t, "4 5 6")
	if second := subscribe(t, client, durable); first.String() != "" || second.String() != "4 5 6" {
		t.Errorf("the durable gave %q, then %q", first, second)
	}
}

func TestADurableGoesOnFromTheLineThatWasNotHandled(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, lines, s := connect(t, url), sampleLines("app", 40), natsbus.Subscription{Durable: "d"}
		publish(t, client, writeLog(t, lines[:30]))
		broken := errors.New("broken")
		err := client.Subscribe(t.Context(), s, func(line natsbus.Line) error {
			if line.Number == 12 {
				return broken
			}
			return nil
		})
		if !errors.Is(err, broken) {
			t.Fatal(err)
		}
		publish(t, client, writeLog(t, lines))
		for _, want := range []string{numbers(12, 40), ""} {
			if got := subscribe(t, client, s); got.String() != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		s.Events = []string{jobEnd}
		if err := client.Subscribe(t.Context(), s, nil); err == nil || !strings.Contains(err.Error(), "choose another name") {
			t.Errorf("with another filter: %v", err)
		}
	})
}

func TestADurableHearsOfWhatExpiredWhileItWasAway(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, lines, s := connect(t, url), sampleLines("app", 9), natsbus.Subscription{Durable: "d"}
		publish(t, client, writeLog(t, lines[:3]))
		subscribe(t, client, s)
		publish(t, client, writeLog(t, lines))
		testkit.Check(t, openStream(t, url).Purge(t.Context(), jetstream.WithPurgeSequence(7)))
		if got := subscribe(t, client, s); got.String() != "[4+3] 7 8 9" {
			t.Errorf("got %s", got)
		}
	})
}

func TestListenGivesTypedEventsAndGaps(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("app", 11)
	lines[2] = `{"Event":"SparkListenerJobStart"}`
	plainStream(t, url, 1)
	put(t, natstest.JetStream(t, url), "app", lines, 1, 2, 3, 10, 11)
	var got []string
	testkit.Check(t, connect(t, url).Listen(t.Context(), natsbus.Subscription{}, func(log natsbus.LogID) events.Listener {
		return events.ListenerFunc(func(e events.Event) {
			if gap, ok := e.(*events.Gap); ok {
				got = append(got, fmt.Sprint(log, " lacks ", gap.Dropped))
			} else {
				got = append(got, fmt.Sprintf("%T", e))
			}
		})
	}))
	sameLines(t, got, []string{
		"*events.LogStart", "*events.ApplicationStart", "app lacks 1", "app lacks 6", "*events.JobEnd", "*events.ApplicationEnd",
	})
}

func TestAFollowerOutlastsARestartButNotItsStream(t *testing.T) {
	t.Parallel()
	node, lines := natstest.Start(t), sampleLines("app", 20)
	client, got, done := connect(t, node.URL), &received{}, make(chan error)
	go func() { done <- got.subscribe(t.Context(), client, natsbus.Subscription{Follow: true}) }()
	publish(t, client, writeLog(t, lines[:10]))
	got.await(t, numbers(1, 10))
	node.Stop()
	node.Start()
	publish(t, client, writeLog(t, lines))
	got.await(t, numbers(1, 20))

	testkit.Check(t, natstest.JetStream(t, node.URL).DeleteStream(t.Context(), streamName))
	publish(t, client, writeLog(t, sampleLines("other", 3)))
	if err := <-done; errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("got %v", err)
	}
}
