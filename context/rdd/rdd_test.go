package rdd_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
	. "github.com/sparklog/sparklog/internal/testkit"
)

func add(a, b int) int { return a + b }

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func modulo(r *rdd.RDD[int], n int) *rdd.RDD[rdd.Pair[int, int]] {
	return rdd.Map(r, func(i int) rdd.Pair[int, int] { return rdd.KV(i%n, i) })
}

func asMap[K comparable, V any](pairs []rdd.Pair[K, V]) map[K]V {
	m := map[K]V{}
	for _, p := range pairs {
		if _, twice := m[p.Key]; twice {
			panic(fmt.Sprint("the key ", p.Key, " came twice"))
		}
		m[p.Key] = p.Value
	}
	return m
}

func localFiles(app App, pattern string) []string {
	dir, _ := app.Conf().Lookup("spark.local.dir")
	return Must(filepath.Glob(filepath.Join(dir, "*", pattern)))
}

func TestShufflesAgreeWithPlainLoops(t *testing.T) {
	app := Start(t, "spark.executor.memory=1m", "spark.memory.fraction=0.002") // so that everything spills
	pairs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) rdd.Pair[int, string] {
		return rdd.KV(rapid.IntRange(-9, 9).Draw(t, "key"), strings.Repeat(rapid.StringN(0, 3, 9).Draw(t, "value"), 99))
	}), 0, 60)
	rapid.Check(t, func(t *rapid.T) {
		lefts, rights, n := pairs.Draw(t, "left"), pairs.Draw(t, "right"), rapid.IntRange(0, 3)
		left, right := rdd.Parallelize(app, lefts, n.Draw(t, "maps")).Cache(), rdd.Parallelize(app, rights, 1)
		groups, joined, matches := map[int][]string{}, map[int]string{}, map[rdd.Pair[int, rdd.Joined[string, string]]]int{}
		for _, l := range lefts {
			groups[l.Key], joined[l.Key] = append(groups[l.Key], l.Value), joined[l.Key]+l.Value
			for _, r := range rights {
				if l.Key == r.Key {
					matches[rdd.KV(l.Key, rdd.Joined[string, string]{Left: l.Value, Right: r.Value})]++
				}
			}
		}
		ctx, reducers := t.Context(), n.Draw(t, "reducers")
		gotMatches := map[rdd.Pair[int, rdd.Joined[string, string]]]int{}
		for _, match := range Must(rdd.Join(left, right, reducers).Collect(ctx)) {
			gotMatches[match]++
		}
		if diff := cmp.Diff(matches, gotMatches) + cmp.Diff(groups, asMap(Must(rdd.GroupByKey(left, reducers).Collect(ctx)))) +
			cmp.Diff(joined, asMap(Must(rdd.ReduceByKey(left, func(a, b string) string { return a + b },
				reducers).Collect(ctx)))); diff != "" {
			t.Fatal(diff)
		}
	})
	if !slices.ContainsFunc(app.Ended(events.Success), func(e *events.TaskEnd) bool { return e.Metrics.Value.DiskBytesSpilled > 0 }) {
		t.Error("nothing spilled")
	}
	if left := localFiles(app, "run-*"); len(left) > 0 {
		t.Error("spills were left:", left)
	}
}

func TestManyMapOutputsAreMergedInOrderAndThenReused(t *testing.T) {
	app := Start(t)
	groups := rdd.GroupByKey(modulo(rdd.Parallelize(app, upTo(600), 150), 1), 2)
	for range 2 {
		if got := Must(groups.Collect(t.Context())); !slices.Equal(got[0].Value, upTo(600)) {
			t.Fatal(got)
		}
	}
	var written, read int64
	for _, e := range app.Ended(events.Success) {
		written, read = written+e.Metrics.Value.ShuffleWrite.BytesWritten, read+e.Metrics.Value.ShuffleRead.LocalBytesRead
	}
	stages := Posted[*events.StageSubmitted](app)
	if len(stages) != 3 || written == 0 || read != 2*written || !strings.HasPrefix(stages[2].Stage.Name, "Collect at rdd_test.go:") {
		t.Errorf("%d bytes written and %d read, by %+v", written, read, stages)
	}
}

func TestCachedPartitionsGoToDiskPastMemoryUntilUnpersisted(t *testing.T) {
	app := Start(t, "spark.executor.memory=1m", "spark.master=local")
	var calls atomic.Int64
	r := rdd.Map(rdd.Parallelize(app, upTo(4000), 4), func(i int) string { calls.Add(1); return fmt.Sprintf("%200d", i) }).Cache()
	if first := Must(r.Collect(t.Context())); !slices.Equal(first, Must(r.Collect(t.Context()))) || calls.Load() != 4000 {
		t.Fatal(calls.Load(), "calls")
	}
	blocks := Posted[*events.BlockUpdated](app)
	if blocks[0].Block.MemorySize == 0 || blocks[3].Block.DiskSize == 0 || len(localFiles(app, "rdd_*")) != 3 {
		t.Errorf("blocks %+v and %+v", blocks[0], blocks[3])
	}
	r.Unpersist()
	Must(r.Count(t.Context()))
	if calls.Load() != 8000 || len(localFiles(app, "rdd_*")) != 0 || len(Posted[*events.UnpersistRDD](app)) != 1 {
		t.Error(calls.Load(), "calls, and", localFiles(app, "rdd_*"))
	}
}

func TestTheCleanerFreesOnlyWhatIsUnreachable(t *testing.T) {
	app := Start(t, "spark.memory.storageFraction=0")
	build := func() *rdd.RDD[rdd.Pair[int, int]] {
		limit := Must(rdd.NewBroadcast(app, func() (int, error) { return 5, nil }))
		r := rdd.ReduceByKey(modulo(rdd.Parallelize(app, upTo(9), 1).Filter(func(i int) bool { return i < limit.Value() }), 2),
			add, 1).Cache()
		Must(r.Count(t.Context()))
		return r
	}
	kept := build()
	want := localFiles(app, "*")
	build()
	if len(want) != 3 {
		t.Fatal("want a broadcast, a block and a shuffle:", want)
	}
	Eventually(t, "the second dataset's files are gone", func() bool { runtime.GC(); return slices.Equal(localFiles(app, "*"), want) })
	runtime.KeepAlive(kept)
}

func TestFailuresAreRetriedWithTheirStacksAndCountOnce(t *testing.T) {
	app := Start(t, "spark.master=local[2,4]")
	seen, mine := rdd.NewAccumulator[float64](app, "seen"), errors.New("mine")
	err := rdd.Parallelize(app, []int{1}, 1).Foreach(t.Context(), func(t *rdd.Task, _ int) error {
		seen.Add(t, 0.5)
		switch t.Attempt() {
		case 0:
			panic("boom")
		case 1:
			return mine
		case 2:
			runtime.Goexit()
		}
		return nil
	})
	failed := app.Ended(events.ExceptionFailure)
	if err != nil || seen.Value() != 0.5 || len(failed) != 3 {
		t.Fatal(err, seen.Value(), failed)
	}
	for _, e := range failed[:2] {
		if top := e.Reason.StackTrace[0]; top.File.Value != "rdd_test.go" || !strings.HasPrefix(top.Method, t.Name()) {
			t.Error(e.Reason.FullStackTrace.Value)
		}
	}
	_, err = rdd.RunJob(t.Context(), app, 1, func(*rdd.Task) (int, error) { return 0, mine })
	if !errors.Is(err, mine) || !strings.Contains(err.Error(), "failed 4 times") {
		t.Error(err)
	}
}

func TestLostOrDamagedShuffleOutputIsWrittenAgainAndCountsOnce(t *testing.T) {
	for name, harm := range map[string]func(string) error{
		"lost": os.Remove,
		"cut":  func(path string) error { return os.Truncate(path, 3) },
		"changed": func(path string) error {
			return os.WriteFile(path, bytes.ReplaceAll(Must(os.ReadFile(path)), []byte{2}, []byte{4}), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := Start(t)
			plan := Must(sums.Build(app, 100))
			want := asMap(Must(plan.sums.Collect(t.Context())))
			for _, path := range localFiles(app, "shuffle_*/*") {
				if err := harm(path); err != nil {
					t.Fatal(err)
				}
			}
			diff := cmp.Diff(want, asMap(Must(plan.sums.Collect(t.Context()))))
			if diff != "" || plan.seen.Value() != 100 || len(app.Ended(events.FetchFailed)) == 0 {
				t.Error(diff, plan.seen.Value(), app.Ended(events.FetchFailed))
			}
		})
	}
}

func TestCancellingOneJobSparesTheStageThatAnotherShares(t *testing.T) {
	app := Start(t)
	release := make(chan struct{})
	shared := rdd.ReduceByKey(rdd.MapPartitions(rdd.Parallelize(app, upTo(1), 1),
		func(t *rdd.Task, _ iter.Seq[int], emit func(rdd.Pair[string, int])) error {
			<-release
			emit(rdd.KV(t.LocalProperty("owner"), 1))
			return nil
		}), add, 1)
	ctx, cancel := context.WithCancel(rdd.WithLocalProperty(t.Context(), "owner", "first"))
	results := make(chan string)
	for i, ctx := range []context.Context{ctx, t.Context()} {
		go func() { results <- fmt.Sprint(shared.Collect(ctx)) }()
		Eventually(t, "the job starts", func() bool { return len(Posted[*events.JobStart](app)) > i })
	}
	cancel()
	first := <-results
	close(release)
	if second := <-results; first != "[] job 0 cancelled: context canceled" || second != "[{first 1}] <nil>" {
		t.Errorf("%s, and %s", first, second)
	}
}

func TestTextFilesGiveTheSameLinesHoweverSavedAndSplit(t *testing.T) {
	app, dir := Start(t), t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		want := append(rapid.SliceOfN(rapid.StringMatching(`[aé ]{0,5}`), 0, 8).Draw(t, "lines"), "last")
		pick := func(what string, from ...string) string { return rapid.SampledFrom(from).Draw(t, what) }
		ending := pick("ending", "\n", "\r\n")
		data, name := []byte(pick("mark", "", "\ufeff")+strings.Join(want, ending)+pick("end", "", ending)),
			pick("name", "a.txt", "a.txt", "a.GZ")
		if name == "a.GZ" {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			Must(w.Write(data))
			w.Close()
			data = packed.Bytes()
		}
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		got := Must(rdd.TextFile(app, path, rapid.IntRange(1, 30).Draw(t, "partitions")).Collect(t.Context()))
		if !slices.Equal(got, want) {
			t.Fatalf("%q", got)
		}
	})
}

func TestSavedTextIsWholeOrAbsent(t *testing.T) {
	app, dir := Start(t), filepath.Join(t.TempDir(), "out")
	numbers := rdd.Parallelize(app, upTo(4), 3)
	if err := rdd.Map(numbers, func(i int) int { return 1 / (3 - i) }).SaveAsTextFile(t.Context(), dir); err == nil {
		t.Fatal("a division by zero was saved")
	}
	if err := numbers.SaveAsTextFile(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	if err := numbers.SaveAsTextFile(t.Context(), dir); !errors.Is(err, fs.ErrExist) {
		t.Error("over an earlier output:", err)
	}
	for _, location := range []string{dir, dir + "/part-*"} {
		got := Must(rdd.TextFile(app, location, 0).Collect(t.Context()))
		if strings.Join(got, "") != "0123" || len(Must(os.ReadDir(dir))) != 4 {
			t.Error(got, Must(os.ReadDir(dir)))
		}
	}
}

func TestMistakesAreReturnedByTheFirstAction(t *testing.T) {
	app, ctx := Start(t), t.Context()
	if _, err := rdd.Map(rdd.TextFile(app, t.TempDir()+"/absent", 0), strings.ToUpper).Count(ctx); !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
	_, err := rdd.GroupByKey(rdd.Parallelize(app, []rdd.Pair[int, any]{{}}, 1), 1).Count(ctx)
	if err == nil || !strings.Contains(err.Error(), "GroupByKey at rdd_test.go") {
		t.Error(err)
	}
	if _, err := rdd.Parallelize(app, []int{}, 2).Reduce(ctx, add); !errors.Is(err, rdd.ErrEmpty) {
		t.Error(err)
	}
	if n, err := rdd.TextFile(app, t.TempDir(), 0).Count(ctx); n != 0 || err != nil {
		t.Error("an empty directory:", n, err)
	}
}
