package catalog_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// watched is the local disk under the scheme "watched", counting and failing on request.
type watched struct{ storage.Store }

var (
	opens  atomic.Int64
	broken atomic.Bool
)

func init() {
	storage.Register("watched", func(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
		local, _, err := storage.Open(ctx, u.Path, c)
		return watched{local}, err
	})
}

func (w watched) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	opens.Add(1)
	if broken.Load() {
		return nil, errors.New("connection reset")
	}
	return w.Store.Open(ctx, name, offset, length)
}

func newCatalog(t testing.TB, saved *diskcache.Dir, dirs ...string) *catalog.Catalog {
	config := catalog.Config{Store: saved, Workers: 4}
	for _, dir := range dirs {
		source, err := eventlog.OpenSource(t.Context(), "watched://"+dir, nil)
		if err != nil {
			t.Fatal(err)
		}
		config.Sources = append(config.Sources, source)
	}
	return catalog.New(config)
}

// scan returns the ids, with a star for each attempt that is not complete, and the skipped files' names.
func scan(t testing.TB, c *catalog.Catalog) string {
	t.Helper()
	if err := c.Scan(t.Context()); err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, app := range c.Applications() {
		for _, attempt := range app.Attempts {
			words = append(words, app.ID)
			if !attempt.Completed {
				words[len(words)-1] += "*"
			}
		}
	}
	for _, skipped := range c.Skipped() {
		words = append(words, "-"+filepath.Base(skipped.Path))
	}
	return strings.Join(words, " ")
}

func expect(t *testing.T, c *catalog.Catalog, want string) {
	t.Helper()
	if got := scan(t, c); got != want {
		t.Fatalf("listed %q, want %q; skipped: %v", got, want, c.Skipped())
	}
}

func TestAScanFollowsALogThroughItsLife(t *testing.T) {
	dir := t.TempDir()
	c, path := newCatalog(t, nil, dir), filepath.Join(dir, "a.inprogress")
	logtest.Append(t, filepath.Join(dir, "old"), logtest.Application(t, "old", 1, 1000))
	start := logtest.Start("a", 2000)

	logtest.Append(t, path, logtest.Encode(t, start[0]))
	expect(t, c, "old -a.inprogress")
	logtest.Append(t, path, logtest.Encode(t, start[1:]...))
	expect(t, c, "old a*")

	logtest.Append(t, path, logtest.Encode(t, &events.ApplicationEnd{Time: 3000}))
	expect(t, c, "old a*")
	testkit.Check(t, os.Rename(path, filepath.Join(dir, "a")))
	expect(t, c, "a old")
	testkit.Check(t, os.Remove(filepath.Join(dir, "a")))
	expect(t, c, "old")
}

func TestARescanOrRestartOpensOnlyWhatChanged(t *testing.T) {
	dir := t.TempDir()
	saved, err := diskcache.Open(t.TempDir(), 1<<20)
	testkit.Check(t, err)
	logtest.Append(t, filepath.Join(dir, "a"), logtest.Application(t, "a", 1, 1000))
	logtest.Append(t, filepath.Join(dir, "b"), logtest.Application(t, "b", 1, 2000))
	logtest.Append(t, filepath.Join(dir, "notes.txt"), []byte("not a log\n"))
	c := newCatalog(t, saved, dir)
	expect(t, c, "b a -notes.txt")
	testkit.Check(t, c.Save(true))

	before := opens.Load()
	expect(t, c, "b a -notes.txt")
	expect(t, newCatalog(t, saved, dir), "b a -notes.txt")
	if opens.Load() != before {
		t.Errorf("%d files were opened", opens.Load()-before)
	}
	testkit.Check(t, os.WriteFile(filepath.Join(dir, "a"), logtest.Application(t, "other", 2, 1000), 0o600))
	testkit.Check(t, os.Remove(filepath.Join(dir, "b")))
	expect(t, newCatalog(t, saved, dir), "other -notes.txt")
}

func TestAStorageErrorHidesNothingAndIsTriedAgain(t *testing.T) {
	dir := t.TempDir()
	c := newCatalog(t, nil, dir)
	path := logtest.Append(t, filepath.Join(dir, "a.inprogress"), logtest.Application(t, "a", 1, 1000))
	expect(t, c, "a*")
	testkit.Check(t, os.Rename(path, filepath.Join(dir, "a")))
	logtest.Append(t, filepath.Join(dir, "b"), logtest.Application(t, "b", 1, 2000))

	broken.Store(true)
	defer broken.Store(false)
	expect(t, c, "a* -b")
	if c.Log(c.Application("a").Latest()) == nil {
		t.Error("the listed application has no log")
	}
	broken.Store(false)
	expect(t, c, "b a")

	testkit.Check(t, os.Rename(dir, dir+".away"))
	if err := c.Scan(t.Context()); err == nil || len(c.Applications()) != 2 || len(c.Skipped()) != 1 {
		t.Errorf("a source that cannot be listed: %v, %v", err, c.Skipped())
	}
}

func TestOfTwoLogsOfOneAttemptTheCompleteOneIsShown(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	logtest.Append(t, filepath.Join(first, "copy"), logtest.Encode(t, append(logtest.Start("a", 1000), logtest.Job(0, 50, 1000)...)...))
	logtest.Append(t, filepath.Join(second, "a"), logtest.Application(t, "a", 1, 1000))
	expect(t, newCatalog(t, nil, first, second), "a -copy")
}

func TestTheEndEventIsFoundFarFromTheEnd(t *testing.T) {
	dir := t.TempDir()
	middle := logtest.Encode(t, logtest.Job(5, 300, 1000)...)
	logtest.Append(t, filepath.Join(dir, "a"), logtest.Encode(t, logtest.Start("a", 1000)...),
		middle, logtest.Encode(t, &events.ApplicationEnd{Time: 2000}), middle)
	expect(t, newCatalog(t, nil, dir), "a")
}

func TestALogIsFoundBeforeItIsScanned(t *testing.T) {
	dir := t.TempDir()
	c := newCatalog(t, nil, dir)
	expect(t, c, "")
	logtest.Append(t, filepath.Join(dir, "app-1"), logtest.Application(t, "App-1", 1, 1000))
	c.Find(t.Context(), "App-1", "")
	if c.Application("App-1") == nil || len(c.Applications()) != 1 {
		t.Error("it was not listed")
	}
}

func TestARunningLogThatWasReplacedIsDescribedAgain(t *testing.T) {
	dir := t.TempDir()
	c, path := newCatalog(t, nil, dir), logtest.Append(t, filepath.Join(dir, "a.inprogress"), logtest.Application(t, "a", 1, 1000))
	expect(t, c, "a*")
	testkit.Check(t, os.WriteFile(path, logtest.Application(t, "a", 5, 2000), 0o600))
	expect(t, c, "a*")
	if c.Applications()[0].Latest().StartTime != 2000 {
		t.Error("the first run's start is still listed")
	}
}

func TestEachApplicationGetsItsSummary(t *testing.T) {
	dir := t.TempDir()
	logtest.Append(t, filepath.Join(dir, "a"), logtest.Application(t, "a", 3, 1000))
	logtest.Append(t, filepath.Join(dir, "fault"), logtest.Application(t, "fault", 1, 1))
	c := newCatalog(t, nil, dir)
	expect(t, c, "a fault")
	go c.Summarize(t.Context(), func(ctx context.Context, log *eventlog.Log, f func(*status.App, replay.Damage)) error {
		if log.Name().Base == "fault" {
			panic("a fault of ours")
		}
		store := status.NewStore()
		damage, err := replay.Log(ctx, log, status.NewListener(store))
		store.Read(func(app *status.App) { f(app, damage) })
		return err
	}, time.Millisecond)
	testkit.Eventually(t, "there is a summary", func() bool { return c.Applications()[0].Latest().Summary != nil })
	if got := c.Applications()[0].Latest().Summary; got == nil || got.Jobs != 3 || got.Outcome != facts.Succeeded {
		t.Errorf("got %+v", got)
	}
}

var benchApps = flag.Int("apps", 1000, "how many applications to list in the benchmark")

func BenchmarkRescan(b *testing.B) {
	dir := b.TempDir()
	for i := range *benchApps {
		id := fmt.Sprint("app-", i)
		logtest.Append(b, filepath.Join(dir, id), logtest.Application(b, id, 0, int64(i+1)))
	}
	c := newCatalog(b, nil, dir)
	scan(b, c)
	before := opens.Load()
	for b.Loop() {
		testkit.Check(b, c.Scan(b.Context()))
	}
	b.ReportMetric(float64(opens.Load()-before), "opens")
}
