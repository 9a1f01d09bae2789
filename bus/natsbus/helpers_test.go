package natsbus_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

const streamName = "SPARK_EVENTS"

var silent = slog.New(slog.DiscardHandler)

func settings(url string, pairs ...string) *conf.SparkConf {
	return conf.Empty().Set("spark.eventLog.nats.url", url).SetPairs(pairs...)
}

func connect(t testing.TB, url string, pairs ...string) *natsbus.Client {
	t.Helper()
	client, err := natsbus.Connect(settings(url, pairs...), silent)
	testkit.Check(t, err)
	t.Cleanup(client.Close)
	return client
}

// onEachStream runs a test on the stream that a publisher creates, and on one without atomic batches.
func onEachStream(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	t.Run("created", func(t *testing.T) {
		t.Parallel()
		test(t, natstest.Start(t).URL)
	})
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		url := natstest.Start(t).URL
		plainStream(t, url, 1)
		test(t, url)
	})
}

func plainStream(t testing.TB, url string, replicas int) (stream jetstream.Stream) {
	t.Helper()
	js := natstest.JetStream(t, url)
	natstest.Await(t, "a stream", func() (err error) {
		stream, err = js.CreateStream(t.Context(), jetstream.StreamConfig{
			Name: streamName, Subjects: []string{"spark.events.>"}, Replicas: replicas,
		})
		return err
	})
	return stream
}

func openStream(t testing.TB, url string) jetstream.Stream {
	t.Helper()
	stream, err := natstest.JetStream(t, url).Stream(t.Context(), streamName)
	testkit.Check(t, err)
	return stream
}

// sampleLines returns a log of n lines, of which every tenth from the tenth ends a job.
func sampleLines(app string, n int) []string {
	lines := []string{
		`{"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}`,
		fmt.Sprintf(`{"Event":"SparkListenerApplicationStart","App Name":"sample","App ID":%q,"Timestamp":1,"User":"u"}`, app),
	}
	for i := 3; i < n; i++ {
		if i%10 == 0 {
			const format = `{"Event":"SparkListenerJobEnd","Job ID":%d,"Completion Time":1,"Job Result":{"Result":"JobSucceeded"}}`
			lines = append(lines, fmt.Sprintf(format, i))
		} else {
			lines = append(lines, fmt.Sprintf(`{"Event":"test.Step","n":%d}`, i))
		}
	}
	return append(lines, `{"Event":"SparkListenerApplicationEnd","Timestamp":2}`)
}

func text(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func writeFile(t testing.TB, path, content string) string {
	t.Helper()
	testkit.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func writeLog(t testing.TB, lines []string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "log"), text(lines))
}

func tryPublish(ctx context.Context, client *natsbus.Client, path string, follow bool) (natsbus.Published, error) {
	log, err := eventlog.OpenLog(ctx, path, nil)
	if err != nil {
		return natsbus.Published{}, err
	}
	defer log.Close()
	return client.Publish(ctx, log, follow)
}

func publish(t testing.TB, client *natsbus.Client, path string) natsbus.Published {
	t.Helper()
	result, err := tryPublish(t.Context(), client, path, false)
	testkit.Check(t, err)
	return result
}

// redactedLines is what "sparklog cat --redact" prints.
func redactedLines(t testing.TB, log *eventlog.Log) (lines []string) {
	t.Helper()
	redactor, err := conf.RedactionRegex.Get(conf.Empty())
	testkit.Check(t, err)
	r := log.NewLineReader(t.Context())
	defer r.Close()
	for {
		line, err := r.Next()
		if _, problem := errors.AsType[eventlog.Problem](err); problem {
			continue
		}
		if errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet) {
			return lines
		}
		testkit.Check(t, err)
		if line.Number > 0 {
			lines = append(lines, string(eventlog.RedactLine(line.Text, redactor)))
		}
	}
}

func readLog(t testing.TB, location string) []string {
	t.Helper()
	log, err := eventlog.OpenLog(t.Context(), location, nil)
	testkit.Check(t, err)
	defer log.Close()
	return redactedLines(t, log)
}

// received is what a subscription gave. In trace, a line is its number and a gap is in brackets.
type received struct {
	mu    sync.Mutex
	lines []string
	trace []string
}

func (r *received) subscribe(ctx context.Context, client *natsbus.Client, s natsbus.Subscription) error {
	s.OnGap = func(gap natsbus.Gap) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.trace = append(r.trace, fmt.Sprintf("[%d+%d%s]", gap.First, gap.Count, gap.Cause))
		return nil
	}
	return client.Subscribe(ctx, s, func(line natsbus.Line) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lines, r.trace = append(r.lines, string(line.JSON)), append(r.trace, fmt.Sprint(line.Number))
		return nil
	})
}

func (r *received) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.trace, " ")
}

func (r *received) await(t testing.TB, want string) {
	t.Helper()
	natstest.Await(t, want, func() error {
		if got := r.String(); !strings.HasPrefix(want, got) {
			t.Fatalf("got %.300s, want %.300s", got, want)
		} else if got != want {
			return fmt.Errorf("got %.300s", got)
		}
		return nil
	})
}

func subscribe(t testing.TB, client *natsbus.Client, s natsbus.Subscription) *received {
	t.Helper()
	r := &received{}
	testkit.Check(t, r.subscribe(t.Context(), client, s))
	return r
}

// follow subscribes until the test ends.
func follow(t testing.TB, client *natsbus.Client, s natsbus.Subscription) *received {
	r, done := &received{}, make(chan error)
	s.Follow = true
	go func() { done <- r.subscribe(t.Context(), client, s) }()
	t.Cleanup(func() {
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("the subscription ended with %v", err)
		}
	})
	return r
}

func numbers(first, last int) string {
	var all []string
	for n := first; n <= last; n++ {
		all = append(all, strconv.Itoa(n))
	}
	return strings.Join(all, " ")
}

func sameLines(t testing.TB, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("line %d is %.200s, want %.200s", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d lines, want %d", len(got), len(want))
	}
}

// storedMessages reads the whole stream as a plain client would.
func storedMessages(t testing.TB, url string) (all []jetstream.Msg) {
	t.Helper()
	js := natstest.JetStream(t, url)
	natstest.Await(t, "the stream's messages", func() error {
		stream, err := js.Stream(t.Context(), streamName)
		if err != nil {
			return err
		}
		consumer, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, Replicas: 1})
		if err != nil {
			return err
		}
		messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
		if err != nil {
			return err
		}
		defer messages.Stop()
		for all = nil; uint64(len(all)) < stream.CachedInfo().State.Msgs; {
			msg, err := messages.Next(jetstream.NextMaxWait(5e9))
			if err != nil {
				return err
			}
			all = append(all, msg)
		}
		return nil
	})
	return all
}

func lineNumber(t testing.TB, m jetstream.Msg) (n int) {
	t.Helper()
	_, err := fmt.Sscan(m.Headers().Get("Spark-Seq"), &n)
	testkit.Check(t, err)
	return n
}

// put stores lines of a log by the contract alone, in the order given.
func put(t testing.TB, js jetstream.JetStream, app string, lines []string, order ...int) {
	t.Helper()
	name := func(line string) string { return strings.Split(line, `"`)[3] }
	for _, n := range order {
		var ofType int
		for _, line := range lines[:n] {
			if name(line) == name(lines[n-1]) {
				ofType++
			}
		}
		_, err := js.PublishMsg(t.Context(), &nats.Msg{
			Subject: "spark.events." + app + "._." + strings.ReplaceAll(name(lines[n-1]), ".", "%2E"),
			Header:  nats.Header{"Spark-Seq": {fmt.Sprint(n, ofType)}},
			Data:    []byte(lines[n-1]),
		})
		testkit.Check(t, err)
	}
}

// logBuffer collects a logger's output.
type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func awaitMessages(t *testing.T, url string, n int) {
	t.Helper()
	js := natstest.JetStream(t, url)
	natstest.Await(t, fmt.Sprint(n, " messages"), func() error {
		stream, err := js.Stream(t.Context(), streamName)
		if err == nil && stream.CachedInfo().State.Msgs != uint64(n) {
			err = fmt.Errorf("there are %d", stream.CachedInfo().State.Msgs)
		}
		return err
	})
}

func appendLines(t *testing.T, path string, lines []string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	testkit.Check(t, err)
	_, err = file.WriteString(text(lines))
	testkit.Check(t, errors.Join(err, file.Close()))
}
