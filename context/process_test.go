//go:build linux

package context_test

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
	. "github.com/sparklog/sparklog/internal/testkit"
)

// programs are run by this test binary in processes of their own.
var programs = map[string]func(*appctx.SparkContext){
	"waits": func(*appctx.SparkContext) {
		fmt.Println("ready")
		select {} // until the signal ends the process
	},
	"exits on an error": func(sc *appctx.SparkContext) {
		_, _ = rdd.RunJob(context.Background(), sc, 1, waitForCancellation)
		os.Exit(1)
	},
	"saves": func(sc *appctx.SparkContext) {
		_ = saveUntilCancelled(context.Background(), sc)
		select {} // until the signal ends the process
	},
	"has a stuck listener": func(sc *appctx.SparkContext) {
		Must(sc.Bus().Add(bus.EventLogQueue, stuckListener(nil)))
		Must(rdd.Parallelize(sc, []int{1}, 1).Count(context.Background()))
		fmt.Println("ready")
		select {} // until the signal ends the process
	},
	"handles": func(sc *appctx.SparkContext) {
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, syscall.SIGTERM)
		Must(rdd.RunJob(context.Background(), sc, 1, func(t *rdd.Task) (int, error) {
			fmt.Println("ready")
			<-signals
			return 0, nil
		}))
		Must(rdd.Parallelize(sc, []int{1}, 1).Count(context.Background()))
		Must(0, sc.StopWithExitCode(9))
		os.Exit(len(signals))
	},
	"counts": func(sc *appctx.SparkContext) {
		words := rdd.FlatMap(rdd.TextFile(sc, os.Args[1], 0), strings.Fields)
		counts := rdd.ReduceByKey(rdd.Map(words, func(w string) rdd.Pair[string, int] { return rdd.KV(w, 1) }),
			func(a, b int) int { return a + b }, 0)
		if err := counts.SaveAsTextFile(context.Background(), os.Args[2]); err != nil || sc.Stop() != nil {
			panic(err)
		}
		_, peak, _ := strings.Cut(string(Must(os.ReadFile("/proc/self/status"))), "VmHWM:")
		fmt.Println(strings.Fields(peak)[0])
	},
}

func waitForCancellation(t *rdd.Task) (bool, error) {
	fmt.Println("ready")
	<-t.Context().Done()
	return false, nil
}

func saveUntilCancelled(ctx context.Context, sc *appctx.SparkContext) error {
	return rdd.MapPartitions(rdd.Parallelize(sc, []int{1}, 1), func(t *rdd.Task, _ iter.Seq[int], _ func(int)) error {
		_, err := waitForCancellation(t)
		return err
	}).SaveAsTextFile(ctx, os.Args[1]+"/out")
}

// runFunctions are programs that use Run. Each line that one prints asks for a signal.
var runFunctions = map[string]func(context.Context, *appctx.SparkContext) error{
	"Run saves": saveUntilCancelled,
	"Run returns the context's error": func(ctx context.Context, _ *appctx.SparkContext) error {
		fmt.Println("ready")
		<-ctx.Done()
		return ctx.Err()
	},
	"Run winds down": func(ctx context.Context, sc *appctx.SparkContext) error {
		_, err := rdd.RunJob(context.WithoutCancel(ctx), sc, 1, func(*rdd.Task) (int, error) {
			fmt.Println("ready")
			<-ctx.Done()
			return 0, nil
		})
		return err
	},
	"Run hangs": func(context.Context, *appctx.SparkContext) error {
		fmt.Println("ready")
		select {}
	},
	"Run hangs in an action, with a stuck listener": func(ctx context.Context, sc *appctx.SparkContext) error {
		Must(sc.Bus().Add(bus.EventLogQueue, stuckListener(nil)))
		_, err := rdd.Parallelize(sc, []int{1, 2}, 2).Reduce(context.WithoutCancel(ctx), func(int, int) int {
			fmt.Println("ready")
			<-ctx.Done()
			fmt.Println("once more")
			select {}
		})
		return err
	},
}

func TestMain(m *testing.M) {
	name := os.Getenv("SPARKLOG_TEST_PROGRAM")
	switch {
	case programs[name] != nil:
		programs[name](Must(appctx.New(conf.Empty().LoadEnvironment())))
	case runFunctions[name] != nil:
		if err := appctx.Run(conf.Empty().LoadEnvironment(), runFunctions[name]); err != nil {
			log.Fatal(err)
		}
	default:
		m.Run()
	}
}

func program(t *testing.T, name string, c *conf.SparkConf, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], args...)
	command.Env, command.Stderr = []string{"SPARKLOG_TEST_PROGRAM=" + name}, t.Output()
	for key, value := range c.All() {
		command.Env = append(command.Env, key+"="+value)
	}
	return command
}

func TestASignalLeavesACompleteLog(t *testing.T) {
	const hook, soon = "spark.shutdown.hook.enabled=true", " spark.shutdown.timeout=1ms"
	for _, c := range []struct {
		program, settings string
		signal            syscall.Signal
		ending            string
		code              int
		failure           string // how it begins
	}{
		{"handles", "", syscall.SIGTERM, "exit status 0", 9, ""},
		{"waits", hook, syscall.SIGTERM, "signal: terminated", 143, "received SIGTERM"},
		{"waits", hook, syscall.SIGINT, "signal: interrupt", 130, "received SIGINT"},
		{"exits on an error", hook, syscall.SIGTERM, "signal: terminated", 143, "received SIGTERM"},
		{"saves", hook, syscall.SIGTERM, "signal: terminated", 143, "received SIGTERM"},
		{"has a stuck listener", hook + soon, syscall.SIGTERM, "signal: terminated", 143, "received SIGTERM"},
		{"Run winds down", "", syscall.SIGTERM, "exit status 0", 0, ""},
		{"Run winds down", hook, syscall.SIGINT, "exit status 0", 0, ""},
		{"Run saves", "", syscall.SIGTERM, "exit status 1", 143, "job 0 cancelled: received SIGTERM"},
		{"Run returns the context's error", "", syscall.SIGINT, "exit status 1", 130, "received SIGINT: context canceled"},
		{"Run hangs", soon, syscall.SIGTERM, "exit status 1", 143, "received SIGTERM, and the program did not finish within 1ms"},
		{"Run hangs in an action, with a stuck listener", "", syscall.SIGINT, "exit status 1", 130, "received SIGINT, and a second signal"},
	} {
		t.Run(c.program+" "+c.signal.String(), func(t *testing.T) {
			signal.Notify(make(chan os.Signal, 1), c.signal) // a shell's background job ignores SIGINT, and a child would too
			defer signal.Reset(c.signal)
			settings, path := plainLog(t, "spark.scheduler.listenerbus.stuckTimeout=1h", "spark.shutdown.timeout=1h")
			output := t.TempDir()
			child := program(t, c.program, settings.SetPairs(strings.Fields(c.settings)...), output)
			lines := bufio.NewScanner(Must(child.StdoutPipe()))
			Must(0, child.Start())
			for lines.Scan() {
				_ = child.Process.Signal(c.signal)
			}
			_ = child.Wait()
			if child.ProcessState.String() != c.ending {
				t.Error("ended with", child.ProcessState)
			}
			if left := Must(os.ReadDir(output)); len(left) > 0 {
				t.Error("output is left:", left)
			}
			wantEnd(t, path, c.code, c.failure)
		})
	}
}

func TestNewLeavesSignalsAlone(t *testing.T) {
	if hook := Posted[*events.StartupStep](Start(t))[29]; !hook.Off {
		t.Error("the shutdown hook", hook.Detail)
	}
}

func TestAWordCountOfFourTimesTheMemoryStaysWithinTwice(t *testing.T) {
	build, _ := debug.ReadBuildInfo()
	if testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("takes seconds, and the race detector multiplies memory")
	}
	const memory = 32 << 20
	want := make([]int, 2_000_000) // so many words that their counts do not fit either
	dir := t.TempDir()
	file := Must(os.Create(dir + "/in"))
	in, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2))
	for size, i := 0, 0; size < 4*memory; i++ {
		word := random.IntN(len(want))
		want[word]++
		size += Must(fmt.Fprintf(in, "%031d%c", word, "       \n"[i%8]))
	}
	if in.Flush() != nil || file.Close() != nil {
		t.Fatal("writing the input failed")
	}
	var peakKiB int
	child := program(t, "counts", Conf(t, fmt.Sprint("spark.executor.memory=", memory, "b"), "spark.eventLog.enabled=true"),
		dir+"/in", dir+"/out")
	Must(fmt.Sscan(string(Must(child.Output())), &peakKiB))
	t.Logf("the process's peak was %d MiB", peakKiB>>10)
	if peakKiB<<10 > 2*memory {
		t.Error("that is more than twice the executor's memory")
	}
	got := make([]int, len(want))
	for _, part := range Must(filepath.Glob(dir + "/out/part-*")) {
		for line := range strings.Lines(string(Must(os.ReadFile(part)))) {
			word, count, _ := strings.Cut(strings.Trim(line, "{}\n"), " ")
			got[Must(strconv.Atoi(word))] = Must(strconv.Atoi(count))
		}
	}
	if !slices.Equal(got, want) {
		t.Error("the counts are wrong")
	}
}
