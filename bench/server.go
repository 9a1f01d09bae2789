package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"time"
)

// client connects anew for each request, which costs the faster server more of its time.
var client = &http.Client{Timeout: 20 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// A server is a running history server, Spark's or sparklog's.
//
// Its first error sticks: later requests do nothing, and stop returns it.
type server struct {
	ctx      context.Context
	cmd      *exec.Cmd
	url      string
	launched time.Time
	ended    chan struct{}
	err      error
}

// serve launches the command that is made for a free port. It does not wait.
func (b *bench) serve(command func(port string) *exec.Cmd) *server {
	s := &server{ctx: b.ctx, ended: make(chan struct{})}
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.err = err
		return s
	}
	s.url, s.cmd = "http://"+probe.Addr().String(), command(strconv.Itoa(probe.Addr().(*net.TCPAddr).Port))
	s.launched = time.Now()
	if s.err = cmp.Or(probe.Close(), s.cmd.Start()); s.err == nil {
		go func() { _ = s.cmd.Wait(); close(s.ended) }()
	}
	return s
}

// serveSparklog launches sparklog with the given store, or else an empty one.
func (b *bench) serveSparklog(store string, args ...string) *server {
	if store == "" {
		var err error
		if store, err = b.newDir(); err != nil {
			return &server{err: err}
		}
	}
	return b.serve(func(port string) *exec.Cmd {
		return b.command(b.sparklog, append([]string{"serve", "--listen", "127.0.0.1:" + port, "--store", store}, args...)...)
	})
}

// stop gives the server 20 s to finish its store, and returns the first error of its life.
func (s *server) stop() error {
	if s.cmd == nil || s.cmd.Process == nil {
		return s.err
	}
	_ = s.cmd.Cancel()
	defer time.AfterFunc(s.cmd.WaitDelay, func() { _ = s.cmd.Process.Kill() }).Stop()
	<-s.ended
	return failure(s.cmd, s.err)
}

func (s *server) peakBytes() float64 {
	if s.err != nil {
		return 0
	}
	return peakBytes(s.cmd.Process)
}

// A refusal is an answer that is not 200.
type refusal struct{ path, status string }

func (r refusal) Error() string { return r.path + ": " + r.status }

// fetch copies an answer to w and returns how long that took, and its size. Unlike the
// other methods it is safe for concurrent use, and leaves its error to the caller.
func (s *server) fetch(path string, w io.Writer) (took float64, size int64, err error) {
	start := time.Now()
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return 0, 0, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return 0, 0, err
	}
	defer reply.Body.Close()
	if size, err = io.Copy(w, reply.Body); err != nil {
		return 0, size, err
	}
	if reply.StatusCode != http.StatusOK {
		return 0, size, refusal{path, reply.Status}
	}
	return since(start), size, nil
}

func (s *server) time(path string) (took float64) {
	if s.err == nil {
		took, _, s.err = s.fetch(path, io.Discard)
	}
	return took
}

// list decodes an answer that is a JSON array.
func list[T any](s *server, path string) (items []T) {
	var body bytes.Buffer
	if s.err == nil {
		_, _, err := s.fetch(path, &body)
		s.err = cmp.Or(err, json.Unmarshal(body.Bytes(), &items))
	}
	return items
}

// awaitApps asks at the given interval until count applications are listed, and
// returns their ids. It waits out the errors of a server that is still starting.
func (s *server) awaitApps(count int, query string, every time.Duration) (ids []string) {
	for deadline := time.After(30 * time.Minute); s.err == nil; {
		listed := list[struct{ ID string }](s, "/api/v1/applications"+query)
		if s.err == nil && len(listed) >= count {
			for _, app := range listed {
				ids = append(ids, app.ID)
			}
			break
		}
		select {
		case <-time.After(every):
			s.err = nil
		case <-s.ended:
			s.err = errors.New("the server ended")
		case <-deadline:
			s.err = errors.Join(fmt.Errorf("%d of %d applications are listed", len(listed), count), s.err)
		}
	}
	return ids
}

// onlyApp waits for a server of one log, and returns its application's id.
func (s *server) onlyApp() string { return last(s.awaitApps(1, "", 2*time.Millisecond)) }

func last[T any](items []T) (item T) {
	if len(items) > 0 {
		item = items[len(items)-1]
	}
	return item
}

func apiOf(app string) string { return "/api/v1/applications/" + app }

// firstAnswer times the executors' totals and the first query, which need every task and every query.
func (s *server) firstAnswer(app string) float64 {
	return s.time(apiOf(app)+"/allexecutors") + s.time(apiOf(app)+"/sql?length=1")
}

type stage struct{ StageID, AttemptID, NumCompleteTasks int }

func (s *server) largestStage(app string) stage {
	return last(slices.SortedFunc(slices.Values(list[stage](s, apiOf(app)+"/stages?status=complete")), func(a, b stage) int {
		return cmp.Or(a.NumCompleteTasks-b.NumCompleteTasks, a.StageID-b.StageID)
	}))
}
