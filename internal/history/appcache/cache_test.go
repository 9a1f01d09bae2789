package appcache_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/appcache"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newCache(t *testing.T, storeDir string, adjust ...func(*appcache.Config)) *appcache.Cache {
	redactor, err := conf.RedactionRegex.Get(conf.Empty())
	testkit.Check(t, err)
	saved, err := diskcache.Open(storeDir, 1<<30)
	testkit.Check(t, err)
	config := appcache.Config{Store: saved, MaxApps: 50, MaxMemory: 1 << 30, Redactor: redactor,
		Changed: func(context.Context, *eventlog.Log) {}, Logger: slog.New(slog.DiscardHandler)}
	for _, f := range adjust {
		f(&config)
	}
	c := appcache.New(config)
	t.Cleanup(c.Close)
	return c
}

func write(t *testing.T, name string, text ...[]byte) *eventlog.Log {
	return logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), name), text...))
}

func open(t *testing.T, c *appcache.Cache, log *eventlog.Log) (app apps.Opened, jobs int) {
	t.Helper()
	app, err := c.Open(t.Context(), log)
	if err != nil {
		t.Error(err)
		return app, -1
	}
	app.Store.Read(func(a *status.App) { jobs = len(a.Jobs) })
	return app, jobs
}

func awaitJobs(t *testing.T, c *appcache.Cache, log *eventlog.Log, wantJobs int, wantFinal bool) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("there are %d jobs and final is %v", wantJobs, wantFinal), func() bool {
		app, jobs := open(t, c, log)
		if jobs < 0 {
			t.FailNow()
		}
		return jobs == wantJobs && app.Final == wantFinal
	})
}

func TestRequestsShareOneReplay(t *testing.T) {
	c, log := newCache(t, t.TempDir()), write(t, "a", logtest.Application(t, "a", 500, 1))
	gaveUp, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = c.Open(gaveUp, log)
	var requests sync.WaitGroup
	for range 20 {
		requests.Go(func() { awaitJobs(t, c, log, 500, true) })
	}
	requests.Wait()
	if c.Stats().Replays != 1 || c.Progress(log) != 1 {
		t.Errorf("got %+v", c.Stats())
	}
}

func TestARunningApplicationIsFollowedWithoutReplayingAgain(t *testing.T) {
	var finished atomic.Bool
	c := newCache(t, t.TempDir(), func(c *appcache.Config) {
		c.Changed = func(_ context.Context, log *eventlog.Log) { finished.Store(!log.InProgress) }
	})
	log := write(t, "a.inprogress", logtest.Encode(t, logtest.Start("a", 1)...))
	awaitJobs(t, c, log, 0, false)
	logtest.Append(t, log.Path, logtest.Encode(t, logtest.Job(0, 2, 5)...))
	awaitJobs(t, c, log, 1, false)

	logtest.Append(t, log.Path, logtest.Encode(t, append(logtest.Job(1, 2, 5), &events.ApplicationEnd{Time: 9})...))
	final := strings.TrimSuffix(log.Path, ".inprogress")
	testkit.Check(t, os.Rename(log.Path, final))
	awaitJobs(t, c, log, 2, true)
	awaitJobs(t, c, logtest.Open(t, final), 2, true)
	if c.Stats().Replays != 1 || !finished.Load() {
		t.Errorf("got %+v, finished %v", c.Stats(), finished.Load())
	}
}

func TestALogThatIsReplacedIsReadAfresh(t *testing.T) {
	for _, name := range []string{"a", "a.inprogress"} {
		c, log := newCache(t, t.TempDir()), write(t, name, logtest.Application(t, "a", 9, 1))
		awaitJobs(t, c, log, 9, !log.InProgress)
		testkit.Check(t, os.WriteFile(log.Path, logtest.Application(t, "a", 2, 1), 0o600))
		awaitJobs(t, c, logtest.Open(t, log.Path), 2, !log.InProgress)
	}
}

func TestALogThatHasGoneIsAnErrorUntilItIsBack(t *testing.T) {
	c, log := newCache(t, t.TempDir()), write(t, "a", logtest.Application(t, "a", 1, 1))
	testkit.Check(t, os.Rename(log.Path, log.Path+"-away"))
	if _, err := c.Open(t.Context(), log); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	testkit.Check(t, os.Rename(log.Path+"-away", log.Path))
	awaitJobs(t, c, log, 1, true)
}

func TestASnapshotIsUsedOnlyWhileItIsRight(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(logPath, snapshot string, config *appcache.Config) error
		replays int64
	}{
		"unchanged": {func(string, string, *appcache.Config) error { return nil }, 0},
		"damaged":   {func(_, snapshot string, _ *appcache.Config) error { return os.Truncate(snapshot, 500) }, 1},
		"unknown": {func(_, snapshot string, _ *appcache.Config) error {
			return os.WriteFile(snapshot, []byte("sparklog store 9\n"), 0o600)
		}, 1},
		"stale": {func(path, _ string, _ *appcache.Config) error { return os.Chtimes(path, time.Time{}, time.Unix(5, 0)) }, 1},
		"redaction": {func(_, _ string, config *appcache.Config) error {
			var err error
			config.Redactor, err = conf.RedactionRegex.Get(conf.Empty().Set("spark.redaction.string.regex", "pin"))
			return err
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir, log := t.TempDir(), write(t, "a", logtest.Application(t, "a", 3, 1), []byte("{\n"))
			first := newCache(t, dir)
			open(t, first, log)
			first.Close()
			snapshots, _ := filepath.Glob(filepath.Join(dir, "*"))
			if len(snapshots) != 1 {
				t.Fatalf("Close left %v", snapshots)
			}
			second := newCache(t, dir, func(config *appcache.Config) { testkit.Check(t, c.change(log.Path, snapshots[0], config)) })
			app, jobs := open(t, second, logtest.Open(t, log.Path))
			if jobs != 3 || app.Damage.Count != 1 || second.Stats().Replays != c.replays {
				t.Errorf("%d jobs, %+v, %+v", jobs, app.Damage, second.Stats())
			}
			second.Forget(log)
			second.Close()
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("the snapshot of a deleted log is left")
			}
		})
	}
}

func TestASilentApplicationIsSavedButCanWakeUp(t *testing.T) {
	dir, log := t.TempDir(), write(t, "a.inprogress", logtest.Encode(t, logtest.Start("a", 1)...))
	testkit.Check(t, os.Chtimes(log.Path, time.Time{}, time.Now().Add(-time.Hour)))
	log = logtest.Open(t, log.Path)
	first := newCache(t, dir)
	open(t, first, log)
	first.Close()

	second := newCache(t, dir)
	awaitJobs(t, second, log, 0, false)
	if second.Stats().Replays != 0 {
		t.Errorf("got %+v", second.Stats())
	}
	logtest.Append(t, log.Path, logtest.Encode(t, logtest.Job(0, 2, 5)...))
	awaitJobs(t, second, log, 1, false)
}

func TestTheLeastRecentlyUsedIsClosedFirst(t *testing.T) {
	var logs []*eventlog.Log
	for i := range 3 {
		logs = append(logs, write(t, fmt.Sprint(i), logtest.Application(t, "a", 100, 1)))
	}
	one := newCache(t, t.TempDir())
	open(t, one, logs[0])
	for _, limit := range []func(*appcache.Config){
		func(c *appcache.Config) { c.MaxApps = 2 },
		func(c *appcache.Config) { c.MaxMemory = one.Stats().Memory * 5 / 2 },
	} {
		c := newCache(t, t.TempDir(), limit)
		for _, i := range []int{0, 1, 0, 2} {
			open(t, c, logs[i])
		}
		if err := c.Visit(t.Context(), logs[1], func(*status.App, replay.Damage) {}); !errors.Is(err, apps.ErrBusy) {
			testkit.Check(t, err)
		}
		if c.Progress(logs[0]) != 1 || c.Progress(logs[1]) != 0 || c.Stats().Open != 2 {
			t.Errorf("got %+v", c.Stats())
		}
	}
}
