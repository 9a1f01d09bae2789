package pages_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/status"
)

func benchmarkPage(b *testing.B, h http.Handler, name, address string) {
	b.Run(name, func(b *testing.B) {
		weight := open(b, h, address).Body.Len()
		for b.Loop() {
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, address, nil))
		}
		b.ReportMetric(float64(weight)/1000, "KB")
	})
}

func BenchmarkListOf5000Applications(b *testing.B)   { benchmarkList(b, 5000) }
func BenchmarkListOf100000Applications(b *testing.B) { benchmarkList(b, 100_000) }

func benchmarkList(b *testing.B, applications int) {
	h := fleet(applications, 1).handler()
	b.Run("a new order each time", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, []string{"/?sort=name", "/?sort=-started"}[i%2], nil))
		}
	})
	for _, query := range []string{
		"sort=-started", "sort=name", "sort=name&page=1000", "sort=-outcome&page=700", "sort=user", "sort=-busy", "sort=spark&page=1000",
		"q=nothing", "q=example+job+user&sort=name&page=1000", "user=user7&longer=1h&outcome=failed&from=2026-02-01&zone=Asia/Tokyo",
	} {
		benchmarkPage(b, h, query, "/?"+query)
	}
}

// BenchmarkPages times the slowest forms of each page, for the largest application
// in the directory $SPARKLOG_BENCH_LOGS, or among the samples.
func BenchmarkPages(b *testing.B) {
	s, err := replayed(cmp.Or(os.Getenv("SPARKLOG_BENCH_LOGS"), sampleLogs))
	testkit.Check(b, err)
	largest := slices.MaxFunc(s.list, func(a, b *apps.Application) int { return a.Latest().Summary.Tasks - b.Latest().Summary.Tasks })
	paths := map[string]string{"overview": ""}
	for _, path := range []string{
		"jobs/", "jobs/?sort=-skew", "stages/", "stages/?sort=-skew", "SQL/?q=nothing", "SQL/?sort=-run-time", "executors/", "environment/",
	} {
		paths[strings.Replace(path, "/", "", 1)] = path
	}
	s.opened[largest.Latest()].Store.Read(func(app *status.App) {
		stage := slices.MaxFunc(app.Stages, func(a, b *status.Stage) int { return len(a.Tasks) - len(b.Tasks) })
		paths["stage"] = fmt.Sprint("stages/stage/?id=", stage.ID)
		paths["stage, searched and sorted"] = paths["stage"] + "&metrics=all&q=local&sort=host&page=200"
		job := slices.MaxFunc(app.Jobs, func(a, b *status.Job) int { return a.NumTasks - b.NumTasks })
		paths["job"] = fmt.Sprint("jobs/job/?id=", job.ID)
		if len(app.Executions) > 0 {
			query := slices.MaxFunc(app.Executions, func(a, b *status.Execution) int { return len(a.Plan.Nodes) - len(b.Plan.Nodes) })
			paths["query"] = fmt.Sprint("SQL/execution/?id=", query.ID)
		}
	})
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		benchmarkPage(b, s.handler(), name, "/history/"+largest.ID+"/"+paths[name])
	}
}
