package eventlog_test

import (
	"context"
	"io"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
)

func wantPanicError(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "panic: a bug") {
		t.Errorf("got %v, want the panic as an error", err)
	}
}

func TestEachStorageOperationCanPanic(t *testing.T) {
	sweep(t, func(t *testing.T, n int, settings []string) {
		store := storagetest.NewMemory(t)
		store.Before(n, func() error { panic("a bug") })
		flushed, err := writeSwept(t, store, settings)
		wantPanicError(t, err)
		wantPrefix(t, "after a panic", store, flushed)
	})
}

type sinkThatPanicsAtClose struct{}

func (sinkThatPanicsAtClose) WriteLine(eventlog.Line) error     { return nil }
func (sinkThatPanicsAtClose) Flush() error                      { return nil }
func (sinkThatPanicsAtClose) Close(context.Context, bool) error { panic("a bug") }

func TestPanicsInASinksCloseAndInOnErrorAreSurvived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startListener(t, conf.Empty(), eventlog.ListenerConfig{
			Sinks: []eventlog.Sink{sinkThatPanicsAtClose{}}, OnError: func(error) { panic("another") },
		})
		wantPanicError(t, l.Stop(t.Context()))
	})
}

func TestAPanicInATimedFlushEndsOnlyTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storagetest.NewMemory(t)
		l := startListener(t, loggingTo(store.Location("/logs")), eventlog.ListenerConfig{})
		l.OnEvent(&events.EnvironmentUpdate{})
		store.Before(store.Operations()+1, func() error { panic("a bug") })
		time.Sleep(time.Second)
		wantPanicError(t, l.Err())
		wantPanicError(t, l.Stop(t.Context()))
	})
}

// A buggyStore panics when a file whose name has "bad" in it is opened.
type buggyStore struct{ storage.Local }

func (s buggyStore) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	if strings.Contains(path, "/bad") {
		panic("a bug")
	}
	return s.Local.Open(ctx, path, offset, length)
}

func init() {
	storage.Register("buggy", func(context.Context, *url.URL, *conf.SparkConf) (storage.Store, error) { return buggyStore{}, nil })
}

func TestAPanicInReadingFailsOnlyThatLog(t *testing.T) {
	dir := tree{"bad": notes(1, 2), "bad.zip": tree{"a": "x"}.zipped(t), "good": notes(1, 2)}.appendIn(t, t.TempDir())
	logs, skipped, err := sourceAt(t, "buggy://"+dir).List(t.Context())
	if err != nil || len(logs) != 2 || len(skipped) != 1 || !strings.Contains(skipped[0].Reason, "a bug") {
		t.Fatalf("listed %v, skipping %v; error %v", logs, skipped, err)
	}
	wantPanicError(t, readWhole(t, logs[0], 100).end)
	_, err = logs[0].Tail(t.Context())
	wantPanicError(t, err)
	readWhole(t, logs[1], 100).want(t, notes(1, 2), io.EOF)
}
