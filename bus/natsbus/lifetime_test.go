package natsbus_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// followLogs publishes logs in progress until the test ends.
func followLogs(t *testing.T, client *natsbus.Client, paths ...string) {
	var followers sync.WaitGroup
	t.Cleanup(followers.Wait)
	for _, path := range paths {
		followers.Go(func() {
			if _, err := tryPublish(t.Context(), client, path, true); !errors.Is(err, context.Canceled) {
				t.Errorf("following ended with %v", err)
			}
		})
	}
}

// It runs alone, since it weighs the heap.
func TestStaleLogsHoldNoMemoryAndAreTakenUpAgain(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const logs = 100
	url, dir, yesterday := natstest.Start(t).URL, t.TempDir(), time.Now().Add(-24*time.Hour)
	var paths []string
	for i := range logs {
		app := fmt.Sprint("app", i) // every other one crashed before it had named itself
		paths = append(paths, writeFile(t, filepath.Join(dir, app+".inprogress"), text(sampleLines(app, 9)[:1+i%2*4])))
		if i%4 < 2 { // the others have only just crashed
			testkit.Check(t, os.Chtimes(paths[i], yesterday, yesterday))
		}
	}
	before := heap()
	followLogs(t, connect(t, url), paths...)
	awaitMessages(t, url, logs/2*5)
	natstest.Await(t, "the memory to be let go", func() error {
		if each := (heap() - before) / logs; each > 128<<10 {
			return fmt.Errorf("each log holds %d bytes", each)
		}
		return nil
	})
	appendLines(t, paths[0], sampleLines("app0", 9)[1:])
	appendLines(t, paths[1], sampleLines("app1", 9)[5:])
	awaitMessages(t, url, logs/2*5+9+4)
	for _, app := range []string{"app0", "app1"} {
		sameLines(t, subscribe(t, connect(t, url), natsbus.Subscription{Apps: []string{app}}).lines, sampleLines(app, 9))
	}
}

func TestALogThatHasExpiredWholeIsNotSentAgain(t *testing.T) {
	t.Parallel()
	for name, expire := range map[string]func(*testing.T, *natsbus.Client, *jetstream.StreamConfig) (left int){
		"by age": func(_ *testing.T, _ *natsbus.Client, config *jetstream.StreamConfig) int {
			config.MaxAge, config.Duplicates = 200*time.Millisecond, 100*time.Millisecond
			return 0
		},
		"by count": func(t *testing.T, client *natsbus.Client, config *jetstream.StreamConfig) int {
			publish(t, client, writeLog(t, sampleLines("other", 30)))
			config.MaxMsgs = 30
			return 30
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, lines := natstest.Start(t).URL, sampleLines("app", 20)
			publish(t, connect(t, url), writeLog(t, lines[:15]))
			publish(t, connect(t, url), writeLog(t, sampleLines("rerun", 5)))
			config := openStream(t, url).CachedInfo().Config
			left := expire(t, connect(t, url), &config)
			_, err := natstest.JetStream(t, url).UpdateStream(t.Context(), config)
			testkit.Check(t, err)
			awaitMessages(t, url, left)

			rerun := sampleLines("rerun", 5)
			rerun[1] = strings.Replace(rerun[1], `"Timestamp":1`, `"Timestamp":9`, 1)
			for _, c := range []struct {
				lines         []string
				sent, expired int64
			}{{lines[:15], 0, 15}, {lines, 5, 15}, {rerun, 5, 0}, {sampleLines("new", 5), 5, 0}} {
				if got := publish(t, connect(t, url), writeLog(t, c.lines)); got.Sent != c.sent || got.Expired != c.expired {
					t.Errorf("got %+v, want %d sent and %d expired", got, c.sent, c.expired)
				}
			}
		})
	}
}

func TestAPurgedLogIsSentAgainUnlessTheStreamHasFilledUp(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL
	client, small := connect(t, url, "spark.eventLog.nats.maxBytes=32m"), writeLog(t, sampleLines("small", 5))
	publishMiB := func(app string, size int) {
		filler := fmt.Sprintf(`{"Event":"test.Filler","text":%q}`, strings.Repeat("x", 512<<10))
		publish(t, client, writeLog(t, append(sampleLines(app, 3), slices.Repeat([]string{filler}, 2*size)...)))
	}
	publish(t, client, small)
	testkit.Check(t, openStream(t, url).Purge(t.Context()))
	publishMiB("most", 20)
	if got := publish(t, client, small); got.Sent != 5 {
		t.Errorf("after a purge, got %+v", got)
	}
	publishMiB("all", 33)
	if got := publish(t, client, small); got.Sent != 0 || got.Expired != 5 {
		t.Errorf("after it was pushed out, got %+v", got)
	}
}

func TestALogIsListedOnlyWhileTheStreamHasSomeOfIt(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("crashed", 9)
	stream, js := plainStream(t, url, 1), natstest.JetStream(t, url)
	put(t, js, "crashed", lines, 1, 2, 3)
	put(t, js, "ended", sampleLines("ended", 3), 1, 2, 3)
	source := openSource(t, url)
	awaitLogs(t, source, 0, "crashed.inprogress", "ended")
	testkit.Check(t, stream.Purge(t.Context()))
	awaitLogs(t, source, 0)

	// Nothing is left of it, or its name would end in ~2 and its gap be padded.
	put(t, js, "crashed", lines, 4)
	log := awaitLogs(t, source, len(lines[3])+60, "crashed.inprogress")[0]
	natstest.Await(t, "its line", func() error {
		if got := withGapsNamed(redactedLines(t, log)); !slices.Equal(got, []string{"gap of 3", lines[3]}) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
}

func TestALogThatIsPurgedAndPublishedAgainIsLaidOutAgain(t *testing.T) {
	t.Parallel()
	url, lines := natstest.Start(t).URL, sampleLines("app", 9)
	client := connect(t, url)
	publish(t, client, writeLog(t, sampleLines("a", 3)))
	publish(t, client, writeLog(t, sampleLines("app", 5)))
	source := openSource(t, url)
	testkit.Check(t, openStream(t, url).Purge(t.Context(), jetstream.WithPurgeSubject("spark.events.app.>")))
	publish(t, client, writeLog(t, lines))
	sameLines(t, redactedLines(t, awaitLogs(t, source, 0, "a", "app~2")[1]), lines)
}

func TestFollowersNoticeAReplacedStreamThatHasGrownPastThem(t *testing.T) {
	t.Parallel()
	node, other := natstest.Start(t), natstest.Start(t)
	publish(t, connect(t, node.URL), writeLog(t, sampleLines("old", 3)))
	publish(t, connect(t, other.URL), writeLog(t, sampleLines("new", 9)))
	source, got, done := openSource(t, node.URL), &received{}, make(chan error, 1)
	client := connect(t, node.URL)
	go func() { done <- got.subscribe(t.Context(), client, natsbus.Subscription{Follow: true}) }()
	got.await(t, "1 2 3")

	node.Stop()
	other.Stop()
	testkit.Check(t, errors.Join(os.RemoveAll(node.StoreDir), os.Rename(other.StoreDir, node.StoreDir)))
	node.Start()
	sameLines(t, redactedLines(t, awaitLogs(t, source, 0, "new")[0]), sampleLines("new", 9))
	if err := <-done; err == nil || !strings.Contains(err.Error(), "replaced") {
		t.Errorf("the subscriber got %s, and %v", got, err)
	}
}

func TestAFollowedLogIsSentWholeToAReplacedStream(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		lines, js := sampleLines("app", 9), natstest.JetStream(t, url)
		path := writeFile(t, filepath.Join(t.TempDir(), "app.inprogress"), text(lines[:5]))
		followLogs(t, connect(t, url), path)
		awaitMessages(t, url, 5)
		config := openStream(t, url).CachedInfo().Config
		testkit.Check(t, js.DeleteStream(t.Context(), streamName))
		_, err := js.CreateStream(t.Context(), config)
		testkit.Check(t, err)
		appendLines(t, path, lines[5:])
		awaitMessages(t, url, 9)
		sameLines(t, subscribe(t, connect(t, url), natsbus.Subscription{}).lines, lines)
	})
}

func TestAFollowerSendsAgainWhatAServerHasLost(t *testing.T) {
	t.Parallel()
	node, lines, backup := natstest.Start(t), sampleLines("app", 9), t.TempDir()
	path := writeFile(t, filepath.Join(t.TempDir(), "app.inprogress"), text(lines[:3]))
	publish(t, connect(t, node.URL), path)
	node.Stop()
	testkit.Check(t, os.CopyFS(backup, os.DirFS(node.StoreDir)))
	node.Start()
	appendLines(t, path, lines[3:6])
	publish(t, connect(t, node.URL), path)
	followLogs(t, connect(t, node.URL), path)
	appendLines(t, path, lines[6:7])
	awaitMessages(t, node.URL, 7)

	node.Stop()
	testkit.Check(t, errors.Join(os.RemoveAll(node.StoreDir), os.CopyFS(node.StoreDir, os.DirFS(backup))))
	node.Start()
	appendLines(t, path, lines[7:])
	awaitMessages(t, node.URL, 9)
	sameLines(t, subscribe(t, connect(t, node.URL), natsbus.Subscription{}).lines, lines)
}

// It runs alone, since it weighs the heap.
func TestAFollowerForgetsEndedLogsAndStillKnowsTheirLateLines(t *testing.T) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1
	url := natstest.Start(t).URL
	plainStream(t, url, 1)
	js, seen := natstest.JetStream(t, url), make(chan natsbus.Line, 1)
	ctx, stop := context.WithCancel(t.Context())
	client, done := connect(t, url), make(chan error)
	go func() {
		s := natsbus.Subscription{Follow: true, OnGap: func(gap natsbus.Gap) error { return errors.New(gap.String()) }}
		done <- client.Subscribe(ctx, s, func(line natsbus.Line) error {
			seen <- line
			return nil
		})
	}()
	lines, name := []string{sampleLines("", 3)[2], `{"Event":"test.Step"}`}, "app"
	pass := func(app string, n int) {
		put(t, js, app, lines, n)
		select {
		case <-seen:
		case err := <-done:
			t.Fatal(err)
		}
	}
	const logs = 1000
	for i := range logs {
		pass(fmt.Sprint(name, i), 1)
	}
	natstest.Await(t, "the logs to be forgotten", func() error {
		if kept := objectsAllocatedBy("consume.(*sequencer).trackerFor"); kept == 0 || kept > logs/2 {
			return fmt.Errorf("%d objects are kept", kept)
		}
		return nil
	})
	pass(name+"0", 2)
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Error("the subscription ended with", err)
	}
}

// objectsAllocatedBy counts the live objects that a function made.
func objectsAllocatedBy(function string) (n int64) {
	runtime.GC()
	runtime.GC()
	size, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, size+1000)
	size, _ = runtime.MemProfile(records, false)
	for _, record := range records[:size] {
		frames := runtime.CallersFrames(record.Stack())
		frame, more := frames.Next()
		for more && strings.HasPrefix(frame.Function, "runtime.") {
			frame, more = frames.Next()
		}
		if strings.HasSuffix(frame.Function, function) {
			n += record.InUseObjects()
		}
	}
	return n
}

func TestALogThatIsPurgedBySubjectIsNoLongerListed(t *testing.T) {
	t.Parallel()
	url := natstest.Start(t).URL
	for _, app := range []string{"a", "b", "c"} {
		publish(t, connect(t, url), writeLog(t, sampleLines(app, 3)))
	}
	source := openSource(t, url)
	purgeApp(t, url, "b")
	awaitLogs(t, source, 0, "a", "c")
}

func TestAFollowerWaitsForPartsThatAreCopiedOutOfOrder(t *testing.T) {
	t.Parallel()
	url, dir, lines := natstest.Start(t).URL, filepath.Join(t.TempDir(), "eventlog_v2_app"), sampleLines("app", 9)
	writeFile(t, filepath.Join(dir, "appstatus_app"), "")
	writeFile(t, filepath.Join(dir, "events_1_app"), text(lines[:3]))
	writeFile(t, filepath.Join(dir, "events_3_app"), text(lines[6:]))
	client, done := connect(t, url), make(chan error)
	go func() {
		_, err := tryPublish(t.Context(), client, dir, true)
		done <- err
	}()
	awaitMessages(t, url, 3)
	writeFile(t, filepath.Join(dir, "events_2_app"), text(lines[3:6]))
	testkit.Check(t, <-done)
	sameLines(t, subscribe(t, client, natsbus.Subscription{}).lines, lines)

	purge(t, url)
	testkit.Check(t, os.Remove(filepath.Join(dir, "events_2_app")))
	testkit.Must(tryPublish(t.Context(), connect(t, url, "spark.eventLog.nats.gapWait=1ms"), dir, true))
	if got := subscribe(t, client, natsbus.Subscription{}); got.String() != "1 2 3 [4+0missingPart] 4 5 6" {
		t.Errorf("when the part never comes: %s", got)
	}
}

// brokenStore panics when a file is read.
type brokenStore struct{ storage.Store }

func (brokenStore) Open(_ context.Context, _ string, _, length int64) (io.ReadCloser, error) {
	panic(fmt.Sprint("cannot read ", length))
}

func init() {
	storage.Register("broken", func(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
		local, _, err := storage.Open(ctx, u.Path, c)
		return brokenStore{local}, err
	})
}

func TestAPanicCostsOnlyItsLog(t *testing.T) {
	t.Parallel()
	client, path := connect(t, natstest.Start(t).URL), writeLog(t, sampleLines("app", 3))
	logs, _, err := openSource(t, "broken://"+filepath.Dir(path)).List(t.Context())
	testkit.Check(t, err)
	for range 5 { // more than there are turns
		if _, err := client.Publish(t.Context(), logs[0], false); err == nil || !strings.Contains(err.Error(), "cannot read") {
			t.Fatalf("got %v", err)
		}
	}
	if got := publish(t, client, path); got.Sent != 3 {
		t.Errorf("got %+v", got)
	}
}
