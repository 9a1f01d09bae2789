package api

import (
	"cmp"
	"iter"
	"math"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
)

func (c *call) applications(all iter.Seq[*apps.Application]) error {
	statuses, limit := c.filterParam("status", "COMPLETED", "RUNNING"), c.intParam("limit", math.MaxInt)
	minStart, maxStart := c.dateParam("minDate", "2010-01-01"), c.dateParam("maxDate", "3000-01-01")
	minEnd, maxEnd := c.dateParam("minEndDate", "2010-01-01"), c.dateParam("maxEndDate", "3000-01-01")
	if c.err != nil {
		return c.err
	}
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
	return nil
}

func (c *call) oneApplication(app *apps.Application, id, attemptID string) error {
	switch {
	case attemptID == "" && app == nil:
		return notFound("unknown app: %s", id)
	case attemptID == "":
		c.application(app)
	case app == nil || app.Attempt(attemptID) == nil:
		return notFound("unknown app %s, attempt %s", id, attemptID)
	default:
		c.attempt(app.Attempt(attemptID))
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

// download sends the files of one attempt, or of all if none is named.
func (h handler) download(w http.ResponseWriter, r *http.Request, app *apps.Application, attemptID string) error {
	name, attempts := "eventLogs-"+app.ID, app.Attempts
	if attemptID != "" {
		name, attempts = name+"-"+attemptID, []*apps.Attempt{app.Attempt(attemptID)}
	}
	archive := &attachment{response: w, name: name + ".zip"}
	err := h.provider.WriteLogs(r.Context(), archive, attempts)
	if err != nil && archive.begun {
		h.logger.Warn("a download failed", "application", app.ID, "error", err)
		panic(http.ErrAbortHandler) // so that the client does not take half a zip for the whole
	}
	return err
}

// attachment sets its headers late, so that an error before the first byte is not saved as a zip.
type attachment struct {
	response http.ResponseWriter
	name     string
	begun    bool
}

func (a *attachment) Write(p []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.response.Header().Set("Content-Type", "application/octet-stream")
		a.response.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.response.Write(p)
}

func (c *call) environment() error {
	env := &c.app.Environment
	pairs := func(key string, properties events.Properties) {
		sorted := slices.SortedStableFunc(slices.Values(properties), func(a, b events.Entry[string]) int { return cmp.Compare(a.Key, b.Key) })
		each(c.key(key), sorted, func(p events.Entry[string]) { each(c.writer, []string{p.Key, p.Value}, c.textValue) })
	}
	c.object(func() {
		c.key("runtime").object(func() {
			for _, name := range []string{"Java Version", "Java Home", "Scala Version"} {
				if value, ok := env.JVMInformation.Lookup(name); ok {
					c.text(strings.ToLower(name[:1])+strings.ReplaceAll(name[1:], " ", ""), value)
				}
			}
		})
		pairs("sparkProperties", env.SparkProperties)
		pairs("hadoopProperties", env.HadoopProperties)
		pairs("systemProperties", env.SystemProperties)
		pairs("metricsProperties", env.MetricsProperties)
		pairs("classpathEntries", env.ClasspathEntries)
		each(c.key("resourceProfiles"), c.app.ResourceProfiles, c.resourceProfile)
	})
	return nil
}

func (c *call) resourceProfile(profile events.ResourceProfileAdded) {
	c.object(func() {
		c.int("id", profile.ID)
		c.key("executorResources").object(func() {
			for _, request := range profile.ExecutorResources {
				c.foreignKey(request.Key).object(func() {
					c.text("resourceName", request.Value.Name)
					c.long("amount", request.Value.Amount)
					c.text("discoveryScript", request.Value.DiscoveryScript)
					c.text("vendor", request.Value.Vendor)
				})
			}
		})
		c.key("taskResources").object(func() {
			for _, request := range profile.TaskResources {
				c.foreignKey(request.Key).object(func() {
					c.text("resourceName", request.Value.Name)
					c.key("amount").doubleValue(float64(request.Value.Amount))
				})
			}
		})
	})
}

// dstreams refuses, as Spark's server does: their events are never logged.
func (c *call) dstreams() error { return notFound("no streaming listener attached to %s", c.app.Name) }
