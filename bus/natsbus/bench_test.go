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
	"github.com/sparklog/sparklog/internal/natsserver/natstest"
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
// same lines. A third loop, the floor, adds to the bare one only what any publisher
// must: the contract's subjects and numbers, and an id that makes a retry safe.
func BenchmarkPublish(b *testing.B) {
	const n = 30_000
	lines := taskLines(b)
	onServerAndCluster(b, func(b *testing.B, url string, replicas int) {
		publish(b, connect(b, url), writeLog(b, sampleLines("first", 3)))
		js := natstest.JetStream(b, url)
		bare, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "BARE", Subjects: []string{"bare"}, Replicas: replicas})
		succeed(b, err)
		floor, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "FLOOR", Subjects: []string{"floor.events.>"}, Replicas: replicas})
		succeed(b, err)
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
					Header: nats.Header{"Spark-Line": {number}, "Spark-Event-Number": {number}, jetstream.MsgIDHeader: {app + ":" + number}},
				})
			})
			bareTime += loop(func(i int) (jetstream.PubAckFuture, error) { return js.PublishAsync("bare", lines[i%len(lines)].JSON) })

			start := time.Now()
			sink, err := natsbus.NewSink(settings(url), natsbus.LogID{App: app}, silent)
			succeed(b, err)
			for i := range n {
				line := lines[i%len(lines)]
				line.Number = int64(i + 1)
				_ = sink.WriteLine(line)
			}
			succeed(b, sink.Close(b.Context(), true))
			sinkTime += time.Since(start)
		}
		for _, stream := range []jetstream.Stream{bare, floor} {
			info, err := stream.Info(b.Context())
			if succeed(b, err); info.State.Msgs != uint64(n*b.N) {
				b.Fatalf("%s stored %d", info.Config.Name, info.State.Msgs)
			}
		}
		b.ReportMetric(float64(n*b.N)/bareTime.Seconds(), "bare-msgs/s")
		b.ReportMetric(float64(n*b.N)/sinkTime.Seconds(), "sink-msgs/s")
		b.ReportMetric(bareTime.Seconds()/sinkTime.Seconds(), "of-bare")
		b.ReportMetric(bareTime.Seconds()/floorTime.Seconds(), "floor-of-bare")
	})
}

// BenchmarkLatency posts 10,000 task events a second to a bus, a second to each
// iteration, and times each until a listener at the other end has it.
func BenchmarkLatency(b *testing.B) {
	const rate = 10_000
	var tasks []events.Event
	for _, line := range taskLines(b) {
		e, err := events.Decode(line.JSON)
		succeed(b, err)
		tasks = append(tasks, e)
	}
	onServerAndCluster(b, func(b *testing.B, url string, _ int) {
		app, client := startApplication(b, settings(url), "app"), connect(b, url)
		ctx, stop := context.WithCancel(b.Context())
		arrivals, done := make(chan time.Time, rate), make(chan error)
		go func() {
			listener := events.ListenerFunc(func(events.Event) { arrivals <- time.Now() })
			done <- client.Listen(ctx, natsbus.Subscription{Follow: true}, func(natsbus.LogID) events.Listener { return listener })
		}()
		<-arrivals // of the log's start and the application's
		<-arrivals
		var delays []time.Duration
		for posted := make([]time.Time, rate); b.Loop(); {
			start := time.Now()
			for i := range posted {
				time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / rate)))
				posted[i] = time.Now()
				app.Post(tasks[i%len(tasks)])
			}
			for _, at := range posted {
				delays = append(delays, (<-arrivals).Sub(at))
			}
		}
		if stop(); !errors.Is(<-done, context.Canceled) {
			b.Error("the listener failed")
		}
		succeed(b, app.stop())
		slices.Sort(delays)
		b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
		b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
	})
}
