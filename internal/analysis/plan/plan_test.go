package plan_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/apptest"
	"github.com/sparklog/sparklog/status"
)

var _ = flag.Bool("update", false, "rewrite the golden files in testdata")

// describe returns all that the model parses of an operator.
func describe(op plan.Operator) string {
	switch op.Kind() {
	case plan.Scan:
		return fmt.Sprintf("%s scan %+v", op.Engine(), op.Scan())
	case plan.Join:
		return fmt.Sprintf("%s join %+v", op.Engine(), op.Join())
	case plan.Shuffle, plan.Broadcast:
		return fmt.Sprintf("%s exchange %+v", op.Engine(), op.Exchange())
	case plan.Write:
		return fmt.Sprintf("%s write %+v", op.Engine(), op.Write())
	case plan.Unknown:
		return "unknown"
	}
	return fmt.Sprint(op.Engine(), " ", op.SparkName())
}

func describeNode(node events.PlanNode) string {
	opened := apptest.NewScript(0, 0).Post(&events.SQLExecutionStart{Plan: node}).Opened()
	return apptest.Read(opened, func(app *status.App) string { return describe(plan.New(app, app.Executions[0]).Operator(0)) })
}

// Each line of testdata/operators.txt is an operator's name, a tab, and its description.
func TestOperators(t *testing.T) {
	var got strings.Builder
	for line := range strings.Lines(string(testkit.Must(os.ReadFile("testdata/operators.txt")))) {
		if name, description, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); ok {
			fmt.Fprintf(&got, "%s\n\t%s\n", name, describeNode(events.PlanNode{Name: name, SimpleString: description}))
		}
	}
	apptest.Golden(t, "testdata/operators.golden", got.String())
}

func TestMetadataIsPreferredToTheShortenedDescription(t *testing.T) {
	got := describeNode(events.PlanNode{
		Name:         "Scan parquet ",
		SimpleString: "FileScan parquet [a#1] Format: Parquet, Location: InMemoryFileIndex[s3://b/ord..., ReadSchema: x",
		Metadata:     events.Properties{{Key: "Location", Value: "InMemoryFileIndex[s3://b/orders]"}},
	})
	if !strings.Contains(got, "Paths:[s3://b/orders]") {
		t.Error(got)
	}
}

func TestWithoutIDs(t *testing.T) {
	if got := plan.WithoutIDs("Exchange hash(a#1L, b#22, '#x'), [plan_id=6], [id=#7]"); got != "Exchange hash(a, b, '#x')" {
		t.Error(got)
	}
}

func TestARealJoinHasItsInputsStagesAndRows(t *testing.T) {
	var got strings.Builder
	apptest.Open(t, apptest.Fault("join-shuffled")).Store.Read(func(app *status.App) {
		for op := range plan.New(app, app.Executions[len(app.Executions)-1]).Operators {
			fmt.Fprintf(&got, "%d %s; rows %d from %d", op.ID, describe(op), op.Total(plan.OutputRows).Value, op.InputRows().Value)
			for _, parent := range op.Parents() {
				fmt.Fprint(&got, "; parent ", parent.ID)
			}
			for _, stage := range op.Stages() {
				fmt.Fprint(&got, "; stage ", stage.ID)
			}
			got.WriteString("\n")
		}
	})
	apptest.Golden(t, "testdata/join.golden", got.String())
}

// resolved reports whether the model found the main fact about an operator.
func resolved(op plan.Operator) bool {
	switch op.Kind() {
	case plan.Scan:
		s := op.Scan()
		return s.Table != "" || s.Paths != nil
	case plan.Join:
		j := op.Join()
		return j.Type != "" && (j.LeftKeys != nil || j.Strategy == "BroadcastNestedLoopJoin" || j.Strategy == "CartesianProduct")
	case plan.Shuffle, plan.Broadcast:
		return op.Exchange().Partitioning != ""
	case plan.Write:
		w := op.Write()
		return w.Table != "" || w.Path != ""
	}
	return false
}

// TestEveryOperatorOfRealLogsIsKnown also reads the directories listed in $SPARKLOG_PLAN_LOGS. With -v it prints what was resolved.
func TestEveryOperatorOfRealLogsIsKnown(t *testing.T) {
	kinds := map[plan.Kind]string{
		plan.Scan: "scan", plan.Join: "join", plan.Shuffle: "exchange", plan.Broadcast: "exchange", plan.Write: "write",
	}
	counts := map[string]int{}
	count := func(app *status.App) {
		for _, query := range app.Executions {
			counts["queries"]++
			for op := range plan.New(app, query).Operators {
				counts["operators"]++
				switch kind := kinds[op.Kind()]; {
				case op.Kind() == plan.Unknown:
					t.Errorf("%s: %s is unknown", app.ID, op.Name())
				case resolved(op):
					counts[kind+" resolved"]++
				case op.Kind() == plan.Scan:
					counts["scan with no table or path: "+op.Scan().Format]++
				case kind != "":
					counts[kind+" not resolved: "+op.Name()]++
				}
			}
		}
	}
	for _, dir := range append(filepath.SplitList(os.Getenv("SPARKLOG_PLAN_LOGS")), apptest.Sample(""), apptest.Sample("../faults/logs")) {
		for _, path := range testkit.Must(filepath.Glob(dir + "/*")) {
			apptest.Open(t, path).Store.Read(count)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		t.Log(counts[key], key)
	}
}

func TestAnyDescriptionCanBeParsed(t *testing.T) {
	names := []string{"Scan", "Scan JDBCRelation", "Scan In-memory", "BatchScan", "SortMergeJoin", "Exchange", "AppendData", "Gpu", ""}
	parts := []string{"[", "]", "(", ")", ",", " ", "a#1", "`", "hashpartitioning", " Location: ", "(table=", "/", "9", "\xff"}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Map(rapid.SliceOf(rapid.SampledFrom(parts)), func(parts []string) string { return strings.Join(parts, "") })
		name := rapid.SampledFrom(names).Draw(t, "name")
		describeNode(events.PlanNode{Name: name + text.Draw(t, "rest"), SimpleString: name + text.Draw(t, "description")})
	})
}
