package compare_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/panics"
	it "github.com/sparklog/sparklog/internal/testkit/apptest"
)

var diff = analyze.Compare

func TestTheBroadcastThresholdAndItsJoinComeFirst(t *testing.T) {
	c := diff(it.Open(t, it.Fault("join-broadcast")), it.Open(t, it.Fault("join-shuffled")))
	want := []compare.Setting{{Key: "spark.sql.autoBroadcastJoinThreshold", After: events.Some("-1")}}
	if d := cmp.Diff(want, c.Settings); d != "" {
		t.Error(d)
	}
	if len(c.Plans) != 1 || c.Plans[0].Differences[0] != "join on customer: BroadcastHashJoin → SortMergeJoin" {
		t.Errorf("plans: %+v", c.Plans)
	}
	if len(c.Inputs) != 0 {
		t.Errorf("inputs: %+v", c.Inputs)
	}
	if top := c.Stages[0]; top.Slower() <= 0 || top.Name != c.Plans[0].Name {
		t.Errorf("the time is attributed to %+v", top)
	}
}

func TestAJoinThatIsSplitForSkewIsStillTheSameJoin(t *testing.T) {
	log := it.Fault("join-shuffled")
	c := diff(it.Open(t, log), it.Open(t, it.Edit(t, log, `"SortMergeJoin`, `"SortMergeJoin(skew=true)`)))
	want := []string{"join on customer: SortMergeJoin → SortMergeJoin(skew=true)"}
	if len(c.Plans) != 1 || !cmp.Equal(c.Plans[0].Differences, want) {
		t.Errorf("plans: %+v", c.Plans)
	}
}

func TestARunDoesNotDifferFromItself(t *testing.T) {
	for _, path := range []string{
		it.Sample("eventlog_v2_local-1798896146689"), it.Sample("local-1798896215175.lz4"), it.Fault("fetch-failures"),
	} {
		opened := it.Open(t, path)
		if c := diff(opened, opened); len(c.Settings)+len(c.Plans)+len(c.Inputs)+len(c.Queries)+len(c.Stages) != 0 || c.OtherStages != 0 {
			t.Errorf("%s: %+v", path, c)
		}
	}
}

func TestQueriesAreMatchedAcrossReleases(t *testing.T) {
	c := diff(it.Open(t, it.Sample("local-1798896425349.lzf")), it.Open(t, it.Sample("eventlog_v2_local-1798896146689")))
	if len(c.Queries) == 0 {
		t.Fatal("no query changed")
	}
	for _, q := range c.Queries {
		if q.Before.Runs != q.After.Runs {
			t.Errorf("not matched: %+v", q)
		}
	}
	for _, s := range c.Settings {
		if s.Key == "spark.eventLog.dir" || strings.HasSuffix(s.Key, ".port") || strings.HasPrefix(s.Key, "spark.app.") {
			t.Errorf("noise: %+v", s)
		}
	}
}

func TestSettingsWithoutNoise(t *testing.T) {
	with := func(key, value string) *apps.Opened {
		return it.NewScript(1, 1).Post(&events.EnvironmentUpdate{SparkProperties: events.Properties{{Key: key, Value: value}}}).End(1)
	}
	for _, c := range []struct {
		key, before, after string
		changed            bool
	}{
		{"spark.driver.port", "4000", "4001", false},
		{"spark.master", "spark://10.0.0.1:7077", "spark://10.0.0.2:7077", false},
		{"spark.jars", "hdfs:///staging/application_1603128018386_7759/a.jar",
			"hdfs:///staging/application_1603128018386_7846/a.jar", false},
		{"spark.jars", "s3a://lib/etl-1.2.jar", "s3a://lib/etl-1.3.jar", true},
		{"spark.master", "local[2]", "local[4]", true},
		{"spark.sql.files.maxPartitionBytes", "1073741824", "2147483648", true},
		{"spark.executor.extraJavaOptions", "-Xss1024k -Da=/b", "-Xss4096k -Da=/b", true},
	} {
		if got := diff(with(c.key, c.before), with(c.key, c.after)).Settings; (len(got) == 1) != c.changed {
			t.Errorf("%s from %s to %s: %+v", c.key, c.before, c.after, got)
		}
	}
}

func TestALongListShowsOnlyItsChange(t *testing.T) {
	s := compare.Setting{Before: events.Some("-Da -Db -Xss1m -Dc"), After: events.Some("-Da -Db -Xss4m -Dc")}
	if got := s.Values(); got != [2]string{"… -Xss1m", "… -Xss4m"} {
		t.Error(got)
	}
}

// scan plays a query that reads a table, with one job, from a time.
func scan(s *it.Script, id, from, duration, bytes int64, table string, settings ...events.Entry[string]) {
	plan := events.PlanNode{Name: "Scan parquet " + table, SimpleString: fmt.Sprintf("FileScan parquet %s[id#%d]", table, id)}
	task := it.Task{From: from, To: from + duration}
	task.Metrics.Input.BytesRead = bytes
	s.Post(&events.SQLExecutionStart{
		ExecutionID: id, Time: it.Epoch + from, Description: fmt.Sprint("count at job.py:", 10+id), Plan: plan, ModifiedConfigs: settings,
	}).
		Job("", events.Properties{{Key: "spark.sql.execution.id", Value: fmt.Sprint(id)}}, task).
		Post(&events.SQLExecutionEnd{ExecutionID: id, Time: it.Epoch + from + duration})
}

func TestIDsAndLinesMayShift(t *testing.T) {
	before, after := it.NewScript(1, 1), it.NewScript(1, 1)
	scan(before, 0, 0, 1000, 100, "orders")
	scan(before, 1, 1000, 1000, 100, "customers")
	scan(after, 0, 0, 500, 0, "returns")
	scan(after, 1, 500, 1000, 100, "customers")
	scan(after, 2, 1500, 5000, 900, "orders", events.Entry[string]{Key: "spark.sql.shuffle.partitions", Value: "3"})
	c := diff(before.End(2000), after.End(6600))

	var stages []string
	for _, s := range c.Stages {
		stages = append(stages, fmt.Sprintln(s.Slower(), s.Before.Link, s.After.Link, s.Details()))
	}
	want := []string{
		"4000 stages/stage/?id=0&attempt=0 stages/stage/?id=2&attempt=0 task time 1.0 s → 5.0 s, input 100 B → 900 B\n",
		"500  stages/stage/?id=0&attempt=0 new, tasks 1, task time 500 ms\n",
	}
	if d := cmp.Diff(want, stages); d != "" || c.OtherStages != 0 {
		t.Error(d, c.OtherStages)
	}
	if len(c.Inputs) != 1 || c.Inputs[0].After.InputBytes != 900 || len(c.Plans) != 0 {
		t.Errorf("inputs %+v, plans %+v", c.Inputs, c.Plans)
	}
	if d := cmp.Diff([]compare.Setting{{Key: "spark.sql.shuffle.partitions", After: events.Some("3"), Query: "count at job.py:12"}},
		c.Settings); d != "" {
		t.Error(d)
	}
}

func TestAPanicInEitherRunReachesTheCaller(t *testing.T) {
	sound, broken := it.NewScript(1, 1).End(1), &apps.Opened{Attempt: &apps.Attempt{}}
	for _, pair := range [][2]*apps.Opened{{broken, sound}, {sound, broken}} {
		if panics.Run("diff", func() { diff(pair[0], pair[1]) }) == nil {
			t.Error("an attempt with no store was compared")
		}
	}
}
