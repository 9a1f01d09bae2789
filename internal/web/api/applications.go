package api

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/sparklog/sparklog/internal/apps"
)

func (c *call) applications(all iter.Seq[*apps.Application]) {
	statuses, limit := c.filterParam("status", "COMPLETED", "RUNNING"), c.intParam("limit", math.MaxInt)
	minStart, maxStart := c.dateParam("minDate", "2010-01-01"), c.dateParam("maxDate", "3000-01-01")
	minEnd, maxEnd := c.dateParam("minEndDate", "2010-01-01"), c.dateParam("maxEndDate", "3000-01-01")
	completed, running := statuses.allows("COMPLETED"), statuses.allows("RUNNING") && maxEnd > time.Now().UnixMilli()
	wanted := func(app *apps.Application) bool {
		done := app.Latest().Completed
		return slices.ContainsFunc(app.Attempts, func(a *apps.Attempt) bool {
			endFits := done && completed && minEnd <= a.EndTime && a.EndTime <= maxEnd
			return minStart <= a.StartTime && a.StartTime <= maxStart && (endFits || !done && running)
		})
	}
	c.streaming = true
	c.list(func() {
		for app := range all {
			if limit < 1 || c.gone {
				return
			}
			if wanted(app) {
				c.application(app)
				limit--
			}
		}
	})
}

func (c *call) oneApplication(app *apps.Application, attempt *apps.Attempt, id, attemptID string) error {
	switch {
	case attemptID == "" && app == nil:
		return notFound("unknown app: %s", id)
	case attemptID == "":
		c.application(app)
	case attempt == nil:
		return notFound("unknown app %s, attempt %s", id, attemptID)
	default:
		c.attempt(attempt)
	}
	return nil
}

func (c *call) application(app *apps.Application) {
	c.object(func() {
		c.text("id", app.ID)
		c.text("name", app.Latest().Name)
		each(c.key("attempts"), app.Attempts, c.attempt)
	})
}

func (c *call) attempt(a *apps.Attempt) {
	c.object(func() {
		end, duration := int64(-1), int64(0)
		if a.EndTime > 0 {
			end, duration = a.EndTime, a.EndTime-a.StartTime
		}
		if a.AttemptID != "" {
			c.text("attemptId", a.AttemptID)
		}
		c.date("startTime", a.StartTime)
		c.date("endTime", end)
		c.date("lastUpdated", a.LastUpdated)
		c.long("duration", duration)
		c.text("sparkUser", a.User)
		c.bool("completed", a.Completed)
		c.text("appSparkVersion", a.SparkVersion)
		c.long("startTimeEpoch", a.StartTime)
		c.long("endTimeEpoch", end)
		c.long("lastUpdatedEpoch", a.LastUpdated)
	})
}
