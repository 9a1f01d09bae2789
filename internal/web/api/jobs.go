package api

import (
	"slices"

	"github.com/sparklog/sparklog/status"
)

func (c *call) jobs() {
	statuses := c.filterParam("status", "RUNNING", "SUCCEEDED", "FAILED", "UNKNOWN")
	eachRow(c, slices.Backward, c.app.Jobs, func(job *status.Job) {
		if statuses.allows(string(job.Status)) {
			c.job(job)
		}
	})
}

func (c *call) oneJob() {
	if job := c.app.Job(c.intArg(0)); job != nil {
		c.job(job)
	} else {
		c.reject(notFound("unknown job: %s", c.args[0]))
	}
}

func (c *call) job(j *status.Job) {
	c.object(func() {
		c.int("jobId", j.ID)
		c.text("name", j.Name)
		c.optionalText("description", j.Description)
		c.optionalDate("submissionTime", j.SubmissionTime)
		c.optionalDate("completionTime", j.CompletionTime)
		each(c.key("stageIds"), j.StageIDs, c.intValue)
		c.optionalText("jobGroup", j.Group)
		each(c.key("jobTags"), j.Tags, c.textValue)
		c.text("status", string(j.Status))
		c.int("numTasks", j.NumTasks)
		c.int("numActiveTasks", j.ActiveTasks)
		c.int("numCompletedTasks", j.CompletedTasks)
		c.int("numSkippedTasks", j.SkippedTasks)
		c.int("numFailedTasks", j.FailedTasks)
		c.int("numKilledTasks", j.KilledTasks)
		c.int("numCompletedIndices", j.CompletedIndices)
		c.int("numActiveStages", j.ActiveStages)
		c.int("numCompletedStages", len(j.CompletedStages))
		c.int("numSkippedStages", len(j.SkippedStages))
		c.int("numFailedStages", j.FailedStages)
		c.counts("killedTasksSummary", j.KillReasons)
	})
}
