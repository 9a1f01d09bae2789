package api

import (
	"slices"

	"github.com/sparklog/sparklog/status"
)

func (c *call) taskSummary() {
	stage, quantiles := c.stageArg(), c.quantilesParam("0.05,0.25,0.5,0.75,0.95")
	var tasks []status.TaskRef
	if stage != nil {
		tasks = c.app.SucceededTasks(stage)
	}
	if len(tasks) == 0 {
		c.reject(notFound("No tasks reported metrics for %s / %s yet.", c.args[0], c.args[1]))
	}
	c.taskDistributions(stage, tasks, quantiles)
}

func (c *call) quantiles(values []int64, quantiles []float64) {
	each(c.writer, status.Quantiles(values, quantiles...), func(value int64) { c.doubleValue(float64(value)) })
}

func (c *call) taskDistributions(stage *status.Stage, succeeded []status.TaskRef, quantiles []float64) {
	c.object(func() {
		each(c.key("quantiles"), quantiles, c.doubleValue)
		var values []int64
		finished := slices.DeleteFunc(slices.Clone(stage.Tasks), func(ref status.TaskRef) bool { return !c.app.TaskStatus(ref).Finished() })
		c.metrics(taskQuantiles, func(metric status.Metric) {
			tasks := succeeded
			if metric >= status.Duration {
				// For the figures that it derives from times, Spark ranks every finished task,
				// and then reads only as many of the lowest as succeeded.
				tasks = finished
			}
			if values = c.app.TaskMetrics(values, tasks, metric); len(values) > len(succeeded) {
				slices.Sort(values)
			}
			c.quantiles(values[:len(succeeded)], quantiles)
		})
	})
}

func (c *call) executorDistributions(executors []*status.StageExecutor, quantiles []float64) {
	distribution := func(key string, among []*status.StageExecutor, of func(*status.StageExecutor) int64) {
		values := make([]int64, len(among))
		for i, executor := range among {
			values[i] = of(executor)
		}
		c.key(key)
		c.quantiles(values, quantiles)
	}
	c.object(func() {
		each(c.key("quantiles"), quantiles, c.doubleValue)
		for _, figure := range executorFigures {
			distribution(figure.key, executors, figure.of)
		}
		reporting := slices.DeleteFunc(slices.Clone(executors), func(e *status.StageExecutor) bool { return !e.Peak.Reported })
		c.key("peakMemoryMetrics").object(func() {
			for i, key := range peakKeys {
				distribution(key, reporting, func(e *status.StageExecutor) int64 {
					peak := e.Peak.Metrics()
					return peak.Values()[i]
				})
			}
		})
	})
}
