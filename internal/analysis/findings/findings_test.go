package findings_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	it "github.com/sparklog/sparklog/internal/testkit/apptest"
)

func rulesOf(opened *apps.Opened) (rules []string) {
	for _, f := range analyze.Report(opened).Findings {
		rules = append(rules, f.Rule)
	}
	return rules
}

var _ = flag.Bool("update", false, "rewrite the golden files in testdata")

// checkText compares the whole text of a finding with a file in testdata.
func checkText(t *testing.T, name string, f findings.Finding) {
	t.Helper()
	text := fmt.Sprintf("%s\nCosts %s.\n", f.Title, f.Cost())
	for _, e := range f.Evidence {
		text += fmt.Sprintf("%s\n  %s\n", e.Text, e.Link)
	}
	it.Golden(t, "testdata/"+name+".golden", text+f.Change+"\n")
}

func TestEachPlantedFaultRanksFirstAndItsTwinIsHealthy(t *testing.T) {
	for _, rule := range findings.Rules() {
		t.Run(rule, func(t *testing.T) {
			found := analyze.Report(it.Open(t, it.Fault(rule))).Findings
			if len(found) == 0 || found[0].Rule != rule {
				t.Fatalf("found %+v", found)
			}
			f := found[0]
			if f.Evidence[0].Link == "" || f.Change == "" {
				t.Errorf("%+v lacks a link or a change", f)
			}
			checkText(t, rule, f)
			if rules := rulesOf(it.Open(t, it.Fault(rule+"-mended"))); rules != nil {
				t.Errorf("the mended run has %v", rules)
			}
		})
	}
}

func TestEstimatesAreNearWhatTheFixSaved(t *testing.T) {
	// In these the twin does the same work, and that work is sleep.
	for _, rule := range []string{"skew", "slow-host", "few-tasks", "retries", "fetch-failures"} {
		faulty, mended := analyze.Report(it.Open(t, it.Fault(rule))), analyze.Report(it.Open(t, it.Fault(rule+"-mended")))
		saved, estimate := faulty.WallTime.Stages-mended.WallTime.Stages, faulty.Findings[0].Time
		if estimate < saved/2 || estimate > 2*saved {
			t.Errorf("%s: estimated %d ms, and the fix saved %d", rule, estimate, saved)
		}
	}
}

// A local Spark has no cluster manager and no Kafka, so these edit real logs.
func TestFaultsThatNeedACluster(t *testing.T) {
	const killed = "Command exited with code 137"
	for _, c := range []struct {
		name, log, rule string
		edits           []string
	}{
		{"yarn-memory", "executors-lost", "executors-lost",
			[]string{killed, "Container killed by YARN for exceeding physical memory limits."}},
		{"preempted", "executors-lost", "executors-lost", []string{killed, "Container container_1 on host: a was preempted."}},
		{"second-host", "slow-host", "slow-host",
			[]string{`"1","Executor Info":{"Host":"localhost"`, `"1","Executor Info":{"Host":"node1"`}},
		{"container-limit", "memory-unused-mended", "memory-near-limit", []string{
			"local-cluster[1,2,16384]", "yarn", `"ProcessTreePythonRSSMemory":0`, `"ProcessTreePythonRSSMemory":1400000000`,
		}},
	} {
		found := analyze.Report(it.Open(t, it.Edit(t, it.Fault(c.log), c.edits...))).Findings
		if len(found) == 0 || found[0].Rule != c.rule {
			t.Fatalf("%s: want %s, found %+v", c.name, c.rule, found)
		}
		checkText(t, "cluster-"+c.name, found[0])
	}
}

func TestNoAdviceToCutMemoryThatRanShort(t *testing.T) {
	spilled := it.Edit(t, it.Fault("memory-unused"), `"Disk Bytes Spilled":0`, `"Disk Bytes Spilled":1`)
	if rules := rulesOf(it.Open(t, spilled)); rules != nil {
		t.Error(rules)
	}
}

func TestWorkThatTheLogLacksIsNotIdleness(t *testing.T) {
	for name, edit := range map[string][]string{
		"no task events":       {`"SparkListenerTaskStart"`, `"Dropped"`, `"SparkListenerTaskEnd"`, `"Dropped"`},
		"earlier jobs removed": {`"Job ID":`, `"Job ID":7`},
	} {
		report := analyze.Report(it.Open(t, it.Edit(t, it.Fault("idle-executors"), edit...)))
		if idle := report.Summary.CoreTimeIdle(); idle.Valid || len(report.Findings) > 0 {
			t.Errorf("%s: %v ms idle, and %+v", name, idle, report.Findings)
		}
	}
}

func TestACompactedLogCannotTellThatAStageLeftCoresIdle(t *testing.T) {
	for compacted, want := range map[bool]bool{false: true, true: false} {
		driver := &events.ExecutorAdded{Time: it.Epoch, ExecutorID: "driver", Info: events.ExecutorInfo{TotalCores: 8}}
		script := it.NewScript(0, 0).Post(driver)
		opened := script.Job("", nil, it.Task{From: 1, To: 60_000}).End(60_000)
		if compacted {
			script.Compact()
		}
		if got := rulesOf(opened); slices.Contains(got, "few-tasks") != want {
			t.Errorf("compacted %v: %v", compacted, got)
		}
	}
}

func TestALocalRunIsNotToldToAllocateExecutors(t *testing.T) {
	for _, master := range []string{"local", "local[4]"} {
		environment := &events.EnvironmentUpdate{SparkProperties: events.Properties{{Key: "spark.master", Value: master}}}
		found := analyze.Report(it.NewScript(1, 1).Post(environment).End(100_000)).Findings
		if len(found) != 1 || strings.Contains(found[0].Change, "executors") {
			t.Errorf("%s: %+v", master, found)
		}
	}
}

func TestACappedStreamIsBehindIfItsBacklogGrows(t *testing.T) {
	for growth, want := range map[int]bool{1000: true, 0: false, -10: false} {
		script := it.NewScript(1, 1)
		for i := range 10 {
			script.Post(&events.QueryProgress{Progress: events.BatchProgress{
				RunID: "run", BatchDuration: 1000, Timestamp: fmt.Sprintf("2023-11-14T22:13:%dZ", 20+i),
				Sources: []events.SourceProgress{{
					InputRowsPerSecond: 100, ProcessedRowsPerSecond: 100,
					Metrics: events.Properties{{Key: "maxOffsetsBehindLatest", Value: fmt.Sprint(500 + i*growth)}},
				}},
			}})
		}
		if rules := rulesOf(script.End(10_000)); slices.Contains(rules, "streaming-behind") != want {
			t.Errorf("a backlog that grows by %d gives %v", growth, rules)
		}
	}
}

// wave is tasks that start together, one on each of 8 executors; the last is slow, and reads more.
func wave(from, slow, moreData int64) (tasks []it.Task) {
	for i := range 8 {
		task := it.Task{Index: i, Executor: i, From: from, To: from + 1000}
		task.Metrics.Input.BytesRead = 1 << 20
		if i == 7 {
			task.To, task.Metrics.Input.BytesRead = from+slow, moreData<<20
		}
		tasks = append(tasks, task)
	}
	return tasks
}

func TestWhatASlowTaskIsTakenFor(t *testing.T) {
	script := func() *it.Script { return it.NewScript(8, 1) }
	var long []it.Task
	for i := range 7 {
		long = append(long, it.Task{Index: i, Executor: i, To: 3_000_000})
	}
	repeated := script()
	for i := range int64(200) {
		repeated.Job("", nil, wave(i*20_000, 20_000, 20)...)
	}
	for name, c := range map[string]struct {
		app  *apps.Opened
		want []string
	}{
		"its data explains it, and the idle cores": {script().Job("", nil, wave(0, 60_000, 50)...).End(60_000), []string{"skew"}},
		"its data explains too little":             {script().Job("", nil, wave(0, 60_000, 4)...).End(60_000), []string{"straggler"}},
		"it is slow by too few seconds":            {script().Job("", nil, wave(0, 5500, 1)...).End(5500), nil},
		"the run waited on another stage": {
			script().Job("", nil, long...).Job("", nil, wave(1000, 60_000, 50)...).End(3_000_000), nil,
		},
		"it is under 1% of the run": {
			script().Job("", nil, long...).Job("", nil, wave(3_000_000, 20_000, 20)...).End(3_020_000), nil,
		},
		"many such add up": {repeated.End(4_000_000), []string{"skew"}},
	} {
		if got := rulesOf(c.app); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestAHostIsSlowOnlyForAsMuchDataAndBeyondItsFirstWave(t *testing.T) {
	run := func(waves, moreData int64) []string {
		var tasks []it.Task
		for executor, duration := range []int64{1000, 4000} {
			for i := range waves * 4 * 4000 / duration {
				task := it.Task{Index: len(tasks), Executor: executor, From: i / 4 * duration, To: (i/4 + 1) * duration}
				task.Metrics.Input.BytesRead = 1000 * max(1, moreData*int64(executor))
				tasks = append(tasks, task)
			}
		}
		return rulesOf(it.NewScript(2, 4).Job("", nil, tasks...).End(waves * 4000))
	}
	if got := fmt.Sprint(run(3, 1), run(3, 4), run(1, 1)); got != "[slow-host] [] []" {
		t.Error(got)
	}
}

func TestAnyRunGivesRankedFindingsWithinBounds(t *testing.T) {
	reasons := []events.TaskEndReason{{}, {}, {}, it.Threw("Bad"), {Reason: events.FetchFailed}, {Reason: events.ExecutorLostFailure}}
	figure := rapid.SampledFrom([]int64{0, 1, -1, 5000, 1 << 31, 1 << 50})
	task := rapid.Custom(func(t *rapid.T) it.Task {
		task := it.Task{
			Index: rapid.IntRange(0, 9).Draw(t, "index"), Executor: rapid.IntRange(0, 3).Draw(t, "executor"),
			From: rapid.Int64Range(0, 50_000).Draw(t, "from"), Reason: rapid.SampledFrom(reasons).Draw(t, "reason"),
		}
		m := &task.Metrics
		for _, field := range []*int64{&task.To, &m.RunTime, &m.GCTime, &m.DiskBytesSpilled, &m.MemoryBytesSpilled, &m.Input.BytesRead} {
			*field = figure.Draw(t, "figure")
		}
		task.To = task.From + min(task.To, 90_000)
		return task
	})
	rapid.Check(t, func(t *rapid.T) {
		script := it.NewScript(rapid.IntRange(0, 3).Draw(t, "executors"), rapid.IntRange(0, 8).Draw(t, "cores"))
		for _, tasks := range rapid.SliceOfN(rapid.SliceOfN(task, 1, 20), 0, 4).Draw(t, "jobs") {
			script.Job("", nil, tasks...)
		}
		script.Post(&events.ExecutorRemoved{Time: it.Epoch + 40_000, ExecutorID: "0"})
		report, last := analyze.Report(script.End(rapid.Int64Range(0, 200_000).Draw(t, "end"))), 1.0
		for _, f := range report.Findings {
			text := fmt.Sprint(f.Evidence, f.Change)
			inBounds := f.Share >= 0.01 && f.Share <= last && f.Time >= 0 && f.Time <= report.Summary.Duration && f.CoreTime > 0
			if !inBounds || strings.Contains(text, "NaN") || strings.Contains(text, "Inf") || strings.Contains(text, "%!") {
				t.Fatalf("%+v", f)
			}
			last = f.Share
		}
	})
}

func TestEveryRuleIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range findings.Rules() {
		if !strings.Contains(string(page), "| `"+rule+"` |") {
			t.Errorf("docs/findings.md has no row for %s", rule)
		}
	}
}

func BenchmarkReport(b *testing.B) {
	script, tasks := it.NewScript(8, 4), make([]it.Task, 20_000)
	for stage := range int64(10) {
		for i := range tasks {
			from := stage*20_000 + int64(i)
			tasks[i] = it.Task{Index: i, Executor: i % 8, From: from, To: from + 10 + int64(i*7919%40)}
		}
		script.Job("", nil, tasks...)
	}
	opened := script.End(200_100)
	for b.Loop() {
		analyze.Report(opened)
	}
}
