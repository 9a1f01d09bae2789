package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/internal/testkit"
)

var program string // sparklog, built once

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	program = filepath.Join(dir, "sparklog")
	if out, err := exec.Command("go", "build", "-o", program, module+"/cmd/sparklog").CombinedOutput(); err != nil {
		panic(string(out))
	}
	m.Run()
}

// samples returns a bench without Spark, whose tiny and jobs logs are two of the samples.
func samples(t *testing.T) *bench {
	for _, variable := range []string{"SPARK_HOME", "SPARKLOG_TEST_S3", "SPARKLOG_TEST_AZURE", "SPARKLOG_TEST_GCS", "SPARKLOG_TEST_HDFS"} {
		t.Setenv(variable, "")
	}
	b := &bench{ctx: t.Context(), work: t.TempDir(), divide: 1000, sparklog: program, scratch: t.TempDir()}
	logs := filepath.Join(b.work, "logs-divided-by-1000")
	const tiny, queries = "local-1798896085886", "eventlog_v2_local-1798896146689"
	text, err := os.ReadFile("../testdata/logs/" + tiny)
	testkit.Check(t, err)
	testkit.Check(t, os.MkdirAll(filepath.Join(logs, "tiny"), 0o777))
	testkit.Check(t, os.WriteFile(filepath.Join(logs, "tiny", tiny), text, 0o666))
	testkit.Check(t, os.CopyFS(filepath.Join(logs, "jobs", queries), os.DirFS("../testdata/logs/"+queries)))
	return b
}

func TestTheSuitesPrintTheirTables(t *testing.T) {
	b := samples(t)
	var out strings.Builder
	testkit.Check(t, run(t.Context(), []string{
		"-work", b.work, "-sparklog", program, "-divide", "1000",
		"targets/open/jobs", "targets/list", "fresh/2.4", "scale/[cn]*/jobs", "load/jobs",
		"wide/*/jobs", "wide/routes/tiny", "wide/go-jobs",
	}, &out))
	for _, want := range []string{
		`| jobs: open after a restart |  | TIME |  |`,
		`| List 5 applications |  | TIME |  |`,
		"| jobs: `subscribe --nats NATS --to OUT` | TIME",
		`| jobs-10x | TIME | NUMBER | 0 | TIME`,
		"| `export DIR OUT` | TIME",
		"| `{A}/sql/{query}` | TIME |  |",
		"| `/history/{app}/SQL/execution/plan/` | TIME |",
		"| `ReadSnapshot` | TIME |",
		`| gzip: open | TIME`,
		"| `Join` | TIME | TIME |",
		"- HDFS was skipped",
		"- `fresh/2.4`: skipped",
		"- A 10x log is",
	} {
		pattern := strings.NewReplacer("TIME", `[\d.]+ [nµm]?s`, "NUMBER", `[\d,]+`).Replace(regexp.QuoteMeta(want))
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("no row is like %s", want)
		}
	}
	if t.Failed() {
		t.Log(out.String())
	}
}

func TestAFailedRowLeavesTheOthers(t *testing.T) {
	b := samples(t)
	if err := b.wideCommands("tiny", []command{{text: "verify OUT"}, {text: "verify LOG"}}); err == nil {
		t.Error("verifying an empty folder gave no error")
	}
	var out strings.Builder
	b.print(&out)
	if !regexp.MustCompile(`OUT. \| \*\*failed\*\* \|\n\| .verify LOG. \| [\d.]+ m?s`).MatchString(out.String()) {
		t.Error(out.String())
	}
}

func TestARepeatedLogIsWholeAndTenTimesTheWork(t *testing.T) {
	b := samples(t)
	var found []work
	for _, name := range []string{"jobs", "jobs-10x"} {
		l, err := b.log(name)
		testkit.Check(t, err)
		testkit.Check(t, second(b.measure("verify", l.Path)))
		s, app := b.serveOpen(name)
		w := s.work(app)
		w.jobs, w.stages = len(list[any](s, apiOf(app)+"/jobs")), len(list[any](s, apiOf(app)+"/stages"))
		w.queries = len(list[any](s, apiOf(app)+"/sql?length=1000"))
		found = append(found, w)
		testkit.Check(t, s.stop())
	}
	if found[0].queries == 0 || found[0].times(10) != found[1] {
		t.Errorf("found %+v", found)
	}
}

func TestRenumberChangesOnlyIDsAndTimes(t *testing.T) {
	const text = `{"Job ID":1,"Stage IDs":[1,2],"Index":1,"Scope":"{\"id\":\"1\",\"name\":\"1\"}","Parent IDs":[1],"Storage Level":{},` +
		`"Parent IDs":[1],"Details":"","accumUpdates":[[1,1],[2,2]],"spark.sql.execution.id":"1","rootExecutionId":-1,"Parent IDs":[],` +
		`"time":1,"Finish Time":0}`
	const want = `{"Job ID":101,"Stage IDs":[201,202],"Index":1,"Scope":"{\"id\":\"501\",\"name\":\"1\"}","Parent IDs":[401],` +
		`"Storage Level":{},` +
		`"Parent IDs":[201],"Details":"","accumUpdates":[[601,1],[602,2]],"spark.sql.execution.id":"701","rootExecutionId":-1,` +
		`"Parent IDs":[],"time":801,"Finish Time":0}`
	if got := renumber(nil, []byte(text), func(c counter, n int64) int64 { return n + 100*int64(c+1) }); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEverySubcommandIsTimed(t *testing.T) {
	help, err := output(samples(t).command(program, "help"))
	testkit.Check(t, err)
	listed := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(help, -1)
	if len(listed) < 10 {
		t.Fatal(help)
	}
	timed := slices.Concat(fileCommands, natsCommands, loglessCommands, []command{{text: "serve"}})
	for _, match := range listed {
		if !slices.ContainsFunc(timed, func(c command) bool { return strings.Fields(c.text)[0] == match[1] }) {
			t.Errorf("%s is not timed", match[1])
		}
	}
}

func TestARowGivesBothFiguresAndTheirRatio(t *testing.T) {
	r := parseResults("BenchmarkA/b-2 \t 5\t 10 ns/op\t 9000 events/s\nBenchmarkA/b-2 5 10 ns/op 3000 events/s\n" +
		"BenchmarkA/b-2 5 10 ns/op 1 events/s\nPASS\n")
	var b bench
	b.faster("T", "post", 1000, r.median("A/b", "events/s"))
	b.sooner("T", "open", 8.5, 0.25)
	b.line("T", "hold", mebibytes, 0, 129<<20)
	var out strings.Builder
	b.print(&out)
	const want = `## T

| Work | Spark | sparklog | Ratio |
|---|---|---|---|
| post | 1,000/s | 3,000/s | 3x |
| open | 8.5 s | 250 ms | 34x |
| hold |  | 129 MiB |  |

`
	if out.String() != want || r.err != nil {
		t.Errorf("got %s; error %v", &out, r.err)
	}
	r.median("A/b", "tasks/s")
	if r.err == nil {
		t.Error("a figure that is absent gave no error")
	}
}
