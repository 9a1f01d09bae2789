package eventlog_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

// sweptLines fill two parts of 2 MiB, and more than one of the compressor's batches.
var sweptLines = []string{paddedLine(0, 10), paddedLine(1, 400_000), paddedLine(2, 10), paddedLine(3, 1_700_000), paddedLine(4, 10)}

func newSweptWriter(t *testing.T, store *storagetest.Memory, settings []string) (*eventlog.Writer, error) {
	c := loggingTo(store.Location("/logs"), settings...).Set("spark.eventLog.rolling.maxFileSize", "2m")
	return eventlog.NewWriter(t.Context(), c, "app", "")
}

// writeSwept returns how many lines were flushed, and the first error.
func writeSwept(t *testing.T, store *storagetest.Memory, settings []string) (flushed int, err error) {
	w, err := newSweptWriter(t, store, settings)
	if err != nil {
		return 0, err
	}
	return writeSweptTo(t, w)
}

func writeSweptTo(t *testing.T, w *eventlog.Writer) (flushed int, err error) {
	for i := 0; i < len(sweptLines) && err == nil; i++ {
		if err = writeLines(w, sweptLines[i]); err == nil && i%2 == 0 && i < len(sweptLines)-1 {
			if err = w.Flush(); err == nil {
				flushed = i + 1
			}
		}
	}
	closeErr := w.Close()
	if err != nil && !errors.Is(closeErr, err) {
		t.Errorf("Close returned %v after %v", closeErr, err)
	}
	return flushed, closeErr
}

// wantPrefix checks what holds after any fault, and returns whether the log is marked complete.
func wantPrefix(t *testing.T, when string, store *storagetest.Memory, atLeast int) bool {
	t.Helper()
	log := storedAt(t, store.Location("/logs"))
	lines := log.lines()
	if len(lines) < atLeast || len(lines) > len(sweptLines) || !slices.Equal(lines, sweptLines[:len(lines)]) {
		t.Errorf("%s: %q hold %d lines, which are not a prefix of at least %d", when, log.files, len(lines), atLeast)
	}
	if log.complete && (len(lines) < len(sweptLines) || log.cut != nil) {
		t.Errorf("%s: %q are marked complete with %d lines: %v", when, log.files, len(lines), log.cut)
	}
	return log.complete
}

// sweep runs test for each of the storage operations that writing a log takes.
func sweep(t *testing.T, test func(t *testing.T, n int, settings []string)) {
	forEachForm(t, func(t *testing.T, _ string, settings ...string) {
		synctest.Test(t, func(t *testing.T) { // its clock keeps timed flushes out of the count
			store := storagetest.NewMemory(t)
			_, err := writeSwept(t, store, settings)
			testkit.Check(t, err)
			operations := store.Operations()
			if !wantPrefix(t, "with no fault", store.Crash(t), len(sweptLines)) {
				t.Error("a closed log is not complete after a power cut")
			}
			for n := 1; n <= operations; n++ {
				test(t, n, settings)
			}
		})
	})
}

func TestEachStorageOperationCanFail(t *testing.T) {
	sweep(t, func(t *testing.T, n int, settings []string) {
		store := storagetest.NewMemory(t)
		store.Fail(n)
		flushed, err := writeSwept(t, store, settings)
		when := fmt.Sprintf("operation %d failed (%v)", n, err)
		if !errors.Is(err, storagetest.ErrInjected) || !strings.Contains(err.Error(), "/logs") {
			t.Errorf("%s: want the cause and the path", when)
		}
		if wantPrefix(t, when, store, flushed) || store.OpenFiles() > 0 {
			t.Errorf("%s: the log is marked complete, or a file is left open", when)
		}
	})
}

func TestEachStorageOperationCanHang(t *testing.T) {
	sweep(t, func(t *testing.T, n int, settings []string) {
		store := storagetest.NewMemory(t)
		release := store.Hang(n)
		flushed, err := writeSwept(t, store, settings)
		release()
		synctest.Wait()
		when := fmt.Sprintf("operation %d hung (%v)", n, err)
		if !errors.Is(err, os.ErrDeadlineExceeded) || store.OpenFiles() > 0 {
			t.Errorf("%s: want a passed deadline and no open file", when)
		}
		wantPrefix(t, when, store, flushed)
	})
}

func TestPowerCanFailBeforeEachStorageOperation(t *testing.T) {
	sweep(t, func(t *testing.T, n int, settings []string) {
		store := storagetest.NewMemory(t)
		var after *storagetest.Memory
		synced := 0
		store.Before(n, func() error {
			after = store.Crash(t)
			if files, _ := store.List(t.Context(), "/logs/eventlog_v2_app"); len(files) == 3 {
				synced = 3 // the second part is begun, so the first is on disk
			}
			return storagetest.ErrInjected
		})
		if _, err := writeSwept(t, store, settings); err == nil {
			t.Fatalf("operation %d was not reached", n)
		}
		wantPrefix(t, fmt.Sprint("power failed before operation ", n), after, synced)
	})
}

func TestStorageCanFillUp(t *testing.T) {
	forEachForm(t, func(t *testing.T, _ string, settings ...string) {
		for room := int64(0); ; room = room*3 + 1 {
			store := storagetest.NewMemory(t)
			store.FillAfter(room)
			flushed, err := writeSwept(t, store, settings)
			when := fmt.Sprintf("full after %d bytes (%v)", room, err)
			if wantPrefix(t, when, store, flushed) != (err == nil) {
				t.Errorf("%s: the log's mark is wrong", when)
			}
			if !errors.Is(err, storagetest.ErrFull) {
				testkit.Check(t, err)
				return
			}
		}
	})
}

func wantEmpty(t *testing.T, when string, store *storagetest.Memory) {
	t.Helper()
	if left, _ := store.List(t.Context(), "/logs"); len(left) > 0 || store.OpenFiles() > 0 {
		t.Errorf("%s: %v and %d open files are left", when, left, store.OpenFiles())
	}
}

func TestAWriterThatFailsToStartOrIsDiscardedLeavesNothing(t *testing.T) {
	sweep(t, func(t *testing.T, n int, settings []string) {
		store := storagetest.NewMemory(t)
		store.Fail(n)
		w, err := newSweptWriter(t, store, settings)
		if err == nil {
			_, err = writeSweptTo(t, w)
			testkit.Check(t, w.Discard())
		}
		wantEmpty(t, fmt.Sprintf("operation %d failed (%v)", n, err), store)
	})
}

func TestAWriterThatLosesTheRaceForItsNameRemovesNothing(t *testing.T) {
	forEachForm(t, func(t *testing.T, _ string, settings ...string) {
		for n, raced := 1, true; raced; n++ {
			store := storagetest.NewMemory(t)
			var rival *eventlog.Writer
			raced = false
			store.Before(n, func() error {
				rival, _ = newSweptWriter(t, store, settings)
				raced = true
				return nil
			})
			w, err := newSweptWriter(t, store, settings)
			store.Before(n, nil)
			if (err == nil) == (rival != nil) {
				t.Fatalf("with a rival before operation %d, both or neither got the name: %v", n, err)
			}
			_, err = writeSweptTo(t, cmp.Or(w, rival))
			testkit.Check(t, err)
			wantPrefix(t, fmt.Sprint("a rival before operation ", n), store, len(sweptLines))
		}
	})
}
