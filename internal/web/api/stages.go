package api

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/status"
)

// stageView is how much of a stage an answer includes.
type stageView struct {
	details, summaries bool
	tasks              filter
	quantiles          []float64
}

func (c *call) stageViewParams(details bool) stageView {
	view := stageView{details: c.boolParam("details", details), summaries: c.boolParam("withSummaries", false)}
	view.tasks = c.taskFilterParam("taskStatus")
	if view.summaries {
		view.quantiles = c.quantilesParam("0.0,0.25,0.5,0.75,1.0")
	}
	return view
}

func (c *call) stages() {
	statuses, view := c.filterParam("status", "ACTIVE", "COMPLETE", "FAILED", "PENDING", "SKIPPED"), c.stageViewParams(false)
	eachRow(c, slices.Backward, c.app.Stages, func(stage *status.Stage) {
		if s := stage.Latest(); statuses.allows(string(s.Status)) && (!view.details || hasTasks(s, view.tasks)) {
			c.stage(s, view)
		}
	})
}

func hasTasks(s *status.Stage, wanted filter) bool {
	if len(wanted) == 0 {
		return true
	}
	counts := map[string]int{
		"RUNNING": s.ActiveTasks, "SUCCESS": s.CompletedTasks, "FAILED": s.FailedTasks, "KILLED": s.KilledTasks,
		"UNKNOWN": s.NumTasks - s.ActiveTasks - s.CompletedTasks - s.FailedTasks - s.KilledTasks,
	}
	return slices.ContainsFunc(wanted, func(name string) bool { return counts[name] > 0 })
}

func (c *call) stageAttempts() {
	attempts, view := c.app.StageAttempts(c.intArg(0)), c.stageViewParams(true)
	if len(attempts) == 0 {
		c.reject(notFound("unknown stage: %s", c.args[0]))
	}
	eachRow(c, slices.All, attempts, func(s *status.Stage) { c.stage(s.Latest(), view) })
}

// stageArg returns the attempt that the path names, or nil.
func (c *call) stageArg() *status.Stage {
	if stage := c.app.Stage(c.intArg(0), c.intArg(1)); stage != nil {
		return stage.Latest()
	}
	return nil
}

func (c *call) oneStage() {
	if stage, view := c.stageArg(), c.stageViewParams(true); stage != nil {
		c.stage(stage, view)
		return
	}
	var found []string
	for _, attempt := range c.app.StageAttempts(c.intArg(0)) {
		found = append(found, strconv.Itoa(attempt.Attempt))
	}
	if found == nil {
		c.reject(notFound("unknown stage: %s", c.args[0]))
	}
	c.reject(notFound("unknown attempt for stage %s. Found attempts: [%s]", c.args[0], strings.Join(found, ",")))
}

func (c *call) stage(s *status.Stage, view stageView) {
	c.object(func() {
		c.text("status", string(s.Status))
		c.int("stageId", s.ID)
		c.int("attemptId", s.Attempt)
		c.int("numTasks", s.NumTasks)
		c.int("numActiveTasks", s.ActiveTasks)
		c.int("numCompleteTasks", s.CompletedTasks)
		c.int("numFailedTasks", s.FailedTasks)
		c.int("numKilledTasks", s.KilledTasks)
		c.int("numCompletedIndices", s.CompletedIndices)
		c.optionalDate("submissionTime", s.SubmissionTime)
		c.optionalDate("firstTaskLaunchedTime", s.FirstLaunchTime)
		c.optionalDate("completionTime", s.CompletionTime)
		c.optionalText("failureReason", c.app.OptText(s.Failure))
		c.metrics(stageTotals, func(m status.Metric) { c.longValue(s.Totals.Get(m)) })
		c.text("name", s.Name)
		c.optionalText("description", s.Description)
		c.text("details", s.Details)
		c.text("schedulingPool", s.Pool)
		each(c.key("rddIds"), s.RDDs, func(rdd status.StageRDD) { c.intValue(rdd.ID) })
		each(c.key("accumulatorUpdates"), s.Accumulators, c.accumulator)
		if view.details {
			c.stageDetails(s, view.tasks)
		}
		c.counts("killedTasksSummary", s.KillReasons)
		c.int("resourceProfileId", s.ResourceProfileID)
		c.peak("peakExecutorMetrics", s.Peak)
		if view.summaries {
			if tasks := c.app.SucceededTasks(s); len(tasks) > 0 {
				c.key("taskMetricsDistributions")
				c.taskDistributions(s, tasks, view.quantiles)
			}
			if len(s.Executors) > 0 {
				c.key("executorMetricsDistributions")
				c.executorDistributions(s.Executors, view.quantiles)
			}
		}
		c.bool("isShufflePushEnabled", s.ShufflePushEnabled)
		c.int("shuffleMergersCount", s.ShufflePushMergers)
	})
}

func (c *call) stageDetails(s *status.Stage, wanted filter) {
	c.key("tasks").object(func() {
		rows(c, slices.All, c.tasksByID(s, wanted), func(ref status.TaskRef) {
			c.key(strconv.FormatInt(c.app.TaskID(ref), 10))
			c.task(ref)
		})
	})
	c.key("executorSummary").object(func() {
		rows(c, slices.All, s.Executors, func(e *status.StageExecutor) {
			c.escapedKey(e.ID).object(func() {
				for _, figure := range executorFigures {
					c.long(figure.key, figure.of(e))
				}
				c.bool("isBlacklistedForStage", e.Excluded)
				c.peak("peakMemoryMetrics", e.Peak)
				c.bool("isExcludedForStage", e.Excluded)
			})
		})
	})
	if counts := s.Speculation; counts != nil {
		c.key("speculationSummary").object(func() {
			c.int("numTasks", s.Speculated)
			c.int("numActiveTasks", counts.ActiveTasks)
			c.int("numCompletedTasks", counts.CompletedTasks)
			c.int("numFailedTasks", counts.FailedTasks)
			c.int("numKilledTasks", counts.KilledTasks)
		})
	}
}

func (c *call) accumulator(a status.Accumulator) {
	c.object(func() {
		c.long("id", a.ID)
		c.optionalText("name", a.Name)
		c.optionalText("update", a.Update)
		c.text("value", a.Value)
	})
}
