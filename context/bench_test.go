package context_test

import (
	"testing"

	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	. "github.com/sparklog/sparklog/internal/testkit"
)

// With -benchtime 1x this is a process's first start.
func BenchmarkStart(b *testing.B) {
	c := Conf(b, "spark.eventLog.enabled=true")
	for b.Loop() {
		sc := Must(appctx.New(c))
		b.StopTimer()
		if err := sc.Stop(); err != nil {
			b.Fatal(err)
		}
		b.StartTimer()
	}
}

// The time includes that until the log and the status store have taken every event.
func BenchmarkEmptyTasks(b *testing.B) {
	const n = 20_000
	sc := Must(appctx.New(Conf(b, "spark.eventLog.enabled=true")))
	defer sc.Stop() //nolint:errcheck // only the time matters
	for b.Loop() {
		count := Must(rdd.Parallelize(sc, make([]int, n), n).Count(b.Context()))
		if count != n || sc.Bus().WaitUntilEmpty(b.Context()) != nil {
			b.Fatal(count)
		}
	}
	b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "tasks/s")
}
