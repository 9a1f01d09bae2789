//go:build unix

package worker_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/context/worker"
	"github.com/sparklog/sparklog/examples/demo"
	. "github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// settings are those of an application beside others, which may lose executors to a loaded machine as well as to its test.
func settings(master string, pairs ...string) []string {
	return append([]string{
		"spark.master=" + master, "spark.driver.allowMultipleContexts=true", "spark.ui.enabled=false", "spark.shutdown.hook.enabled=false",
		"spark.task.maxFailures=20", "spark.scheduler.maxRegisteredResourcesWaitingTime=2m", "spark.locality.wait=100ms",
	}, pairs...)
}

func start(t *testing.T, master string, pairs ...string) App {
	t.Helper()
	return Start(t, settings(master, pairs...)...)
}

// serve runs a worker inside the test's process.
func serve(t *testing.T, master string, pairs ...string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	c, done := Conf(t, settings(master, pairs...)...), make(chan struct{})
	go func() {
		defer close(done)
		if err := worker.Serve(ctx, c, logger(t)); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func logger(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

// spawn runs a program, in a directory of its own, until the test ends.
func spawn(t *testing.T, program string, env ...string) *exec.Cmd {
	process := exec.CommandContext(t.Context(), program)
	process.Dir, process.Stderr = t.TempDir(), t.Output()
	process.Env = slices.Concat(os.Environ(),
		[]string{"spark_local_dir=" + process.Dir, "spark_scheduler_maxRegisteredResourcesWaitingTime=2m"}, env)
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = process.Wait() }) // it reports the kill
	return process
}

func spawnWorker(t *testing.T, program, master string) *exec.Cmd {
	return spawn(t, program, "SPARKLOG_WORKER=1", "spark_master="+master, "spark_worker_cores=1")
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

// gate is a directory through which a test holds a task in the middle of its stage.
type gate string

func (g gate) hold(t *rdd.Task) error {
	if err := os.Symlink(strconv.Itoa(os.Getpid()), filepath.Join(string(g), "pid")); err != nil {
		return nil //nolint:nilerr // only the first to come is held
	}
	for t.Context().Err() == nil {
		if _, err := os.Stat(filepath.Join(string(g), "open")); err == nil {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return t.Context().Err()
}

// await returns the process in which the task is held.
func (g gate) await(t *testing.T) (pid int) {
	t.Helper()
	natstest.Await(t, "a task at the gate", func() error {
		text, err := os.Readlink(filepath.Join(string(g), "pid"))
		pid, _ = strconv.Atoi(text)
		return err
	})
	return pid
}

func (g gate) open() { Must(0, os.WriteFile(filepath.Join(string(g), "open"), nil, 0o600)) }

type counting struct {
	counts *rdd.RDD[rdd.Pair[string, int]]
	lines  *rdd.Accumulator[int64]
}

// The input's path is relative, and workers run in other directories.
const text = "helpers_test.go"

var wordCount = rdd.Define("word count", func(s rdd.Scope, g gate) (counting, error) {
	lines := rdd.NewAccumulator[int64](s, "lines")
	ones := rdd.MapPartitions(rdd.TextFile(s, text, 6), func(t *rdd.Task, in iter.Seq[string], emit func(rdd.Pair[string, int])) error {
		for line := range in {
			lines.Add(t, 1)
			for word := range strings.FieldsSeq(line) {
				emit(rdd.KV(word, 1))
			}
		}
		if g != "" && t.Partition() == 3 {
			return g.hold(t)
		}
		return nil
	})
	return counting{rdd.ReduceByKey(ones, func(a, b int) int { return a + b }, 3), lines}, nil
})

// checkWordCount holds the job's result and its accumulator against a plain loop.
func checkWordCount(t *testing.T, app App, g gate) {
	plan := Must(wordCount.Build(app, g))
	pairs, err := plan.counts.Collect(t.Context())
	content, got, want := string(Must(os.ReadFile(text))), map[string]int{}, map[string]int{}
	for word := range strings.FieldsSeq(content) {
		want[word]++
	}
	for _, p := range pairs {
		got[p.Key] += p.Value
	}
	if lines := strings.Count(content, "\n"); err != nil || !maps.Equal(got, want) || plan.lines.Value() != int64(lines) {
		t.Errorf("%d words of %d, %d lines of %d: %v", len(got), len(want), plan.lines.Value(), lines, err)
	}
}

func demoOutput(t *testing.T, app App) string {
	var out strings.Builder
	if err := demo.Run(t.Context(), app, 16_000, &out); err != nil {
		t.Error(err)
	}
	return out.String()
}

type probing struct {
	scope rdd.Scope
	run   func(*rdd.Task) (string, error)
}

type probeArguments struct {
	action  string
	padding []byte
}

// probe's tasks do what their action says, with a broadcast of the padding.
var probe = rdd.Define("probe", func(s rdd.Scope, a probeArguments) (probing, error) {
	shared, err := rdd.NewBroadcast(s, func() ([]byte, error) { return a.padding, nil })
	return probing{s, rdd.Share(s, func(t *rdd.Task) (string, error) {
		switch verb, rest, _ := strings.Cut(a.action, " "); verb {
		case "broadcast":
			return string(shared.Value()), nil
		case "file":
			f, err := t.OpenFile(rest)
			if err != nil {
				return "", err
			}
			defer f.Close()
			content, err := io.ReadAll(f)
			return string(content), err
		case "env":
			return t.Getenv(rest), nil
		case "hold":
			return "", gate(rest).hold(t)
		case "panic":
			panic(rest)
		}
		return fmt.Sprint(os.Getpid()), nil
	})}, err
})

func runProbe(ctx context.Context, s rdd.Scope, tasks int, action string, padding ...byte) ([]string, error) {
	plan := Must(probe.Build(s, probeArguments{action, padding}))
	return rdd.RunJob(ctx, plan.scope, tasks, plan.run)
}

// stores returns how many messages each application's stream holds.
func stores(t *testing.T, js jetstream.JetStream) (messages []uint64) {
	for stream := range js.ListStreams(t.Context()).Info() {
		if strings.HasPrefix(stream.Config.Name, "SPARK_BLOCKS_") {
			messages = append(messages, stream.State.Msgs)
		}
	}
	return messages
}

// storeOf returns the stream of the only application.
func storeOf(t *testing.T, js jetstream.JetStream) (stream jetstream.Stream) {
	natstest.Await(t, "the application's stream", func() error {
		name, err := js.StreamNameBySubject(t.Context(), "spark.cluster.*.blocks.>")
		if err == nil {
			stream, err = js.Stream(t.Context(), name)
		}
		return err
	})
	return stream
}

func awaitEmptyStore(t *testing.T, js jetstream.JetStream) {
	natstest.Await(t, "the cleaner to remove everything", func() error {
		runtime.GC()
		if left := storeOf(t, js).CachedInfo().State.Msgs; left > 0 {
			return fmt.Errorf("%d chunks are left", left)
		}
		return nil
	})
}

// proxy stands before a server, and holds back what that sends while answers is locked.
type proxy struct {
	url     string
	answers sync.RWMutex
}

func startProxy(t *testing.T, serverURL string) *proxy {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	p := &proxy{url: "nats://" + listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server := Must(net.Dial("tcp", strings.TrimPrefix(serverURL, "nats://")))
			go func() { _, _ = io.Copy(server, client); server.Close() }()
			go func() { _, _ = io.Copy(heldWriter{client, &p.answers}, server); client.Close() }()
		}
	}()
	return p
}

type heldWriter struct {
	to   io.Writer
	hold *sync.RWMutex
}

func (w heldWriter) Write(b []byte) (int, error) {
	w.hold.RLock()
	defer w.hold.RUnlock()
	return w.to.Write(b)
}
