//go:build unix

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/cleaner"
	"github.com/sparklog/sparklog/internal/output/convert"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// filesIn returns the paths of all that is under dir.
func filesIn(t *testing.T, store *storagetest.Memory, dir string) (paths []string) {
	entries, err := store.List(t.Context(), dir)
	testkit.Check(t, err)
	for _, e := range entries {
		paths = append(paths, path.Join(dir, e.Name))
		if e.IsDir {
			paths = append(paths, filesIn(t, store, path.Join(dir, e.Name))...)
		}
	}
	return paths
}

// A conversion has a store on each side, so that either can fail.
type conversion struct {
	t        *testing.T
	form     int
	lines    [][]byte
	log      *eventlog.Log
	from, to *storagetest.Memory
}

// forEachConversion gives test a way to set up the conversion of a log, which at full size rolls twice.
func forEachConversion(t *testing.T, test func(t *testing.T, fresh func() *conversion) (cases int)) {
	text := logtest.Encode(t, slices.Concat(logtest.Start("app", 1),
		[]events.Event{padding(sized(10, 10, 2<<20)), &events.ApplicationEnd{Time: 2}})...)
	stored, _ := logtest.Pack(t, codec.Zstd, text)
	cases := 0
	for form := sized(forms-2, 0, 0); form < forms; form++ {
		synctest.Test(t, func(t *testing.T) { // its clock keeps timed flushes out of the count
			cases += test(t, func() *conversion {
				c := &conversion{
					t: t, form: form, lines: slices.Collect(bytes.Lines(text)), from: storagetest.NewMemory(t),
					to: storagetest.NewMemory(t),
				}
				c.log = logtest.Open(t, put(t, c.from, "/app", stored))
				return c
			})
		})
	}
	t.Logf("%d cases", cases)
}

func (c *conversion) run(ctx context.Context) error {
	_, err := convert.Log(ctx, c.log, convert.Options{
		Conf: inForm(c.form, c.to.Location("/")), Report: func(p eventlog.Problem) { c.t.Error(p) },
	})
	return err
}

// wantPrefix returns whether store holds a complete log.
func (c *conversion) wantPrefix(store *storagetest.Memory, when string) bool {
	c.t.Helper()
	log, lines := onlyLog(c.t, store.Location("/"))
	complete := log != nil && !log.InProgress
	if !isPrefix(lines, c.lines) || complete && len(lines) < len(c.lines) {
		c.t.Errorf("form %d, %s: %q hold %d lines", c.form, when, filesIn(c.t, store, "/"), len(lines))
	}
	return complete
}

func (c *conversion) wantWholeOrNothing(err error, when string) {
	c.t.Helper()
	if left := filesIn(c.t, c.to, "/"); err != nil && len(left) > 0 {
		c.t.Errorf("form %d, %s: %q are left after: %v", c.form, when, left, err)
	} else if err == nil && !c.wantPrefix(c.to.Crash(c.t), when) {
		c.t.Errorf("form %d, %s: there is no error, and no complete log after a power cut", c.form, when)
	}
	if c.from.OpenFiles()+c.to.OpenFiles() > 0 {
		c.t.Errorf("form %d, %s: a file is left open", c.form, when)
	}
}

// sweep calls try with 1, 2 and so on, until its fault is no longer reached.
func sweep(try func(n int) (reached bool)) (cases int) {
	for try(cases + 1) {
		cases++
	}
	return cases
}

func TestConvertLeavesAWholeLogOrNothing(t *testing.T) {
	for name, fault := range map[string]func(c *conversion, n int, reach func() error, interrupt func()){
		"the source fails": func(c *conversion, n int, reach func() error, _ func()) { c.from.Before(c.from.Operations()+n, reach) },
		"the target fails": func(c *conversion, n int, reach func() error, _ func()) { c.to.Before(n, reach) },
		"an interrupt": func(c *conversion, n int, reach func() error, interrupt func()) {
			c.to.Before(n, func() error { interrupt(); _ = reach(); return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachConversion(t, func(t *testing.T, fresh func() *conversion) int {
				return sweep(func(n int) (reached bool) {
					c := fresh()
					ctx, interrupt := context.WithCancel(t.Context())
					defer interrupt()
					fault(c, n, func() error { reached = true; return storagetest.ErrInjected }, interrupt)
					err := c.run(ctx)
					failed := reached // the checks below use the stores too
					c.to.Before(n, nil)
					c.wantWholeOrNothing(err, fmt.Sprint("operation ", n))
					return failed
				})
			})
		})
	}
}

func TestConvertLeavesNothingOnAFullDisk(t *testing.T) {
	forEachConversion(t, func(t *testing.T, fresh func() *conversion) int {
		return sweep(func(n int) bool {
			c, room := fresh(), int64(1)<<(n-1)-1
			c.to.FillAfter(room)
			err := c.run(t.Context())
			c.wantWholeOrNothing(err, fmt.Sprint("full after ", room))
			return errors.Is(err, storagetest.ErrFull)
		})
	})
}

// Storage that stays down stops the clean-up too, as a power cut does.
func TestConvertThatCannotCleanUpLeavesAPrefixInProgress(t *testing.T) {
	forEachConversion(t, func(t *testing.T, fresh func() *conversion) (cases int) {
		sweep(func(first int) (reached bool) {
			cases += sweep(func(later int) bool {
				c := fresh()
				var cut, down *storagetest.Memory
				c.to.Before(first, func() error { cut = c.to.Crash(t); return storagetest.ErrInjected })
				c.to.Before(first+later, func() error { down = c.to.Crash(t); return storagetest.ErrInjected })
				_ = c.run(t.Context())
				c.to.Before(first, nil)
				c.to.Before(first+later, nil)
				for _, store := range []*storagetest.Memory{cut, down, c.to} {
					if store != nil {
						c.wantPrefix(store, fmt.Sprintf("operations %d and %d", first, first+later))
					}
				}
				reached = cut != nil
				return down != nil
			})
			return reached
		})
		return cases
	})
}

func TestAFailedConvertNeverRemovesAnotherWritersLog(t *testing.T) {
	forEachConversion(t, func(t *testing.T, fresh func() *conversion) int {
		return sweep(func(n int) bool {
			c := fresh()
			other, err := eventlog.NewWriter(t.Context(), inForm(c.form, c.to.Location("/")), "app", "")
			testkit.Check(t, err)
			before, at := filesIn(t, c.to, "/"), c.to.Operations()+n
			c.to.Fail(at)
			err = c.run(t.Context())
			c.to.Before(at, nil)
			if after := filesIn(t, c.to, "/"); err == nil || !slices.Equal(before, after) {
				t.Errorf("operation %d: %q became %q: %v", n, before, after, err)
			}
			testkit.Check(t, other.Close())
			return errors.Is(err, storagetest.ErrInjected)
		})
	})
}

// oldAndNewLogs makes logs of each layout and state that are a week older than some others, and returns the files that must stay.
func oldAndNewLogs(t *testing.T) (store *storagetest.Memory, kept []string) {
	store = storagetest.NewMemory(t)
	add := func(age string) {
		lines := slices.Collect(bytes.Lines(logtest.Application(t, age, 1, time.Now().UnixMilli())))
		head, middle, end := bytes.Join(lines[:4], nil), bytes.Join(lines[4:6], nil), bytes.Join(lines[6:], nil)
		put(t, store, "/"+age+"-done", slices.Concat(head, middle, end))
		put(t, store, "/"+age+"-killed.inprogress", head)
		for base, marker := range map[string]string{age + "-done": "", age + "-killed": ".inprogress"} {
			put(t, store, "/eventlog_v2_"+base+"/appstatus_"+base+marker, nil)
			for i, part := range [][]byte{head, middle, end} {
				put(t, store, fmt.Sprintf("/eventlog_v2_%s/events_%d_%[1]s", base, i+1), part)
			}
		}
	}
	add("old")
	old := filesIn(t, store, "/")
	put(t, store, "/notes.txt", []byte("not a log"))
	time.Sleep(8 * 24 * time.Hour)
	add("new")
	return store, slices.DeleteFunc(filesIn(t, store, "/"), func(file string) bool { return slices.Contains(old, file) })
}

// clean makes one pass, and calls before between the listing and the pass.
func clean(t *testing.T, store *storagetest.Memory, before func()) (failures int64) {
	var candidates []cleaner.Candidate
	for _, log := range listed(t, store.Location("/")) {
		if opened := replayed(t, log); opened != nil {
			candidates = append(candidates, cleaner.Candidate{Log: log, Completed: opened.Completed})
		}
	}
	c, err := cleaner.New(conf.Empty().Set("spark.history.fs.cleaner.enabled", "true"), quiet)
	testkit.Check(t, err)
	before()
	ctx, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	visit := func(ctx context.Context, log *eventlog.Log, f func(*status.App, replay.Damage)) error {
		opened, err := apps.Replay(ctx, log, nil, nil)
		if err == nil {
			opened.Store.Read(func(app *status.App) { f(app, opened.Damage) })
		}
		return err
	}
	c.Run(ctx, visit, func() []cleaner.Candidate { return candidates })
	return c.Failed.Load()
}

// The cleaner writes nothing, so a full disk cannot touch it.
func TestTheCleanerCanFailOrLosePowerAtEachOperation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cases := sweep(func(n int) bool {
			store, kept := oldAndNewLogs(t)
			var at int
			var cut *storagetest.Memory
			failures := clean(t, store, func() {
				at = store.Operations() + n
				store.Before(at, func() error { cut = store.Crash(t); return storagetest.ErrInjected })
			})
			store.Before(at, nil)
			if cut == nil {
				return false
			} else if failures != 1 {
				t.Errorf("operation %d: %d failures are counted", n, failures)
			}
			for _, store := range []*storagetest.Memory{store, cut} {
				for _, log := range listed(t, store.Location("/")) {
					opened := replayed(t, log)
					if opened != nil && opened.Completed && strings.Contains(log.Path, "killed") {
						t.Errorf("operation %d: %s has become complete", n, log.Path)
					} else if opened != nil && !log.InProgress && log.Name().Kind == eventlog.RollingDir && len(log.Parts) < 3 &&
						opened.Damage.Count == 0 {
						t.Errorf("operation %d: %s lacks a part, and does not say so", n, log.Path)
					}
				}
				clean(t, store, func() {})
				// Only an empty directory can be left over, which no listing shows as a log.
				left := slices.DeleteFunc(filesIn(t, store, "/"),
					func(file string) bool { return strings.HasPrefix(path.Base(file), "eventlog_v2_old") })
				if !slices.Equal(left, kept) {
					t.Errorf("operation %d: after the next pass there are %q, want %q", n, left, kept)
				}
			}
			return true
		})
		t.Logf("%d operations", cases)
	})
}
