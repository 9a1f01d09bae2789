package pages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

func (v *appView) stageState(stage *status.Stage) state {
	switch stage.Status {
	case status.StageComplete:
		return succeeded
	case status.StageFailed:
		return failed
	case status.StageSkipped:
		return skipped
	case status.StagePending:
		return pending
	}
	return v.underWay()
}

func stageTitle(stage *status.Stage) string { return stage.Description.Or(stage.Name) }

// skew compares the durations of a stage's successful tasks. It is zero if there are not two.
type skew struct{ median, longest int64 }

// A stage is marked as skewed if its longest task takes this many times the median, and this much longer.
const (
	markedSkew   = 3
	markedExcess = 1000 // milliseconds
)

func (v *appView) skewOf(stage *status.Stage) skew {
	if stage.CompletedTasks < 2 {
		return skew{}
	}
	s, known := v.skews[stage]
	if !known {
		durations := v.app.TaskMetrics(nil, v.app.SucceededTasks(stage), status.Duration)
		if n := len(durations); n > 1 { // the median is Spark's, but of two tasks the shorter stands for it
			median := slices.Min(durations)
			if n > 2 {
				median = status.Quantiles(durations, 0.5)[0]
			}
			s = skew{max(1, median), max(1, slices.Max(durations))}
		}
		v.skews[stage] = s
	}
	return s
}

func (s skew) marked() bool {
	return s.longest >= markedSkew*s.median && s.longest-s.median >= markedExcess
}

// rank puts skew that costs time above any among tasks that take a few milliseconds.
func (s skew) rank() int64 {
	ratio := min(share(s.longest, s.median), 1<<40)
	if s.marked() {
		return 1<<40 + ratio
	}
	return ratio
}

func (s skew) cell() cell {
	if s.median == 0 {
		return cell{}
	}
	c := cell{Text: fmt.Sprintf("%.1f×", float64(s.longest)/float64(s.median)), Class: "quiet",
		Hint: "longest " + duration(s.longest) + ", median " + duration(s.median)}
	if s.marked() {
		c.Class = "marked"
	}
	return c
}

func skewColumn[R any](of func(R) skew) column[R] {
	return amountColumn("Skew", count, func(row R) int64 { return of(row).rank() }).
		showing(func(row R) cell { return of(row).cell() }).
		explained("The longest task over the median task. Marked, and sorted first, from 3× and a second longer.")
}

const spillHint = "Bytes written to disk because memory ran short"

func (v *appView) stageTable(options tableOptions, stages []*status.Stage, stateOf func(*status.Stage) state) *table {
	type row = *status.Stage
	href := func(s row) string { return v.stageURL(s.ID, s.Attempt) }
	total := func(title string, metric status.Metric) column[row] {
		return amountColumn(title, size, func(s row) int64 { return s.Totals.Get(metric) })
	}
	return newTable(v.view, options, stages,
		idColumn("Stage", func(s row) int64 { return int64(s.ID)<<20 + int64(s.Attempt) }, href).
			showing(func(s row) cell { return v.stageCell(s.ID, s.Attempt) }),
		stateColumn("Status", stateOf),
		titleColumn("Description", stageTitle, func(s row) cell {
			return titleCell(stageTitle(s), strings.Join(operations(s), " › "), href(s))
		}),
		textColumn("Pool", ownPool),
		timeColumn(v.view, "Submitted", func(s row) int64 { return s.SubmissionTime }),
		barColumn("Duration", duration, func(s row) int64 { return v.elapsed(s.SubmissionTime, s.CompletionTime) }),
		amountColumn("Tasks", count, func(s row) int64 { return int64(s.NumTasks) }).showing(v.stageTasksCell),
		skewColumn(v.skewOf),
		total("Input", status.InputBytes),
		total("Output", status.OutputBytes),
		total("Shuffle read", status.ShuffleReadBytes),
		total("Shuffle write", status.ShuffleWriteBytes),
		total("Spill", status.DiskBytesSpilled).explained(spillHint),
		errorColumn("Failure", func(s row) string { return v.app.Text(s.Failure.Value) }, href))
}

func (v *appView) stageTasksCell(stage *status.Stage) cell {
	if stage.SubmissionTime == 0 && len(stage.Tasks) == 0 {
		return cell{Text: count(int64(stage.NumTasks)), Class: "quiet"}
	}
	return v.tasksCell(&stage.TaskCounts, stage.NumTasks)
}

// ownPool is empty for the pool that most stages are in.
func ownPool(stage *status.Stage) string {
	if stage.Pool == "default" {
		return ""
	}
	return stage.Pool
}

func (v *appView) stageTrack(stages []*status.Stage) chart.Track {
	return newTrack(v, "Stages", stages, v.stageState,
		func(s *status.Stage) (start, end int64) { return s.SubmissionTime, s.CompletionTime },
		func(s *status.Stage) bar {
			return bar{"Stage", facts.StageNumber(s.ID, s.Attempt), s.Name, v.stageURL(s.ID, s.Attempt)}
		})
}

func stagesPage(v *appView) {
	stages := v.app.Stages
	if len(stages) == 0 {
		v.section("", remark("This application has no stages."))
		return
	}
	if pool := v.query.Get("poolname"); pool != "" {
		v.heading("Pool " + clip(pool, maxLine))
		stages = slices.DeleteFunc(slices.Clone(stages), func(s *status.Stage) bool { return s.Pool != pool })
	}
	options := tableOptions{sort: "-stage"}
	stages, controls := filtered(v.view, options, "Search by id, description, pool or failure", stages, v.stageState,
		func(words search, s *status.Stage) bool {
			return words.in(decimal(s.ID), s.Description.Value, s.Name, ownPool(s), v.app.Text(s.Failure.Value))
		})
	v.section("", controls, v.stageTable(options, stages, v.stageState))
}
