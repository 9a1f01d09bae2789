package scheduler

import (
	"maps"
	"slices"

	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

// cacheLocations says where cached partitions are, by RDD and partition.
type cacheLocations map[int]map[int]location

type location struct {
	block.Status
	executorID string
}

func (c cacheLocations) hasAll(n *Node) bool { return len(c[n.ID]) == n.Partitions }

// executorOf returns the executor that has a partition of the first of rdds for which there is one.
func (c cacheLocations) executorOf(rdds []int, partition int) (string, bool) {
	for _, id := range rdds {
		if l, ok := c[id][partition]; ok {
			return l.executorID, true
		}
	}
	return "", false
}

func (c cacheLocations) dropExecutor(id string) {
	for _, blocks := range c {
		maps.DeleteFunc(blocks, func(_ int, l location) bool { return l.executorID == id })
	}
}

func (d *DAGScheduler) recordBlocks(t *task, blocks []block.Status) {
	for _, b := range blocks {
		if !slices.ContainsFunc(t.set.stage.chain, func(n *Node) bool { return n.ID == b.RDD && n.Cached.Load() }) {
			d.tasks.backend.Free(executor.Garbage{RDDs: []int{b.RDD}}) // it was unpersisted while the task ran
			continue
		}
		if d.cache[b.RDD] == nil {
			d.cache[b.RDD] = map[int]location{}
		}
		d.cache[b.RDD][b.Partition] = location{b, t.executor.ID}
		d.tasks.post(&events.BlockUpdated{Block: events.BlockInfo{
			BlockManager: t.executor.blockManager(), BlockID: b.String(), StorageLevel: b.Level(), MemorySize: b.Memory, DiskSize: b.Disk,
		}})
	}
}

// Unpersist drops an RDD's cached blocks everywhere.
func (d *DAGScheduler) Unpersist(rdd int) {
	d.locked(func() {
		if !d.stopped {
			delete(d.cache, rdd)
			d.tasks.backend.Free(executor.Garbage{RDDs: []int{rdd}})
			d.tasks.post(&events.UnpersistRDD{RDDID: rdd})
		}
	})
}
