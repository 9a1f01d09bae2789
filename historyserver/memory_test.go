package historyserver_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// meteredDisk is the local disk under the scheme "metered". It counts the bytes read, and panics far into a file named "fault".
type meteredDisk struct{ storage.Store }

type meteredFile struct {
	io.ReadCloser
	faulty bool
	read   int
}

var bytesRead atomic.Int64

func init() {
	storage.Register("metered", func(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
		local, _, err := storage.Open(ctx, u.Path, c)
		return meteredDisk{local}, err
	})
}

func (d meteredDisk) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	file, err := d.Store.Open(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	return &meteredFile{ReadCloser: file, faulty: strings.Contains(filepath.Base(name), "fault")}, nil
}

func (d meteredDisk) Remove(ctx context.Context, name string) error {
	if strings.Contains(filepath.Base(name), "fault") {
		panic("a fault of ours")
	}
	return d.Store.Remove(ctx, name)
}

func (f *meteredFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	bytesRead.Add(int64(n))
	f.read += n
	if f.faulty && f.read > 1<<20 {
		panic("a fault of ours")
	}
	return n, err
}

func (h *harness) awaitFleet(want string) {
	h.t.Helper()
	testkit.Eventually(h.t, "the fleet has "+want, func() bool {
		return strings.Contains(h.ask("/api/sparklog/fleet?period=all").body, want)
	})
}

func TestAnApplicationThatCannotFitIsRefusedOnce(t *testing.T) {
	const jobs, small = "/api/v1/applications/big/jobs/0", "spark.history.store.maxMemoryUsage=512k"
	dir, store := t.TempDir(), "spark.history.store.path="+t.TempDir()
	logtest.Append(t, filepath.Join(dir, "big"), logtest.Application(t, "big", 2000, 1000))
	logtest.Append(t, filepath.Join(dir, "small"), logtest.Application(t, "small", 1, 1000))
	refuses := func(replays string) func(*testing.T) {
		return func(t *testing.T) {
			h := serveDirectory(t, dir, store, small, "spark.history.fs.update.interval=10ms")
			h.awaitFleet(`"unreadable": 1`)
			h.awaitFleet(`"pending": 0`)
			for _, path := range []string{jobs, "/history/big/"} {
				wantText(t, h.expect(http.StatusServiceUnavailable, path), "application big", "maxMemoryUsage (512")
			}
			wantText(t, h.expect(http.StatusOK, "/"), "cannot be read", "maxMemoryUsage")
			wantText(t, h.ask("/metrics").body, "replays_total "+replays+"\n")
			h.expect(http.StatusOK, "/api/v1/applications/small/jobs")
		}
	}
	t.Run("at first", refuses("2"))
	t.Run("after a restart", refuses("0"))
	t.Run("with a higher limit", func(t *testing.T) {
		h := serveDirectory(t, dir, store, "spark.history.fs.update.interval=10ms")
		h.expect(http.StatusOK, jobs)
		h.awaitFleet(`"id": "big"`)
	})
	t.Run("once the log has changed", func(t *testing.T) {
		saveFile(t, dir, "big", string(logtest.Application(t, "big", 1, 1000)))
		serveDirectory(t, dir, store, small).expect(http.StatusOK, jobs)
	})
}

func TestARunningLogIsReadOnceForItsSummaries(t *testing.T) {
	const jobs = 2000
	whole := logtest.Application(t, "app", jobs, 1000)
	_, headless, _ := strings.Cut(string(whole), `{"Event":"SparkListenerJobStart"`)
	for name, text := range map[string]string{"whole": string(whole), "without its start": `{"Event":"SparkListenerJobStart"` + headless} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := saveFile(t, dir, "app.inprogress", text)
			before := bytesRead.Load()
			h := serveDirectory(t, "metered://"+dir, "spark.history.fs.update.interval=10ms")
			for i, want := range []string{">2,001<", ">2,002<", ">2,003<"} {
				logtest.Append(t, path, logtest.Encode(t, logtest.Job(jobs+i, 1, 1000)...))
				testkit.Eventually(t, "the list counts the new job", func() bool { return strings.Contains(h.ask("/").body, want) })
			}
			if read := bytesRead.Load() - before; read > int64(len(text))*3/2 {
				t.Errorf("%d bytes were read of a log of %d", read, len(text))
			}
		})
	}
}

func TestAPanicOverOneLogLeavesTheOthers(t *testing.T) {
	dir := t.TempDir()
	long := string(logtest.Application(t, "fault", 1000, 1000))
	saveAged(t, dir, "fault", long, 30*day)
	saveAged(t, dir, "copy-of-fault.inprogress", long, 30*day)
	saveAged(t, dir, "killed-fault.inprogress", strings.ReplaceAll(long, `"fault"`, `"killed"`), 30*day)
	saveAged(t, dir, "headless-fault", strings.Repeat(`{"Event":"x"}`+"\n", 1<<17), 30*day)
	saveAged(t, dir, "last", tinyLog{id: "last"}.String(), 10*day)
	saveFile(t, dir, "good", tinyLog{id: "good"}.String())
	h := serveCleaned(t, "metered://"+dir, "spark.history.store.path="+t.TempDir(), "spark.history.fs.update.interval=50ms")
	testkit.Eventually(t, "the cleaner has made its pass", func() bool {
		_, err := os.Stat(filepath.Join(dir, "last"))
		return err != nil
	})
	h.awaitFleet(`"unreadable": 2`)
	wantText(t, h.expect(http.StatusInternalServerError, "/api/v1/applications/fault/jobs"), "a fault of ours")
	wantText(t, h.expect(http.StatusOK, "/api/sparklog/skipped"), "headless-fault")
	h.expect(http.StatusOK, "/api/v1/applications/good/jobs")
}
