//go:build linux

package context_test

import (
	"bufio"
	"context"
	"fmt"
	"iter"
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
	"time"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
)

// programs are run by this test binary in processes of their own.
var programs = map[string]func(*appctx.SparkContext){
	"sleeps": func(*appctx.SparkContext) {
		fmt.Println("ready")
		time.Sleep(time.Minute)
	},
	"exits on an error": func(sc *appctx.SparkContext) {
		_, _ = rdd.RunJob(context.Background(), sc, 1, waitForCancellation)
		if _, err := os.Stat(strings.TrimPrefix(sc.EventLogLocation(), "file:")); err != nil {
			os.Exit(1) // the job's error came before the log was complete
		}
		time.Sleep(time.Minute) // for the signal, however late it is
	},
	"saves": func(sc *appctx.SparkContext) {
		_ = rdd.MapPartitions(rdd.Parallelize(sc, []int{1}, 1), func(t *rdd.Task, _ iter.Seq[int], _ func(int)) error {
			fmt.Println("ready")
			<-t.Context().Done()
			return nil
		}).SaveAsTextFile(context.Background(), os.Args[1]+"/out")
		time.Sleep(time.Minute)
	},
	"handles slowly": func(sc *appctx.SparkContext) {
		signals := make(chan os.Signal, 2)
		signal.Notify(signals, syscall.SIGTERM)
		fmt.Println("ready")
		<-signals
		time.Sleep(*appctx.AnswerTime + 100*time.Millisecond)
		Must(rdd.Parallelize(sc, []int{1}, 1).Count(context.Background()))
		_ = sc.StopWithExitCode(9)
		os.Exit(len(signals))
	},
	"is notified in a job": func(sc *appctx.SparkContext) {
		answerSlowly(sc, func(ctx context.Context) {
			_, _ = rdd.RunJob(rdd.WithJobGroup(ctx, "group", ""), sc, 1, waitForCancellation)
		})
	},
	"is notified between jobs": func(sc *appctx.SparkContext) {
		answerSlowly(sc, func(ctx context.Context) {
			Must(rdd.Parallelize(sc, []int{1}, 1).Count(ctx))
			fmt.Println("ready")
		})
	},
	"is notified of another": func(sc *appctx.SparkContext) {
		ctx, release := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
		defer release()
		Must(0, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
		<-ctx.Done()
		_, _ = rdd.Parallelize(sc, []int{1}, 1).Count(ctx)
		fmt.Println("ready")
		time.Sleep(time.Minute)
	},
	"handles": func(sc *appctx.SparkContext) {
		ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		fmt.Println("ready")
		<-ctx.Done()
		release()
		_ = sc.StopWithExitCode(9)
	},
	"counts": func(sc *appctx.SparkContext) {
		words := rdd.FlatMap(rdd.TextFile(sc, os.Args[1], 0), strings.Fields)
		counts := rdd.ReduceByKey(rdd.Map(words, func(w string) rdd.Pair[string, int] { return rdd.KV(w, 1) }), func(a, b int) int { return a + b }, 0)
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

// answerSlowly works under a context that SIGTERM ends, and runs another job well after that.
func answerSlowly(sc *appctx.SparkContext, work func(context.Context)) {
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	work(ctx)
	<-ctx.Done()
	release()
	time.Sleep(*appctx.AnswerTime + 200*time.Millisecond)
	Must(rdd.Parallelize(sc, []int{1}, 1).Count(context.Background()))
	_ = sc.StopWithExitCode(9)
}

func TestMain(m *testing.M) {
	name := os.Getenv("SPARKLOG_TEST_PROGRAM")
	if name == "handles" {
		*appctx.AnswerTime = time.Minute
	}
	if program := programs[name]; program != nil {
		program(Must(appctx.New(conf.Empty().LoadEnvironment())))
		return
	}
	m.Run()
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
	for _, c := range []struct {
		program string
		signal  syscall.Signal
		code    int
		ending  string
	}{
		{"sleeps", syscall.SIGTERM, 143, "signal: terminated"},
		{"sleeps", syscall.SIGINT, 130, "signal: interrupt"},
		{"exits on an error", syscall.SIGTERM, 143, "signal: terminated"},
		{"saves", syscall.SIGTERM, 143, "signal: terminated"},
		{"handles slowly", syscall.SIGTERM, 9, "exit status 0"},
		{"is notified in a job", syscall.SIGTERM, 9, "exit status 0"},
		{"is notified between jobs", syscall.SIGTERM, 9, "exit status 0"},
		{"is notified of another", syscall.SIGTERM, 143, "signal: terminated"},
		{"handles", syscall.SIGTERM, 9, "exit status 0"},
	} {
		t.Run(c.program+" "+c.signal.String(), func(t *testing.T) {
			signal.Notify(make(chan os.Signal, 1), c.signal) // a shell's background job ignores SIGINT, and a child would too
			defer signal.Reset(c.signal)
			logs, output := t.TempDir(), t.TempDir()
			child := program(t, c.program, Conf(t, "spark.app.id=app", "spark.eventLog.enabled=true", "spark.eventLog.dir="+logs,
				"spark.eventLog.compress=false", "spark.eventLog.rolling.enabled=false", fmt.Sprint("spark.shutdown.hook.enabled=", c.program != "handles slowly")), output)
			out := Must(child.StdoutPipe())
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			Must(bufio.NewReader(out).ReadString('\n'))
			_ = child.Process.Signal(c.signal)
			if _ = child.Wait(); child.ProcessState.String() != c.ending {
				t.Error("ended with", child.ProcessState)
			}
			if left := Must(os.ReadDir(output)); len(left) > 0 {
				t.Error("output is left:", left)
			}
			log := readLog(t, filepath.Join(logs, "app"))
			if end, ok := log[len(log)-1].(*events.ApplicationEnd); !ok || end.ExitCode.Value != c.code {
				t.Errorf("the log ends with %+v", log[len(log)-1])
			}
		})
	}
}

func TestAWordCountOfFourTimesTheMemoryStaysWithinTwice(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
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
	child := program(t, "counts", Conf(t, fmt.Sprint("spark.executor.memory=", memory, "b"), "spark.eventLog.enabled=true"), dir+"/in", dir+"/out")
	Must(fmt.Sscan(string(Must(child.Output())), &peakKiB))
	if t.Logf("the process's peak was %d MiB", peakKiB>>10); peakKiB<<10 > 2*memory {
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
