package faults

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/output/convert"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

const mebibyte = 1 << 20

func init() { roles["confined"] = readUnderCap }

// readUnderCap is a child process that the kernel refuses memory past a size. It
// opens or converts a log, or loads settings, and prints what came of that.
func readUnderCap(args []string) error {
	job, path := args[0], args[1]
	if err := limitTo(syscall.RLIMIT_DATA, args[2]); err != nil {
		return err
	}
	outcome, err := read(context.Background(), job, path)
	status, _ := os.ReadFile("/proc/self/status") // the rusage of a child includes its parent's peak
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	fmt.Print(strings.Fields(peak)[0], " ", outcome, " ", err)
	return nil
}

func read(ctx context.Context, job, path string) (problems map[eventlog.ProblemKind]int, err error) {
	if job == "load" {
		return nil, conf.Empty().LoadFile(path).Validate()
	}
	log, err := eventlog.OpenLog(ctx, path, nil)
	if err != nil {
		return nil, err
	}
	problems = map[eventlog.ProblemKind]int{}
	if job == "convert" {
		_, err = convert.Log(ctx, log, convert.Options{
			Conf: inForm(forms-1, path+".converted"), Report: func(p eventlog.Problem) { problems[p.Kind]++ },
		})
		return problems, err
	}
	opened, err := apps.Replay(ctx, log, redactor, nil)
	if err == nil && !opened.Completed {
		err = fmt.Errorf("%s is not read to its end", path)
	}
	if err == nil && opened.Damage.Count > 0 {
		problems[opened.Damage.Problems[0].Kind] = int(opened.Damage.Count)
	}
	return problems, err
}

// A limit is an input at or past one that the docs state.
type limit struct {
	name   string
	capMiB int
	heavy  bool
	stored func(t *testing.T) []byte
	want   string // in the outcome
}

const noProblem = "map[] <nil>"

// within puts stored, which is in the codec c, in the middle of an application.
func within(t *testing.T, c codec.Codec, stored ...[]byte) []byte {
	head, _ := logtest.Pack(t, c, logtest.Encode(t, logtest.Start("app", 1)...))
	tail, _ := logtest.Pack(t, c, logtest.Encode(t, &events.ApplicationEnd{Time: 2}))
	return slices.Concat(head, bytes.Join(stored, nil), tail)
}

func frames(t *testing.T, text string, times int) []byte {
	stored, _ := logtest.Pack(t, codec.Zstd, []byte(text))
	return bytes.Repeat(stored, times)
}

// longLines are each a little short of the size.
func longLines(count, sizeMiB int) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		line := slices.Concat(frames(t, `{"Event":"test.Padding","text":"`, 1), frames(t, strings.Repeat("x", mebibyte-1), sizeMiB),
			frames(t, "\"}\n", 1))
		return within(t, codec.Zstd, bytes.Repeat(line, count))
	}
}

func nested(depth int) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		value := strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1)
		return within(t, codec.Zstd, frames(t, `{"Event":"test.Deep","v":`+value+"}\n", 1))
	}
}

func deepPlan(levels int) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		plan := strings.Repeat(`{"nodeName":"n","simpleString":"n","children":[`, levels) +
			strings.Repeat(`],"metadata":{},"metrics":[]}`, levels)
		const start = `{"Event":"org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart","executionId":0,"sparkPlanInfo":`
		return within(t, codec.Zstd, frames(t, start+plan+"}\n", 1))
	}
}

func shortLines(t *testing.T, size int) []byte {
	line := logtest.Encode(t, padding(1000))
	return bytes.Repeat(line, size/len(line))
}

func largestBlocks(c codec.Codec) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		var stored bytes.Buffer
		w, err := c.NewWriter(&stored, codec.WithBlockSize(codec.MaxBlockSize))
		testkit.Check(t, err)
		_, err = w.Write(shortLines(t, 3*codec.MaxBlockSize))
		testkit.Check(t, err, w.Close())
		return within(t, c, stored.Bytes())
	}
}

func zstdWindow(window, size int) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		var stored bytes.Buffer
		w, err := zstd.NewWriter(&stored, zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithEncoderConcurrency(1))
		testkit.Check(t, err)
		_, err = w.Write(shortLines(t, size))
		testkit.Check(t, err, w.Close())
		return within(t, codec.Zstd, stored.Bytes())
	}
}

func zipOf(header zip.FileHeader) func(*testing.T) []byte {
	return func(t *testing.T) []byte {
		var stored bytes.Buffer
		archive := zip.NewWriter(&stored)
		_, err := archive.CreateRaw(&header)
		testkit.Check(t, err, archive.Close())
		return stored.Bytes()
	}
}

var logLimits = []limit{
	{"a line of 128 MiB", 1280, true, longLines(1, 128), noProblem},
	{"eight such lines", 1280, true, longLines(8, 128), noProblem},
	{"a line of 2 GiB", 1280, true, longLines(1, 2048), "lineTooLong:1]"},
	{"values 1,000 deep", 256, false, nested(1000), noProblem},
	{"values 1,000,000 deep", 256, false, nested(1_000_000), "badLine:1]"},
	{"a plan of 499 levels", 256, false, deepPlan(499), noProblem},
	{"a plan of 4,999 levels", 256, false, deepPlan(4999), "] <nil>"},
	{"a plan of 50,000 levels", 256, false, deepPlan(50_000), "badLine:1]"},
	{"lz4 blocks of 32 MiB", 256, true, largestBlocks(codec.LZ4), noProblem},
	{"snappy blocks of 32 MiB", 256, true, largestBlocks(codec.Snappy), noProblem},
	{"an lz4 block that claims 2 GiB", 256, false, func(t *testing.T) []byte {
		return within(t, codec.LZ4, []byte("LZ4Block\x2f\xff\xff\xff\x7f\xff\xff\xff\x7f\x00\x00\x00\x00"))
	}, "damagedFrame:1]"},
	{"a snappy block of 33 MiB", 256, false, func(t *testing.T) []byte {
		block := snappy.Encode(nil, make([]byte, 33*mebibyte))
		return within(t, codec.Snappy, binary.BigEndian.AppendUint32(nil, uint32(len(block))), block)
	}, "damagedFrame:1]"},
	{"a zstd window of 128 MiB", 1280, true, zstdWindow(codec.MaxWindowSize, 400*mebibyte), noProblem},
	{"a zstd window of 256 MiB", 256, true, zstdWindow(2*codec.MaxWindowSize, mebibyte), "damagedFrame:1]"},
	{"a zip that claims 1 TiB", 256, false, zipOf(zip.FileHeader{Name: "app", UncompressedSize64: 1 << 40}), "expands to over 500 times"},
	{"a zip 30,000 folders deep", 256, false, zipOf(zip.FileHeader{Name: strings.Repeat("d/", 30_000) + "app"}), "nested over 32 deep"},
	{"2 million damaged lines", 512, true, func(t *testing.T) []byte {
		return within(t, codec.Zstd, frames(t, strings.Repeat("{\n", 500_000), 4))
	}, "badLine:2000000]"},
}

var settingsLimits = []limit{
	{"settings of 16 MiB", 512, true, func(*testing.T) (text []byte) {
		for i := 0; len(text) < 16*mebibyte-100; i++ {
			text = fmt.Appendf(text, "spark.other.%d a value that is as long as most are\n", i)
		}
		return text
	}, noProblem},
	{"settings of 17 MiB", 256, false, func(*testing.T) []byte { return make([]byte, 17*mebibyte) }, "larger than 16 MiB"},
	{"a setting that doubles 60 times", 256, false, func(*testing.T) []byte {
		text := []byte("spark.app.name ${60}\n0 x\n")
		for i := range 60 {
			text = fmt.Appendf(text, "%d ${%d}${%[2]d}\n", i+1, i)
		}
		return text
	}, "more than 1 MiB"},
}

func TestTheStatedLimitsHoldUnderAMemoryCap(t *testing.T) {
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector's own memory would pass any cap")
	}
	for _, group := range []struct {
		limits []limit
		jobs   []string
	}{{logLimits, []string{"open", "convert"}}, {settingsLimits, []string{"load"}}} {
		for _, l := range group.limits {
			if !l.heavy || *size != quick {
				t.Run(l.name, func(t *testing.T) { l.try(t, group.jobs) })
			}
		}
	}
}

func (l limit) try(t *testing.T, jobs []string) {
	path := logtest.Append(t, filepath.Join(t.TempDir(), "input"), l.stored(t))
	for _, job := range jobs {
		confined := child(t, "confined", job, path, strconv.Itoa(l.capMiB*mebibyte))
		// Buffers and threads are for each core, and a C library reserves memory for each thread.
		confined.Env, confined.Stderr = append(confined.Env, "GOMAXPROCS=4", "MALLOC_ARENA_MAX=1"), nil
		printed, err := confined.CombinedOutput()
		peak, outcome, _ := strings.Cut(string(printed), " ")
		if err != nil || !strings.Contains(outcome, l.want) {
			t.Errorf("%s in %d MiB: %v, %.300s; want %s", job, l.capMiB, err, printed, l.want)
		}
		kibibytes, _ := strconv.Atoi(peak)
		t.Logf("%s: peak %d MiB", job, kibibytes>>10)
	}
}
