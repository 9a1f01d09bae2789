package natsbus_test

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func openSource(t *testing.T, url string) *eventlog.Source {
	t.Helper()
	source, err := eventlog.OpenSource(t.Context(), url, nil)
	testkit.Check(t, err)
	t.Cleanup(func() { source.Close() })
	return source
}

// awaitLogs waits until the source's logs have these names, and hold size bytes or more.
func awaitLogs(t *testing.T, source *eventlog.Source, size int, names ...string) (logs []*eventlog.Log) {
	t.Helper()
	natstest.Await(t, fmt.Sprint(names), func() (err error) {
		logs, _, err = source.List(t.Context())
		var got []string
		var total int64
		for _, log := range logs {
			got, total = append(got, path.Base(log.Path)), total+log.Size
		}
		if err == nil && (!slices.Equal(got, names) || total < int64(size)) {
			err = fmt.Errorf("got %q of %d bytes", got, total)
		}
		return err
	})
	return logs
}

// withGapsNamed replaces each gap event by its count.
func withGapsNamed(lines []string) []string {
	for i, line := range lines {
		e, _ := events.Decode([]byte(line))
		if gap, ok := e.(*events.Gap); ok {
			lines[i] = fmt.Sprint("gap of ", gap.Dropped)
		}
	}
	return lines
}

func TestAStreamIsADirectoryOfGrowingLogs(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		source, client, lines := openSource(t, url), connect(t, url), sampleLines("App 1.0", 30)
		awaitLogs(t, source, 0)
		publish(t, client, writeLog(t, lines[:10]))
		log := awaitLogs(t, source, len(text(lines[:10])), "App=201=2E0.inprogress")[0]
		r := log.NewLineReader(t.Context())
		defer r.Close()
		var got []string
		read := func() error {
			for {
				line, err := r.Next()
				if errors.Is(err, io.EOF) {
					return nil
				} else if err != nil {
					return err
				}
				got = append(got, string(line.Text))
			}
		}
		if err := read(); !errors.Is(err, eventlog.ErrNoMoreYet) || len(got) != 10 {
			t.Fatalf("%d lines, then %v", len(got), err)
		}
		publish(t, client, writeLog(t, lines))
		natstest.Await(t, "the log's end", read)
		sameLines(t, got, lines)
		sameLines(t, readLog(t, log.Path), lines)

		publish(t, client, writeLog(t, sampleLines("eventlog_v2_x", 3)))
		logs := awaitLogs(t, source, 0, "App=201=2E0", "eventlog=5Fv2_x")
		if err := logs[1].Delete(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("deleting: %v", err)
		}
	})
}

func TestAnyRangeOfALogCanBeRead(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t, "max_payload: 2048").URL, sampleLines("app", 9)
	lines[7] = `{"Event":"test.Step","long":"` + strings.Repeat("0123456789", 500) + `"}`
	plainStream(t, url, 1)
	put(t, natstest.JetStream(t, url), "app", lines, 1, 2, 6, 4, 9)
	publish(t, connect(t, url), writeLog(t, lines))
	store, _, err := storage.Open(t.Context(), url, nil)
	testkit.Check(t, err)
	defer store.Close()
	whole := text(lines)
	rapid.Check(t, func(rt *rapid.T) {
		offset, length := rapid.IntRange(0, len(whole)+5).Draw(rt, "offset"), rapid.IntRange(0, len(whole)).Draw(rt, "length")
		r, err := store.Open(t.Context(), "/app", int64(offset), int64(length))
		testkit.Check(t, err)
		defer r.Close()
		got, err := io.ReadAll(r)
		if want := whole[min(offset, len(whole)):min(offset+length, len(whole))]; err != nil || string(got) != want {
			rt.Errorf("got %q and %v, want %q", got, err, want)
		}
	})
}

func TestAGapIsAnEventInTheLogUntilItIsFilled(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("app", 7)
	plainStream(t, url, 1)
	put(t, natstest.JetStream(t, url), "app", lines, 1, 2, 5, 6, 7)
	source := openSource(t, url)
	sameLines(t, withGapsNamed(redactedLines(t, awaitLogs(t, source, 0, "app")[0])),
		slices.Concat(lines[:2], []string{"gap of 2"}, lines[4:]))
	publish(t, connect(t, url), writeLog(t, lines))
	healed := awaitLogs(t, source, 0, "app~2")[0]
	sameLines(t, redactedLines(t, healed), lines)
}

func TestExpiredLinesBecomeAGapWithoutMovingTheRest(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		lines := sampleLines("app", 20)
		publish(t, connect(t, url), writeLog(t, lines))
		source := openSource(t, url)
		log := awaitLogs(t, source, 0, "app")[0]
		testkit.Check(t, openStream(t, url).Purge(t.Context(), jetstream.WithPurgeSequence(6)))
		want := append([]string{"gap of 5"}, lines[5:]...)
		sameLines(t, withGapsNamed(redactedLines(t, log)), want)
		sameLines(t, withGapsNamed(readLog(t, url+"/app")), want)
		if now := awaitLogs(t, source, 0, "app")[0]; now.Size != log.Size {
			t.Errorf("its size went from %d to %d", log.Size, now.Size)
		}
	})
}
