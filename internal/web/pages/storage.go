package pages

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/status"
)

// blocksUnknown explains datasets that have no size, if that is because of what the log leaves out.
func (v *appView) blocksUnknown() remark {
	const setting = "spark.eventLog.logBlockUpdates.enabled"
	if v.opened.Live || strings.EqualFold(v.app.Environment.SparkProperties.Get(setting), "true") {
		return ""
	}
	return "The log says which datasets were marked for caching, but not what they took up. Set " + setting + "=true to record that."
}

func storagePage(v *appView) {
	type row = *status.RDD
	if len(v.app.RDDs) == 0 {
		v.section("", remark("Nothing is cached. Datasets that were unpersisted are not listed."))
		return
	}
	href := func(r row) string { return fmt.Sprintf("%sstorage/rdd/?id=%d", v.base, r.ID) }
	v.section("", v.blocksUnknown(), newTable(v.view, tableOptions{sort: "rdd"}, v.app.RDDs,
		idColumn("RDD", func(r row) int64 { return int64(r.ID) }, href),
		titleColumn("Name", func(r row) string { return r.Name }, func(r row) cell { return titleCell(r.Name, "", href(r)) }),
		textColumn("Storage level", func(r row) string { return status.DescribeLevel(r.Level) }),
		amountColumn("Partitions", count, func(r row) int64 { return int64(r.NumPartitions) }),
		amountColumn("Cached", permille, func(r row) int64 { return share(int64(len(r.Partitions)), int64(r.NumPartitions)) }),
		amountColumn("In memory", size, func(r row) int64 { return r.MemoryUsed }),
		amountColumn("On disk", size, func(r row) int64 { return r.DiskUsed })))
}

func rddPage(v *appView) {
	rdd := lookUp(v, "cached dataset", v.app.RDD)
	if rdd == nil {
		return
	}
	v.heading(fmt.Sprintf("RDD %d: %s", rdd.ID, shortTitle(rdd.Name)))
	var f factList
	f.text("Storage level", status.DescribeLevel(rdd.Level))
	if len(rdd.Partitions) == 0 {
		f.text("Partitions", count(int64(rdd.NumPartitions)))
		v.section("", f, v.blocksUnknown())
		return
	}
	f.add("Cached partitions", progressCell(len(rdd.Partitions), rdd.NumPartitions))
	f.text("In memory", size(rdd.MemoryUsed))
	f.text("On disk", size(rdd.DiskUsed))
	v.section("", f)

	type holder = *status.Holder
	v.section("By executor", newTable(v.view, tableOptions{name: "executors", sort: "executor", size: 20}, rdd.Holders,
		executorColumn(v, func(h holder) string { return h.ExecutorID }),
		amountColumn("On heap", size, func(h holder) int64 { return h.OnHeapUsed }),
		amountColumn("Off heap", size, func(h holder) int64 { return h.OffHeapUsed }),
		amountColumn("On disk", size, func(h holder) int64 { return h.DiskUsed }),
		amountColumn("Memory left", size, func(h holder) int64 {
			if executor := v.app.Executor(h.ExecutorID); executor != nil {
				return executor.MaxMemory - executor.UsageAtCaching.MemoryUsed
			}
			return 0
		})))

	block := textColumn("Block", func(name string) string { return name })
	block.number = func(name string) int64 { return int64(len(name)) } // rdd_4_9 before rdd_4_10
	v.section("Partitions", newTable(v.view, tableOptions{sort: "block"}, slices.Sorted(maps.Keys(rdd.Partitions)),
		block,
		textColumn("Storage level", func(name string) string { return status.DescribeLevel(rdd.LevelOf(rdd.Partitions[name])) }),
		amountColumn("In memory", size, func(name string) int64 { return rdd.Partitions[name].MemoryUsed }),
		amountColumn("On disk", size, func(name string) int64 { return rdd.Partitions[name].DiskUsed }),
		column[string]{title: "Executors", cell: func(name string) cell {
			return linksCell(rdd.Partitions[name].Executors, 5,
				func(id string) link { return link{Text: clip(id, maxWord), Href: v.executorURL(id)} })
		}}))
}
