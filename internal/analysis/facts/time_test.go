package facts_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	it "github.com/sparklog/sparklog/internal/testkit/apptest"
	"github.com/sparklog/sparklog/status"
)

func TestBreakdownFollowsWhatTheRunWaitedFor(t *testing.T) {
	app := it.NewScript(1, 4).
		Job("", nil, it.Task{From: 1000, To: 5000}).
		Job("", nil, it.Task{From: 2000, To: 3000}). // hidden behind the first
		Job("", nil, it.Task{From: 4000, To: 9000}).
		Job("", nil, it.Task{From: 12000, To: 13000}).End(14000)
	want := facts.WallTime{Total: 14000, StartUp: 1000, DriverOnly: 4000, Stages: 9000, Critical: []facts.PathStep{
		{StageID: 2, Name: "stage", Time: 5000}, {StageID: 0, Name: "stage", Time: 3000}, {StageID: 3, Name: "stage", Time: 1000},
	}}
	if diff := cmp.Diff(want, it.Read(app, facts.Breakdown)); diff != "" {
		t.Error(diff)
	}
}

func TestCoreTimeline(t *testing.T) {
	app := it.NewScript(2, 2).Job("", nil, it.Task{From: 500, To: 2000}, it.Task{Index: 1, From: 1000, To: 2500}).
		Post(&events.ExecutorRemoved{Time: it.Epoch + 2500, ExecutorID: "1"}).End(4000)
	want := facts.Timeline{Start: it.Epoch, Step: 1000, Held: []float64{4, 4, 3, 2}, Busy: []float64{0.5, 2, 0.5, 0}}
	if diff := cmp.Diff(want, it.Read(app, func(app *status.App) facts.Timeline { return facts.CoreTimeline(app, 4) })); diff != "" {
		t.Error(diff)
	}
	if s := it.Read(app, facts.Summarize); s.CoreTimeHeld.Value != 13000 || s.CoreTimeBusy.Value != 3000 {
		t.Errorf("held %v, busy %v", s.CoreTimeHeld, s.CoreTimeBusy)
	}
}

func TestTimeAddsUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const end, tick = 6000, 100
		script, covered := it.NewScript(1, 20), map[int64]bool{}
		for range rapid.IntRange(0, 12).Draw(t, "jobs") {
			from := rapid.Int64Range(0, end/tick).Draw(t, "from")
			to := rapid.Int64Range(from, end/tick).Draw(t, "to")
			script.Job("", nil, it.Task{From: from * tick, To: to * tick})
			for i := from; i < to; i++ {
				covered[i] = true
			}
		}
		steps := rapid.IntRange(1, 70).Draw(t, "steps")
		script.End(end).Store.Read(func(app *status.App) {
			w, onPath := facts.Breakdown(app), int64(0)
			for _, step := range w.Critical {
				onPath += step.Time
			}
			if w.Stages != int64(len(covered))*tick || onPath != w.Stages || w.DriverOnly < 0 {
				t.Fatalf("%+v, and stages ran for %d", w, len(covered)*tick)
			}
			timeline, area := facts.CoreTimeline(app, steps), 0.0
			for i, cores := range timeline.Busy {
				area += cores * float64(min(timeline.Step, end-int64(i)*timeline.Step))
			}
			busy := facts.Summarize(app).CoreTimeBusy.Value
			level := facts.CoresBusy(app).Mean(it.Epoch, it.Epoch+end) * end
			if len(timeline.Busy) > steps || math.Abs(area-float64(busy)) > 1e-3 || math.Abs(level-float64(busy)) > 1e-3 {
				t.Fatalf("busy %d, but %f in %d steps and %f by level", busy, area, len(timeline.Busy), level)
			}
		})
	})
}
