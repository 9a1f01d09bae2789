package replay_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

var _ replay.CompactionListener = (*status.AppStatusListener)(nil)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ExampleLog() {
	ctx := context.Background()
	stored, err := eventlog.OpenLog(ctx, "../testdata/logs/local-1798896085886", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer stored.Close()
	damage, err := replay.Log(ctx, stored, events.ListenerFunc(func(e events.Event) {
		if end, ok := e.(*events.JobEnd); ok && end.Result.Result == events.JobFailed {
			fmt.Println("job", end.JobID, "failed")
		}
	}))
	fmt.Println(damage.Count, "problems;", err)
	// Output:
	// job 4 failed
	// 0 problems; <nil>
}

// keeper holds on to its events; borrower encodes them at once.
type (
	keeper   struct{ events []events.Event }
	borrower struct{ text []byte }
)

func (k *keeper) OnEvent(e events.Event)           { k.events = append(k.events, e) }
func (b *borrower) BorrowsEvents() events.Listener { return b }
func (b *borrower) OnEvent(e events.Event) {
	b.text, _ = events.Append(b.text, e)
	b.text = append(b.text, '\n')
}

// longLog spans many chunks, so that every worker has a part in it.
func longLog(t *testing.T) []byte { return logtest.Encode(t, logtest.Job(0, 6000, 1)...) }

func write(t *testing.T, name string, text ...[]byte) *eventlog.Log {
	return logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), name), text...))
}

func TestEventsComeInTheLogsOrder(t *testing.T) {
	want := longLog(t)
	stored, kept, borrowed := write(t, "app", want), &keeper{}, &borrower{}
	for _, listener := range []events.Listener{kept, borrowed} {
		if damage, err := replay.Log(t.Context(), stored, listener); err != nil || damage.Count != 0 {
			t.Fatal(damage, err)
		}
	}
	if !bytes.Equal(logtest.Encode(t, kept.events...), want) || !bytes.Equal(borrowed.text, want) {
		t.Error("the events differ from the log's")
	}
}

func TestABadLineIsSkippedAndReportedWithItsNumber(t *testing.T) {
	clean, got := longLog(t), &borrower{}
	lines := slices.Collect(bytes.Lines(clean))
	lines = slices.Insert(lines, 5000, []byte("\r\n"), []byte("WARN disk is nearly full\n"))
	damage, err := replay.Log(t.Context(), write(t, "app", lines...), got)
	if err != nil || !bytes.Equal(got.text, clean) {
		t.Errorf("other events were lost: %v", err)
	}
	if p := damage.Problems; len(p) != 1 || p[0].Kind != eventlog.BadLine || p[0].File != "app" || p[0].Line != 5002 {
		t.Errorf("got %+v", p)
	}
}

func TestProblemsAreCountedPastThoseDescribed(t *testing.T) {
	const bad = 3 * replay.MaxProblems
	damage, err := replay.Log(t.Context(), write(t, "app", logtest.Application(t, "a", 1, 1), bytes.Repeat([]byte("{\n"), bad)), &keeper{})
	if err != nil || damage.Count != bad || len(damage.Problems) != replay.MaxProblems {
		t.Errorf("%d problems, %d described: %v", damage.Count, len(damage.Problems), err)
	}
}

func TestAGrowingLogIsFollowedToItsEnd(t *testing.T) {
	want, got, random := longLog(t), &borrower{}, rand.New(rand.NewPCG(1, 1))
	stored := write(t, "app.inprogress", want[:100])
	r := replay.New(t.Context(), stored, got)
	defer r.Close()
	for at := 100; at < len(want); {
		next := min(len(want), at+random.IntN(3<<20))
		logtest.Append(t, stored.Path, want[at:next])
		at = next
		if err := r.Run(); !errors.Is(err, eventlog.ErrNoMoreYet) || len(got.text) != bytes.LastIndexByte(want[:at], '\n')+1 {
			t.Fatalf("%d of %d bytes delivered: %v", len(got.text), at, err)
		}
	}
	if err := os.Rename(stored.Path, strings.TrimSuffix(stored.Path, ".inprogress")); err != nil {
		t.Fatal(err)
	}
	if err := r.Run(); err != nil || !bytes.Equal(got.text, want) {
		t.Errorf("the events differ from the log's: %v", err)
	}
	if done, total := r.Progress(); done != total || total != int64(len(want)) {
		t.Errorf("progress is %d of %d", done, total)
	}
}

func TestCancellingStopsAReplay(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	delivered := 0
	_, err := replay.Log(ctx, write(t, "app", bytes.Repeat(longLog(t), 3)), events.ListenerFunc(func(events.Event) {
		cancel()
		delivered++
	}))
	if !errors.Is(err, context.Canceled) || delivered > 12_000 {
		t.Errorf("%d events delivered: %v", delivered, err)
	}
}

func TestAListenersPanicIsAnError(t *testing.T) {
	delivered := 0
	_, err := replay.Log(t.Context(), write(t, "app", longLog(t)), events.ListenerFunc(func(events.Event) {
		delivered++
		if delivered == 3000 {
			panic("boom")
		}
	}))
	if err == nil || !strings.Contains(err.Error(), "app: line 3000: the listener panicked: boom") || delivered != 3000 {
		t.Errorf("%d events delivered: %v", delivered, err)
	}
}

type explosive struct{}

func (*explosive) EventName() string          { return "test.Explosive" }
func (*explosive) UnmarshalJSON([]byte) error { panic("boom") }

func TestAPanicInDecodingIsAnError(t *testing.T) {
	events.Register[explosive]()
	text := longLog(t)
	r := replay.New(t.Context(), write(t, "app", slices.Concat(text, []byte(`{"Event":"test.Explosive"}`+"\n"), text)), &borrower{})
	defer r.Close()
	for range 2 {
		if err := r.Run(); err == nil || !strings.Contains(err.Error(), "app: internal error: panic: boom") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAPanicInReadingIsAnError(t *testing.T) {
	store := storagetest.NewMemory(t)
	file, err := store.Create(t.Context(), "/app")
	if err != nil {
		t.Fatal(err)
	}
	_, err = file.Write(longLog(t))
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	stored := logtest.Open(t, store.Location("/app"))
	store.Before(store.Operations()+3, func() error { panic("boom") })
	_, err = replay.Log(t.Context(), stored, &borrower{})
	if err == nil || !strings.Contains(err.Error(), "app: internal error: panic: boom") {
		t.Errorf("got %v", err)
	}
}

// wrapper inherits BorrowsEvents without knowing it.
type wrapper struct {
	*status.AppStatusListener
	kept keeper
}

func (w *wrapper) OnEvent(e events.Event) {
	w.AppStatusListener.OnEvent(e)
	w.kept.OnEvent(e)
}

func TestEmbeddingABorrowerDoesNotMakeOne(t *testing.T) {
	want, w := longLog(t), &wrapper{AppStatusListener: status.NewListener(status.NewStore())}
	if _, err := replay.Log(t.Context(), write(t, "app", want), w); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(logtest.Encode(t, w.kept.events...), want) {
		t.Error("events that the listener kept were overwritten")
	}
}

func TestAListenerThatEndsItsGoroutineEndsTheReplay(t *testing.T) {
	stored := write(t, "app", longLog(t))
	for _, last := range []int{1, 2000, 4000, 6000} {
		seen, ended := 0, make(chan struct{})
		go func() {
			defer close(ended)
			_, err := replay.Log(t.Context(), stored, events.ListenerFunc(func(events.Event) {
				seen++
				if seen == last {
					runtime.Goexit() // as t.Fatal does
				}
			}))
			if err == nil {
				t.Error("the replay claims to be whole")
			}
		}()
		<-ended
		if seen != last {
			t.Errorf("%d events came, want %d", seen, last)
		}
	}
}
