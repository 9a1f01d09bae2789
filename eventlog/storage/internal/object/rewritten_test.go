package object_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

// memory is a bucket with S3's limits that needs no network, so that days pass at once under synctest.
type memory struct {
	mu            sync.Mutex
	objects       map[string][]byte
	commits, sent int
	fault         func() error // if set, it runs before each Commit
}

var current *memory

func init() {
	storage.Register("bucket", func(_ context.Context, _ *url.URL, c *conf.SparkConf) (storage.Store, error) {
		m := current
		interval, err := conf.EventLogUploadInterval.Get(c)
		rewrite := &object.Rewrite{Interval: interval, MinKept: 5 << 20, Replace: m.replace}
		return &object.Store{Bucket: m, URL: "bucket://logs", Rewrite: rewrite, Closer: io.NopCloser(nil)}, err
	})
	slog.SetDefault(slog.New(slog.DiscardHandler))
}

func (m *memory) setFault(fault func() error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fault = fault
}

func (m *memory) List(_ context.Context, q object.Query) (page object.Page, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	keys, prefixes, _ := remotetest.ListKeys(m.objects, q.Prefix, q.Delimiter, "", -1)
	for _, key := range append(keys, prefixes...) {
		page.Objects = append(page.Objects, object.Object{Key: key, Size: int64(len(m.objects[key]))})
	}
	return page, nil
}

func (m *memory) Head(_ context.Context, key string) (object.Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.objects[key]
	if !ok {
		return object.Object{}, object.StatusError(http.StatusNotFound)
	}
	return object.Object{Key: key, Size: int64(len(data))}, nil
}

func (m *memory) Get(_ context.Context, key string, span object.Span) (object.Content, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rest := m.objects[key][span.Offset:]
	return object.Content{
		Body: io.NopCloser(bytes.NewReader(rest)), ContentRange: fmt.Sprintf("bytes %d-%d", span.Offset, len(m.objects[key])-1),
	}, nil
}

func (m *memory) Copy(_ context.Context, from object.Object, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.objects[to] = m.objects[from.Key]
	return nil
}

func (m *memory) Delete(_ context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, key)
	return nil
}

func (m *memory) Upload(key, _ string) object.Upload { return &upload{memory: m, key: key} }

func (m *memory) replace(old object.Object, keep bool) object.Upload {
	m.mu.Lock()
	defer m.mu.Unlock()
	if keep {
		return &upload{memory: m, key: old.Key, data: m.objects[old.Key]}
	}
	return m.Upload(old.Key, "")
}

type upload struct {
	*memory
	key  string
	data []byte
}

func (u *upload) Send(_ context.Context, part []byte) error {
	u.data = append(u.data, part...)
	return nil
}

func (u *upload) Commit(_ context.Context, tail []byte, _ string) (string, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.fault != nil {
		if err := u.fault(); err != nil {
			return "", err
		}
	}
	u.objects[u.key] = append(u.data, tail...)
	u.commits, u.sent = u.commits+1, u.sent+len(tail)
	return strconv.Itoa(u.commits), nil
}

func (u *upload) Abort(context.Context) error { return nil }

// A run is a log being written to a new bucket.
type run struct {
	*testing.T
	bucket  *memory
	writer  *eventlog.Writer
	written []byte
}

func startRun(t *testing.T, settings ...string) *run {
	current = &memory{objects: map[string][]byte{}}
	w, err := eventlog.NewWriter(t.Context(), conf.Empty().Set("spark.eventLog.dir", "bucket://logs/").SetPairs(settings...), "app", "")
	testkit.Check(t, err)
	t.Cleanup(func() { _ = w.Abandon() })
	return &run{T: t, bucket: current, writer: w}
}

// write adds a line of about the given size each second, with no flush.
func (r *run) write(size int, d time.Duration) {
	r.Helper()
	for range d / time.Second {
		line := fmt.Appendf(nil, `{"Event":"Note","text":"%s"}`, base64.StdEncoding.EncodeToString(remotetest.Noise(size*3/4)))
		testkit.Check(r, r.writer.WriteLine(line))
		r.written = append(append(r.written, line...), '\n')
		time.Sleep(time.Second)
	}
}

// stored returns the log as a kill would leave it now.
func (r *run) stored() (text []byte, log *eventlog.Log) {
	r.Helper()
	synctest.Wait()
	log, err := eventlog.OpenLog(r.Context(), r.writer.UnfinishedLocation(), nil)
	testkit.Check(r, err)
	reader := log.NewReader(r.Context())
	defer reader.Close()
	for buf := make([]byte, 1<<20); ; {
		chunk, err := reader.Read(buf)
		if errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet) {
			return text, log
		}
		if err != nil || len(chunk.Problems) > 0 {
			r.Fatal(err, chunk.Problems)
		}
		text = append(text, chunk.Data...)
	}
}

func (r *run) wantAllBut(lines int) {
	r.Helper()
	text, _ := r.stored()
	if !bytes.HasPrefix(r.written, text) || bytes.Count(r.written[len(text):], []byte("\n")) > lines {
		r.Fatalf("stored %d of %d bytes", len(text), len(r.written))
	}
}

func TestAKillLosesLessThanTenSeconds(t *testing.T) {
	for _, codec := range []string{"none", "lz4", "lzf", "snappy", "zstd"} {
		for _, rolling := range []string{"true", "false"} {
			synctest.Test(t, func(t *testing.T) {
				r := startRun(t, "spark.eventLog.compression.codec="+codec, "spark.eventLog.rolling.enabled="+rolling)
				r.write(10_000, 8*time.Second)
				for range 30 {
					r.wantAllBut(8)
					r.write(10_000, time.Second)
				}
				time.Sleep(7 * time.Second)
				r.wantAllBut(0)
				if r.bucket.commits > 12 {
					t.Errorf("%s, rolling %s: %d commits in 45 s", codec, rolling, r.bucket.commits)
				}
			})
		}
	}
}

func TestAFastWriterIsStoredInWholeLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRun(t, "spark.eventLog.compress=false", "spark.eventLog.rolling.enabled=false")
		r.write(100, 7*time.Second)
		time.Sleep(400 * time.Millisecond)
		r.write(object.PartSize+1<<20, time.Second) // the commit falls due with only the start of this line sent
		r.wantAllBut(0)
	})
}

func TestAnOutageOrAPanicOfTheStoreLosesNothing(t *testing.T) {
	for _, fault := range []func() error{func() error { return errors.New("down") }, func() error { panic("a bug") }} {
		for start := range time.Duration(10) {
			synctest.Test(t, func(t *testing.T) {
				r := startRun(t, "spark.eventLog.compression.codec=lz4")
				r.write(15_000, (5+start)*time.Second)
				r.bucket.setFault(fault)
				r.write(1000, 3*time.Minute)
				r.bucket.setFault(nil)
				time.Sleep(8 * time.Second)
				r.wantAllBut(0)
				testkit.Check(t, r.writer.Close())
				if text, log := r.stored(); log.InProgress || !bytes.Equal(text, r.written) {
					t.Errorf("stored %d of %d bytes in %+v", len(text), len(r.written), log)
				}
			})
		}
	}
}

func TestWithNoIntervalAFileIsStoredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startRun(t, "spark.eventLog.uploadInterval=0", "spark.eventLog.rolling.enabled=false")
		r.write(100, time.Minute)
		testkit.Check(t, r.writer.Close())
		r.wantAllBut(0)
		if r.bucket.commits != 1 {
			t.Errorf("%d commits", r.bucket.commits)
		}
	})
}

func TestALongRunMakesFewPartsAndSendsLittleAgain(t *testing.T) {
	for _, c := range []struct {
		rolling                 bool
		perSecond, timesTheSize int
	}{{true, 100, 50}, {true, 10_000, 25}, {false, 10_000, 10}} {
		synctest.Test(t, func(t *testing.T) {
			r := startRun(t, "spark.eventLog.compress=false", fmt.Sprint("spark.eventLog.rolling.enabled=", c.rolling))
			r.write(c.perSecond, time.Hour)
			testkit.Check(t, r.writer.Close())
			text, log := r.stored()
			t.Logf("%+v: %d parts, %d commits, sent %d bytes for %d", c, len(log.Parts), r.bucket.commits, r.bucket.sent, log.Size)
			if !slices.Equal(text, r.written) || len(log.Parts) > 21 || r.bucket.commits > 540 || r.bucket.sent > c.timesTheSize*len(text) {
				t.Error("too many parts, commits or bytes, or not the lines written")
			}
		})
	}
}
