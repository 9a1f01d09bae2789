package api

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// fallbackID is the stand-in for blocks that were moved to shared storage.
const fallbackID = "fallback"

func (c *call) allExecutors()    { c.executors(slices.All, true) }
func (c *call) activeExecutors() { c.executors(slices.Backward, false) }

func (c *call) executors(order func([]*status.Executor) iter.Seq2[int, *status.Executor], removedToo bool) {
	eachRow(c, order, c.app.Executors, func(e *status.Executor) {
		if e.ID != fallbackID && (removedToo || !e.Removed) {
			c.executor(e)
		}
	})
}

// executorTimes gives the driver's uptime and its JVM's collection time in place of its tasks', as Spark does.
func (c *call) executorTimes(e *status.Executor) (total, gc int64) {
	total, gc = e.TaskTime, e.GCTime
	if e.ID == events.DriverID && c.app.StartTime > 0 {
		total = cmp.Or(c.app.EndTime, time.Now().UnixMilli()) - c.app.StartTime
	}
	if e.ID == events.DriverID && e.Peak.Reported {
		gc = e.Peak.Metrics().TotalGCTime
	}
	return total, gc
}

func (c *call) executor(e *status.Executor) {
	c.object(func() {
		total, gc := c.executorTimes(e)
		c.text("id", e.ID)
		if address := e.HostPort(); address != "" {
			c.text("hostPort", address)
		}
		c.bool("isActive", !e.Removed)
		c.int("rddBlocks", e.RDDBlocks)
		c.long("memoryUsed", e.MemoryUsed)
		c.long("diskUsed", e.DiskUsed)
		c.int("totalCores", e.TotalCores)
		c.int("maxTasks", e.MaxTasks)
		c.int("activeTasks", e.ActiveTasks)
		c.int("failedTasks", e.FailedTasks)
		c.int("completedTasks", e.CompletedTasks)
		c.int("totalTasks", e.TotalTasks)
		c.long("totalDuration", total)
		c.long("totalGCTime", gc)
		c.long("totalInputBytes", e.InputBytes)
		c.long("totalShuffleRead", e.ShuffleRead)
		c.long("totalShuffleWrite", e.ShuffleWrite)
		c.bool("isBlacklisted", e.Excluded)
		c.long("maxMemory", e.MaxMemory)
		c.date("addTime", cmp.Or(e.AddTime, -1))
		if e.Removed {
			c.date("removeTime", e.RemoveTime)
			c.text("removeReason", e.RemoveReason)
		}
		c.properties("executorLogs", c.opened.ExecutorLogs(e))
		if e.MaxOnHeap.Valid {
			c.key("memoryMetrics").object(func() {
				c.long("usedOnHeapStorageMemory", e.OnHeapUsed)
				c.long("usedOffHeapStorageMemory", e.OffHeapUsed)
				c.long("totalOnHeapStorageMemory", e.MaxOnHeap.Value)
				c.long("totalOffHeapStorageMemory", e.MaxOffHeap.Value)
			})
		}
		each(c.key("blacklistedInStages"), e.ExcludedInStages, c.intValue)
		c.peak("peakMemoryMetrics", e.Peak)
		c.properties("attributes", e.Attributes)
		c.key("resources").object(func() {
			for _, resource := range e.Resources {
				c.escapedKey(resource.Key).object(func() {
					c.text("name", resource.Value.Name)
					each(c.key("addresses"), resource.Value.Addresses, c.textValue)
				})
			}
		})
		c.int("resourceProfileId", e.ResourceProfileID)
		c.bool("isExcluded", e.Excluded)
		each(c.key("excludedInStages"), e.ExcludedInStages, c.intValue)
	})
}

func (c *call) processes() {
	each(c.writer, c.app.Processes, func(p *status.Process) {
		c.object(func() {
			c.text("id", p.ID)
			c.text("hostPort", p.HostPort)
			c.bool("isActive", true)
			c.int("totalCores", p.Cores)
			c.date("addTime", p.AddTime)
			c.properties("processLogs", p.LogURLs)
		})
	})
}

func (c *call) executorThreads() { c.threadDump(c.args[0]) }
func (c *call) taskThreads()     { c.threadDump(c.query.Get("executorId")) }

func (c *call) threadDump(executorID string) {
	if executorID != events.DriverID && strings.Trim(executorID, "0123456789") != "" {
		c.reject(badRequest("Invalid executorId: neither 'driver' nor number."))
		return
	}
	c.reject(statusError{http.StatusServiceUnavailable, "Thread dumps not available through the history server."})
}
