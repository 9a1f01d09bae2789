package export_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/output/export"
	"github.com/sparklog/sparklog/internal/testkit"
	it "github.com/sparklog/sparklog/internal/testkit/apptest"
)

// run exports a source.
func run(t *testing.T, from, to string, settings ...string) (export.Result, error) {
	source := testkit.Must(eventlog.OpenSource(t.Context(), from, nil))
	defer source.Close()
	logs, _, err := source.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return export.Logs(t.Context(), logs, to, conf.Empty().SetPairs(settings...), unobserved)
}

var unobserved = export.Observer{
	Progress: func(_, _ int64) {}, Skipped: func(eventlog.Skipped) {}, Failed: func(eventlog.Skipped) {}, Damaged: func(string, int64) {},
}

func read[Row any](dir, table string) (rows []Row) {
	for _, file := range testkit.Must(filepath.Glob(filepath.Join(dir, table, "date=*", "*"))) {
		rows = append(rows, testkit.Must(parquet.ReadFile[Row](file))...)
	}
	return rows
}

type application struct {
	ID       string            `parquet:"app_id"`
	Outcome  string            `parquet:"outcome"`
	Tasks    int64             `parquet:"tasks"`
	Findings []string          `parquet:"findings,list"`
	Settings map[string]string `parquet:"settings"`
}

type work struct {
	ID          string `parquet:"app_id"`
	StageID     int64  `parquet:"stage_id"`
	RunTime     int64  `parquet:"run_time_ms"`
	ShuffleRead int64  `parquet:"shuffle_read_bytes"`
}

func TestTasksAddUpToTheirStagesAndApplications(t *testing.T) {
	dir := t.TempDir()
	if result, err := run(t, it.Sample(""), dir); result.Written != 12 || err != nil {
		t.Fatal(result, err)
	}
	sum := func(rows []work) map[work][2]int64 {
		sums := map[work][2]int64{}
		for _, row := range rows {
			if key := (work{ID: row.ID, StageID: row.StageID}); row != key {
				sums[key] = [2]int64{sums[key][0] + row.RunTime, sums[key][1] + row.ShuffleRead}
			}
		}
		return sums
	}
	tasks, total := read[work](dir, "tasks"), 0
	if diff := cmp.Diff(sum(read[work](dir, "stages")), sum(tasks)); diff != "" {
		t.Error(diff)
	}
	for _, app := range read[application](dir, "applications") {
		total += int(app.Tasks)
	}
	if len(tasks) != 987 || total != len(tasks) {
		t.Errorf("%d task rows, and applications count %d", len(tasks), total)
	}
}

func TestCoreTimeThatALogLacksIsNull(t *testing.T) {
	type coreTime struct {
		Held *int64 `parquet:"core_ms_held"`
		Busy *int64 `parquet:"core_ms_busy"`
	}
	for lacking, want := range map[string][2]bool{"JobEnd": {true, true}, "ExecutorAdded": {false, true}, "Task": {true, false}} {
		dir := t.TempDir()
		if _, err := run(t, it.Edit(t, it.Fault("skew"), `"SparkListener`+lacking, `"Other`), dir); err != nil {
			t.Fatal(err)
		}
		row := read[coreTime](dir, "applications")[0]
		for i, figure := range []*int64{row.Held, row.Busy} {
			if (figure != nil) != want[i] || figure != nil && *figure <= 0 {
				t.Errorf("without %s events: %s", lacking, testkit.Must(json.Marshal(row)))
			}
		}
	}
}

func TestOnlyChangedLogsAreWrittenAgain(t *testing.T) {
	logs, dir := t.TempDir(), t.TempDir()
	whole := testkit.Must(os.ReadFile(it.Edit(t, it.Fault("skew"), `"spark.ui.enabled":"false"`, `"my.password":"hunter2"`)))
	write := func(name string, text []byte) {
		if err := os.WriteFile(filepath.Join(logs, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(wantWritten int, outcome string, wantSkipped int) application {
		t.Helper()
		result, err := run(t, logs, dir)
		rows, markers := read[application](dir, "applications"), testkit.Must(os.ReadDir(filepath.Join(dir, "_exported")))
		if result.Written != wantWritten || err != nil || len(result.Skipped) != wantSkipped ||
			len(rows) != 1 || rows[0].Outcome != outcome || len(markers) != 1 {
			t.Fatalf("%+v, %v: %+v, %d markers", result, err, rows, len(markers))
		}
		return rows[0]
	}

	write("app.inprogress", whole[:strings.Index(string(whole), `{"Event":"SparkListenerStageCompleted"`)])
	expect(1, "unfinished", 0)
	expect(0, "unfinished", 0)
	write("app", whole)
	if err := os.Remove(filepath.Join(logs, "app.inprogress")); err != nil {
		t.Fatal(err)
	}
	row := expect(1, "succeeded", 0)
	if row.Settings["my.password"] != conf.Redacted || strings.Join(row.Findings, ",") != "skew" || len(read[work](dir, "tasks")) != 18 {
		t.Errorf("%+v", row)
	}
	write("copy", whole)
	expect(0, "succeeded", 1)
}

func TestALogThatFailedIsTriedAgain(t *testing.T) {
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "tasks")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := run(t, it.Fault("skew"), dir); !errors.Is(err, export.ErrWrite) || read[application](dir, "applications") != nil {
		t.Fatalf("%v, or the application is listed without its tasks", err)
	}
	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	if result, err := run(t, it.Fault("skew"), dir); result.Written != 1 || err != nil {
		t.Fatal(result, err)
	}
}
