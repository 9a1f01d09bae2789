package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sparklog/sparklog/status"
)

func (c *call) rdds() {
	eachRow(c, slices.All, c.app.RDDs, func(rdd *status.RDD) {
		if len(rdd.Partitions) > 0 {
			c.rdd(rdd)
		}
	})
}

func (c *call) oneRDD() {
	if rdd := c.app.RDD(c.intArg(0)); rdd != nil {
		c.rdd(rdd)
	} else {
		c.reject(notFound("no rdd found w/ id %s", c.args[0]))
	}
}

func (c *call) rdd(r *status.RDD) {
	c.object(func() {
		c.int("id", r.ID)
		c.text("name", r.Name)
		c.int("numPartitions", r.NumPartitions)
		c.int("numCachedPartitions", len(r.Partitions))
		c.text("storageLevel", status.DescribeLevel(r.Level))
		c.long("memoryUsed", r.MemoryUsed)
		c.long("diskUsed", r.DiskUsed)
		if len(r.Holders) > 0 {
			each(c.key("dataDistribution"), r.Holders, c.holder)
		}
		c.key("partitions")
		eachRow(c, slices.All, slices.Sorted(maps.Keys(r.Partitions)), func(name string) {
			p, ok := r.Partitions[name]
			if !ok { // dropped since the answer began
				return
			}
			c.object(func() {
				c.text("blockName", name)
				c.text("storageLevel", status.DescribeLevel(r.LevelOf(p)))
				c.long("memoryUsed", p.MemoryUsed)
				c.long("diskUsed", p.DiskUsed)
				each(c.key("executors"), p.Executors, c.textValue)
			})
		})
	})
}

func (c *call) holder(h *status.Holder) {
	c.object(func() {
		e := c.app.Executor(h.ExecutorID)
		c.text("address", cmp.Or(e.HostPort(), e.ID))
		c.long("memoryUsed", h.MemoryUsed)
		c.long("memoryRemaining", e.MaxMemory-e.UsageAtCaching.MemoryUsed)
		c.long("diskUsed", h.DiskUsed)
		if e.MaxOnHeap.Valid {
			c.long("onHeapMemoryUsed", h.OnHeapUsed)
			c.long("offHeapMemoryUsed", h.OffHeapUsed)
			c.long("onHeapMemoryRemaining", e.MaxOnHeap.Value-e.UsageAtCaching.OnHeapUsed)
			c.long("offHeapMemoryRemaining", e.MaxOffHeap.Value-e.UsageAtCaching.OffHeapUsed)
		}
	})
}
