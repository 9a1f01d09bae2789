// Package contexttest starts contexts for the tests of context and rdd.
package contexttest

import (
	"log/slog"
	"slices"
	"testing"

	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Conf returns the settings of a test's application, with each "key=value" on top.
func Conf(t testing.TB, pairs ...string) *conf.SparkConf {
	return conf.Empty().SetMaster("local[2]").SetAppName(t.Name()).
		SetPairs("spark.ui.port=0", "spark.local.dir="+t.TempDir(), "spark.eventLog.dir="+t.TempDir()).SetPairs(pairs...)
}

// App is a context with all its events.
type App struct {
	*appctx.SparkContext
	t        testing.TB
	recorder *bustest.Recorder
}

// Start returns a context that is stopped when the test ends.
func Start(t testing.TB, pairs ...string) App {
	t.Helper()
	recorder := new(bustest.Recorder)
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	sc, err := appctx.New(Conf(t, pairs...), appctx.WithListener(recorder), appctx.WithLogger(logger))
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, sc.Stop()) })
	return App{sc, t, recorder}
}

// Posted returns the events of type T that have been posted.
func Posted[T events.Event](a App) []T {
	bustest.Drain(a.t, a.Bus())
	return bustest.Of[T](a.recorder)
}

// Ended returns the tasks that have ended for a reason.
func (a App) Ended(reason string) []*events.TaskEnd {
	return slices.DeleteFunc(Posted[*events.TaskEnd](a), func(e *events.TaskEnd) bool { return e.Reason.Reason != reason })
}
