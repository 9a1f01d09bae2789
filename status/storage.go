package status

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// Usage is what some blocks take up. No figure goes below zero.
type Usage struct {
	MemoryUsed, DiskUsed    int64
	OnHeapUsed, OffHeapUsed int64 // the two parts of MemoryUsed
}

func (u *Usage) add(change Usage) {
	u.MemoryUsed = max(0, u.MemoryUsed+change.MemoryUsed)
	u.DiskUsed = max(0, u.DiskUsed+change.DiskUsed)
	u.OnHeapUsed = max(0, u.OnHeapUsed+change.OnHeapUsed)
	u.OffHeapUsed = max(0, u.OffHeapUsed+change.OffHeapUsed)
}

// release returns the change that frees one nth of u.
func (u Usage) release(n int) Usage {
	d := -int64(n)
	return Usage{u.MemoryUsed / d, u.DiskUsed / d, u.OnHeapUsed / d, u.OffHeapUsed / d}
}

// RDD is a dataset marked for caching. It has partitions only if block updates were logged.
type RDD struct {
	ID            int
	Name          string
	NumPartitions int
	Level         events.StorageLevel
	Usage
	Partitions map[string]*Partition // by block name
	Holders    []*Holder             // by executor id
}

// Partition is a cached block, with all its copies.
type Partition struct {
	Executors []string
	Usage
}

// Holder is one executor's share of a cached dataset.
type Holder struct {
	ExecutorID string
	Usage
}

func (r *RDD) key() int       { return r.ID }
func (h *Holder) key() string { return h.ExecutorID }

// DescribeLevel words a storage level as Spark does: "Disk Memory Serialized 1x Replicated".
func DescribeLevel(level events.StorageLevel) string {
	var text string
	if level.UseDisk {
		text = "Disk "
	}
	if level.UseMemory && level.UseOffHeap {
		text += "Memory (off heap) "
	} else if level.UseMemory {
		text += "Memory "
	}
	if level.Deserialized {
		text += "Deserialized "
	} else {
		text += "Serialized "
	}
	return text + strconv.Itoa(level.Replication) + "x Replicated"
}

// LevelOf returns how a partition is really kept, which may fall short of the dataset's level.
func (r *RDD) LevelOf(p *Partition) events.StorageLevel {
	return events.StorageLevel{
		UseDisk:      p.DiskUsed > 0,
		UseMemory:    p.MemoryUsed > 0,
		UseOffHeap:   r.Level.UseOffHeap,
		Deserialized: p.MemoryUsed > 0 && r.Level.Deserialized,
		Replication:  len(p.Executors),
	}
}

func (l *AppStatusListener) registerRDD(info *events.RDDInfo) {
	if info.StorageLevel.Stored() && l.app.RDD(info.ID) == nil {
		put(&l.app.RDDs, &RDD{ID: info.ID, Name: info.Name, NumPartitions: info.NumPartitions, Level: info.StorageLevel,
			Partitions: map[string]*Partition{}})
	}
}

// changeOf reads a block update, which gives the size that was dropped where its level says "not here".
func changeOf(block *events.BlockInfo) Usage {
	change := Usage{MemoryUsed: -block.MemorySize, DiskUsed: -block.DiskSize}
	if block.StorageLevel.UseMemory {
		change.MemoryUsed = block.MemorySize
	}
	if block.StorageLevel.UseDisk {
		change.DiskUsed = block.DiskSize
	}
	if block.StorageLevel.UseOffHeap {
		change.OffHeapUsed = change.MemoryUsed
	} else {
		change.OnHeapUsed = change.MemoryUsed
	}
	return change
}

func (l *AppStatusListener) blockUpdated(block *events.BlockInfo) {
	kind, rest, _ := strings.Cut(block.BlockID, "_")
	if kind != "rdd" && kind != "broadcast" {
		return
	}
	change, executor := changeOf(block), l.activeExecutor(block.BlockManager.ExecutorID)
	if executor != nil {
		executor.add(change)
	}
	number, _, _ := strings.Cut(rest, "_")
	id, err := strconv.Atoi(number)
	rdd := l.app.RDD(id)
	if kind != "rdd" || err != nil || rdd == nil {
		return
	}

	copies := rdd.updatePartition(block, change)
	if executor == nil {
		return
	}
	if executor.RDDBlocks += copies; executor.RDDBlocks <= 0 {
		remove(&rdd.Holders, executor.ID)
	} else if holder := find(rdd.Holders, executor.ID); holder != nil {
		holder.add(change)
	} else {
		holder = &Holder{ExecutorID: executor.ID}
		holder.add(change)
		put(&rdd.Holders, holder)
	}
	executor.UsageAtCaching = executor.Usage
}

// updatePartition returns by how many the executor's copies changed.
func (r *RDD) updatePartition(block *events.BlockInfo, change Usage) (copies int) {
	executorID, partition := block.BlockManager.ExecutorID, r.Partitions[block.BlockID]
	if partition == nil {
		partition = &Partition{}
		r.Partitions[block.BlockID] = partition
	}
	if !block.StorageLevel.Stored() {
		copies = -1
		partition.drop(executorID)
	} else if !slices.Contains(partition.Executors, executorID) {
		copies, partition.Executors = 1, append(partition.Executors, executorID)
	}
	partition.add(change)
	r.add(change)
	if len(partition.Executors) == 0 {
		delete(r.Partitions, block.BlockID)
	}
	return copies
}

func (p *Partition) drop(executorID string) {
	p.Executors = slices.DeleteFunc(p.Executors, func(id string) bool { return id == executorID })
}

// forget drops the copies that a lost executor held.
func (r *RDD) forget(executorID string) {
	remove(&r.Holders, executorID)
	for name, partition := range r.Partitions {
		if !slices.Contains(partition.Executors, executorID) {
			continue
		}
		change := partition.release(len(partition.Executors))
		partition.add(change)
		r.add(change)
		if partition.drop(executorID); len(partition.Executors) == 0 {
			delete(r.Partitions, name)
		}
	}
}

func (l *AppStatusListener) unpersist(id int) {
	rdd := l.app.RDD(id)
	if rdd == nil {
		return
	}
	remove(&l.app.RDDs, id)
	for _, partition := range rdd.Partitions {
		for _, executorID := range partition.Executors {
			if executor := l.activeExecutor(executorID); executor != nil {
				executor.RDDBlocks--
			}
		}
	}
	for _, holder := range rdd.Holders {
		if executor := l.activeExecutor(holder.ExecutorID); executor != nil {
			executor.add(holder.release(1))
		}
	}
}
