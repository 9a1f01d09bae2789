package appcache_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/appcache"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

const manyJobs = 1000

// equalLogs returns n logs, and the memory that one takes up.
func equalLogs(t *testing.T, n int, suffix string) (logs []*eventlog.Log, size int64) {
	text := logtest.Application(t, "a", manyJobs, 1)
	for i := range n {
		logs = append(logs, write(t, fmt.Sprint(i, suffix), text))
	}
	c := newCache(t, t.TempDir())
	open(t, c, logs[0])
	return logs, c.Stats().Memory
}

func limitTo(size int64) func(*appcache.Config) {
	return func(c *appcache.Config) { c.MaxMemory = size }
}

func visit(t *testing.T, c *appcache.Cache, log *eventlog.Log) (jobs int, err error) {
	err = c.Visit(t.Context(), log, func(app *status.App, _ replay.Damage) { jobs = len(app.Jobs) })
	return jobs, err
}

func TestApplicationsThatFitOnlyInTurnAllOpen(t *testing.T) {
	logs, size := equalLogs(t, 6, "")
	c := newCache(t, t.TempDir(), limitTo(size*3/2))
	var mu sync.Mutex
	inUse := map[*status.AppStatusStore]int{}
	use := func(store *status.AppStatusStore, change int) {
		mu.Lock()
		defer mu.Unlock()
		inUse[store] += change
		if inUse[store] == 0 {
			delete(inUse, store)
		}
		if len(inUse) > 1 {
			t.Errorf("%d applications are in use, and one fits", len(inUse))
		}
	}
	var requests sync.WaitGroup
	for i := range 3 * len(logs) { // the later ones may find snapshots
		handler := c.Limit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			app, err := c.Open(r.Context(), logs[i%len(logs)])
			if err != nil {
				t.Error(err)
				return
			}
			use(app.Store, 1)
			defer use(app.Store, -1)
			app.Store.Read(func(a *status.App) {
				for _, job := range a.Jobs {
					fmt.Fprint(w, job.ID)
				}
				if len(a.Jobs) != manyJobs {
					t.Errorf("%d jobs", len(a.Jobs))
				}
			})
		}))
		requests.Go(func() { handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)) })
	}
	requests.Wait()
	c.Close()
	if left := c.Stats().Memory; left != 0 {
		t.Errorf("%d bytes are counted after Close", left)
	}
}

func TestARequestForTwoThatDoNotFitTogetherIsRefused(t *testing.T) {
	logs, size := equalLogs(t, 2, "")
	c := newCache(t, t.TempDir(), limitTo(size*3/2))
	c.Limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, err := c.Open(r.Context(), logs[0])
		testkit.Check(t, err)
		if _, err := c.Open(r.Context(), logs[1]); !errors.Is(err, apps.ErrTooLarge) {
			t.Errorf("got %v", err)
		}
	})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
	awaitJobs(t, c, logs[1], manyJobs, true)
}

func TestARequestForTwoDoesNotHoldUpAThird(t *testing.T) {
	logs, size := equalLogs(t, 2, "")
	large := write(t, "large", logtest.Application(t, "a", 2*manyJobs, 1))
	synctest.Test(t, func(t *testing.T) {
		c, start := newCache(t, t.TempDir(), limitTo(size*5/2)), time.Now()
		var third sync.WaitGroup
		c.Limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, err := c.Open(r.Context(), logs[0])
			testkit.Check(t, err)
			third.Go(func() { open(t, c, large) })
			time.Sleep(time.Millisecond) // on the test's clock: until it waits for memory
			if _, err := c.Open(r.Context(), logs[1]); !errors.Is(err, apps.ErrBusy) {
				t.Errorf("got %v", err)
			}
		})).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
		third.Wait()
		if waited := time.Since(start); waited > 5*time.Second {
			t.Errorf("they waited for each other for %v", waited)
		}
	})
}

// A stalledClient takes nothing, until its deadline is set.
type stalledClient struct {
	http.ResponseWriter
	cut chan struct{}
}

func (s stalledClient) Write([]byte) (int, error) {
	<-s.cut
	return 0, os.ErrDeadlineExceeded
}

func (s stalledClient) SetWriteDeadline(time.Time) error {
	close(s.cut)
	return nil
}

func TestAStalledClientIsCutOffOnlyWhenItsMemoryIsNeeded(t *testing.T) {
	logs, size := equalLogs(t, 2, "")
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, t.TempDir(), limitTo(size*3/2))
		client := stalledClient{httptest.NewRecorder(), make(chan struct{})}
		go c.Limit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := c.Open(r.Context(), logs[0])
			fmt.Fprint(w, err)
		})).ServeHTTP(client, httptest.NewRequest(http.MethodGet, "/", nil))
		time.Sleep(time.Hour)
		open(t, c, logs[0])
		select {
		case <-client.cut:
			t.Error("it was cut off although nobody waited")
		default:
		}
		open(t, c, logs[1])
		<-client.cut
	})
}

func TestStalledClientsDoNotTakeMoreThanTheirShareOrKeepOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit, answer, clients = 64 << 20, 1 << 20, 100
		c, begun := newCache(t, t.TempDir(), limitTo(limit)), make(chan bool, clients+1)
		body := make([]byte, answer)
		handler := c.Limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			begun <- true
			_, _ = w.Write(body)
		}))
		var stalled []stalledClient
		for i := range clients {
			stalled = append(stalled, stalledClient{httptest.NewRecorder(), make(chan struct{})})
			go handler.ServeHTTP(stalled[i], httptest.NewRequest(http.MethodGet, "/", nil))
			synctest.Wait()
		}
		if len(begun)*answer > limit/2 {
			t.Errorf("%d answers are in memory", len(begun))
		}
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
		if reply.Body.Len() != answer {
			t.Errorf("another client got %d bytes", reply.Body.Len())
		}
		time.Sleep(time.Hour)
		for _, client := range stalled {
			select {
			case <-client.cut:
			default:
				close(client.cut)
			}
		}
	})
}

func TestVisitsContinueInARunningLog(t *testing.T) {
	logs, _ := equalLogs(t, 3, ".inprogress")
	c := newCache(t, t.TempDir(), func(c *appcache.Config) { c.MaxApps = 1 })
	for round := range 3 {
		for _, log := range logs {
			logtest.Append(t, log.Path, logtest.Encode(t, logtest.Job(manyJobs+round, 1, 5)...))
			if jobs, err := visit(t, c, logtest.Open(t, log.Path)); err != nil || jobs != manyJobs+round+1 {
				t.Fatalf("%d jobs, %v", jobs, err)
			}
			open(t, c, log)
		}
	}
	if stats := c.Stats(); stats.Replays != int64(len(logs)) || stats.Open != 1 {
		t.Errorf("got %+v", stats)
	}
}

func TestRunningLogsThatDoNotAllFitAreNotReadOverAndOver(t *testing.T) {
	logs, size := equalLogs(t, 4, ".inprogress")
	c := newCache(t, t.TempDir(), limitTo(size*5/2))
	for round := range 4 {
		for _, log := range logs {
			logtest.Append(t, log.Path, logtest.Encode(t, logtest.Job(manyJobs+round, 1, 5)...))
			if _, err := visit(t, c, logtest.Open(t, log.Path)); round == 0 || !errors.Is(err, apps.ErrBusy) {
				testkit.Check(t, err)
			}
		}
	}
	if stats := c.Stats(); stats.Replays != int64(len(logs)) {
		t.Errorf("got %+v", stats)
	}
	testkit.Check(t, os.Rename(logs[0].Path, logs[0].Key()))
	if jobs, err := visit(t, c, logtest.Open(t, logs[0].Key())); err != nil || jobs != manyJobs+4 {
		t.Errorf("once it has finished: %d jobs, %v", jobs, err)
	}
}
