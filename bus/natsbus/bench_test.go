package natsbus_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func onServerAndCluster(b *testing.B, run func(b *testing.B, url string, replicas int)) {
	b.Run("server", func(b *testing.B) { run(b, natstest.Start(b).URL, 1) })
	b.Run("cluster", func(b *testing.B) { run(b, natstest.StartCluster(b).URL, 3) })
}

// taskLines returns the task events of a real log.
func taskLines(b *testing.B) (lines []eventlog.Line) {
	for _, line := range readLog(b, "../../testdata/logs/local-1798896085886") {
		if name, _ := events.Name([]byte(line)); name == "SparkListenerTaskStart" || name == "SparkListenerTaskEnd" {
			lines = append(lines, eventlog.Line{Event: name, JSON: []byte(line)})
		}
	}
	return lines
}

// BenchmarkPublish takes turns between a sink and a bare PublishAsync loop over the
// same lines. A third loop, the floor, adds to the bare one only the
// contract's subjects and numbers, and an id that makes a retry safe.
func BenchmarkPublish(b *testing.B) {
	const n = 30_000
	lines := taskLines(b)
	onServerAndCluster(b, func(b *testing.B, url string, replicas int) {
		publish(b, connect(b, url), writeLog(b, sampleLines("first", 3)))
		js, ours := natstest.JetStream(b, url), openStream(b, url)
		bare, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare"}, Replicas: replicas})
		testkit.Check(b, err)
		floor, err := js.CreateStream(b.Context(), jetstream.StreamConfig{
			Name: "FLOOR", Subjects: []string{"floor.events.>"}, Replicas: replicas,
		})
		testkit.Check(b, err)
		loop := func(send func(i int) (jetstream.PubAckFuture, error)) time.Duration {
			start := time.Now()
			for i := 0; i < n; {
				if _, err := send(i); err == nil {
					i++
				} else if !errors.Is(err, jetstream.ErrTooManyStalledMsgs) {
					b.Fatal(err)
				}
			}
			<-js.PublishAsyncComplete()
			return time.Since(start)
		}
		var sinkTime, bareTime, floorTime time.Duration
		for round := 0; b.Loop(); round++ {
			app := fmt.Sprint("app", round)
			floorTime += loop(func(i int) (jetstream.PubAckFuture, error) {
				line, number := lines[i%len(lines)], strconv.Itoa(i+1)
				return js.PublishMsgAsync(&nats.Msg{
					Subject: "floor.events." + app + "._." + line.Event, Data: line.JSON,
					Header: nats.Header{"Spark-Seq": {number + " " + number}, jetstream.MsgIDHeader: {app + ":" + number}},
				})
			})
			bareTime += loop(func(i int) (jetstream.PubAckFuture, error) { return js.PublishAsync("bare", lines[i%len(lines)].JSON) })

			start := time.Now()
			sink, err := natsbus.NewSink(settings(url), natsbus.LogID{App: app}, silent)
			testkit.Check(b, err)
			for i := range n {
				line := lines[i%len(lines)]
				line.Number = int64(i + 1)
				_ = sink.WriteLine(line)
			}
			testkit.Check(b, sink.Close(b.Context(), true))
			sinkTime += time.Since(start)
		}
		for stream, want := range map[jetstream.Stream]int{bare: n * b.N, floor: n * b.N, ours: 3 + n*b.N} {
			info, err := stream.Info(b.Context())
			testkit.Check(b, err)
			if info.State.Msgs != uint64(want) {
				b.Fatalf("%s stored %d", info.Config.Name, info.State.Msgs)
			}
		}
		b.ReportMetric(float64(n*b.N)/bareTime.Seconds(), "bare-msgs/s")
		b.ReportMetric(float64(n*b.N)/sinkTime.Seconds(), "sink-msgs/s")
		b.ReportMetric(bareTime.Seconds()/sinkTime.Seconds(), "of-bare")
		b.ReportMetric(bareTime.Seconds()/floorTime.Seconds(), "floor-of-bare")
	})
}

// A stopwatch times events from their posting to their arrival, which is in order.
type stopwatch struct {
	arrivals chan time.Time
	delays   []time.Duration
}

const eventsPerSecond = 10_000

func newStopwatch() *stopwatch { return &stopwatch{arrivals: make(chan time.Time, eventsPerSecond)} }

func (s *stopwatch) arrive() { s.arrivals <- time.Now() }

func (s *stopwatch) runForASecond(post func(i int)) {
	start, posted := time.Now(), make([]time.Time, eventsPerSecond)
	for i := range posted {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / eventsPerSecond)))
		posted[i] = time.Now()
		post(i)
	}
	for _, at := range posted {
		s.delays = append(s.delays, (<-s.arrivals).Sub(at))
	}
}

func (s *stopwatch) report(b *testing.B, prefix string) {
	slices.Sort(s.delays)
	b.ReportMetric(s.delays[len(s.delays)/2].Seconds()*1000, prefix+"p50-ms")
	b.ReportMetric(s.delays[len(s.delays)*99/100].Seconds()*1000, prefix+"p99-ms")
}

// BenchmarkLatency posts 10,000 task events a second to a bus, and times each until
// a listener at the other end has it. Every other second goes to the floor: a bare
// PublishAsync of lines that are already encoded, and a consumer that decodes none.
func BenchmarkLatency(b *testing.B) {
	lines := taskLines(b)
	var tasks []events.Event
	for _, line := range lines {
		e, err := events.Decode(line.JSON)
		testkit.Check(b, err)
		tasks = append(tasks, e)
	}
	onServerAndCluster(b, func(b *testing.B, url string, replicas int) {
		ours, bare := newStopwatch(), newStopwatch()
		app, client := startApplication(b, settings(url), "app"), connect(b, url)
		ctx, stop := context.WithCancel(b.Context())
		done := make(chan error)
		go func() {
			listener := events.ListenerFunc(func(events.Event) { ours.arrive() })
			done <- client.Listen(ctx, natsbus.Subscription{Follow: true}, func(natsbus.LogID) events.Listener { return listener })
		}()
		<-ours.arrivals // of the log's start and the application's
		<-ours.arrivals

		js := natstest.JetStream(b, url)
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare"}, Replicas: replicas})
		testkit.Check(b, err)
		consumer, err := natstest.JetStream(b, url).OrderedConsumer(ctx, "BARE", jetstream.OrderedConsumerConfig{})
		testkit.Check(b, err)
		consuming, err := consumer.Consume(func(jetstream.Msg) { bare.arrive() })
		testkit.Check(b, err)
		defer consuming.Stop()

		for b.Loop() {
			ours.runForASecond(func(i int) { app.Post(tasks[i%len(tasks)]) })
			bare.runForASecond(func(i int) {
				_, err := js.PublishAsync("bare", lines[i%len(lines)].JSON, jetstream.WithStallWait(time.Minute))
				testkit.Check(b, err)
			})
		}
		stop()
		if !errors.Is(<-done, context.Canceled) {
			b.Error("the listener failed")
		}
		testkit.Check(b, app.stop())
		ours.report(b, "")
		bare.report(b, "bare-")
	})
}
