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

	counted    counted `snapshot:"-"`
	blockBytes int64   `snapshot:"-"` // of its partitions
}

// Partition is a cached block, with all its copies.
type Partition struct {
	Executors []string
	Usage

	name string `snapshot:"-"`
}

// Holder is one executor's share of a cached dataset.
type Holder struct {
	ExecutorID string
	Usage
}

func (r *RDD) key() int       { return r.ID }
func (h *Holder) key() string { return h.ExecutorID }

// DescribeLevel formats a storage level as Spark does: "Disk Memory Serialized 1x Replicated".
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
		rdd := &RDD{ID: info.ID, Name: l.keep(info.Name), NumPartitions: validCount(info.NumPartitions), Level: info.StorageLevel,
			Partitions: map[string]*Partition{}}
		put(l.app, &l.app.RDDs, rdd)
		l.app.recountRDD(rdd)
	}
}

func (a *App) recountRDD(r *RDD) {
	a.recount(&r.counted, sizeOf[RDD]()+mapSize(r.Partitions)+r.blockBytes)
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

	defer l.app.recountRDD(rdd)
	copies := l.updatePartition(rdd, block, change)
	if executor == nil {
		return
	}
	executor.RDDBlocks += copies
	if executor.RDDBlocks > 0 {
		l.holder(rdd, executor.ID).add(change)
	} else {
		l.dropHolder(rdd, executor.ID)
	}
	executor.UsageAtCaching = executor.Usage
}

// updatePartition returns by how many the executor's copies changed.
func (l *AppStatusListener) updatePartition(r *RDD, block *events.BlockInfo, change Usage) (copies int) {
	executorID, partition := l.keep(block.BlockManager.ExecutorID), r.Partitions[block.BlockID]
	if partition == nil {
		partition = &Partition{name: block.BlockID}
		r.Partitions[partition.name] = partition
		r.blockBytes += partition.size()
	}
	partition.add(change)
	r.add(change)
	if !block.StorageLevel.Stored() {
		l.dropCopy(r, partition, executorID)
		return -1
	}
	if !l.addHolding(executorID, holding{r, partition}) {
		return 0
	}
	r.blockBytes -= partition.size()
	partition.Executors = append(partition.Executors, executorID)
	r.blockBytes += partition.size()
	return 1
}

func (p *Partition) size() int64 {
	return sizeOf[Partition]() + textSize(p.name) + sliceSize(p.Executors)
}

func (l *AppStatusListener) dropCopy(r *RDD, p *Partition, executorID string) {
	if l.removeHolding(executorID, holding{r, p}) {
		i := slices.Index(p.Executors, executorID)
		p.Executors = slices.Delete(p.Executors, i, i+1)
	}
	if len(p.Executors) == 0 {
		delete(r.Partitions, p.name)
		r.blockBytes -= p.size()
	}
}

func (l *AppStatusListener) holder(r *RDD, executorID string) *Holder {
	if l.addHolding(executorID, holding{rdd: r}) {
		put(l.app, &r.Holders, &Holder{ExecutorID: executorID})
		r.blockBytes += sizeOf[Holder]()
	}
	return find(l.app, &r.Holders, executorID)
}

func (l *AppStatusListener) dropHolder(r *RDD, executorID string) {
	if l.removeHolding(executorID, holding{rdd: r}) {
		remove(l.app, &r.Holders, executorID)
		r.blockBytes -= sizeOf[Holder]()
	}
}

// forgetBlocks drops the copies that a lost executor held.
func (l *AppStatusListener) forgetBlocks(executorID string) {
	held := l.cached[executorID]
	if held == nil {
		return
	}
	for h := range held.set {
		if h.partition == nil {
			l.dropHolder(h.rdd, executorID)
		} else {
			change := h.partition.release(len(h.partition.Executors))
			h.partition.add(change)
			h.rdd.add(change)
			l.dropCopy(h.rdd, h.partition, executorID)
		}
		l.app.recountRDD(h.rdd)
	}
}

func (l *AppStatusListener) unpersist(id int) {
	rdd := l.app.RDD(id)
	if rdd == nil {
		return
	}
	remove(l.app, &l.app.RDDs, id)
	for _, partition := range rdd.Partitions {
		for _, executorID := range partition.Executors {
			l.removeHolding(executorID, holding{rdd, partition})
			if executor := l.activeExecutor(executorID); executor != nil {
				executor.RDDBlocks--
			}
		}
	}
	l.app.applyEdits(&rdd.Holders)
	for _, holder := range rdd.Holders {
		l.removeHolding(holder.ExecutorID, holding{rdd: rdd})
		if executor := l.activeExecutor(holder.ExecutorID); executor != nil {
			executor.add(holder.release(1))
		}
	}
	empty(l.app, &rdd.Holders)
	l.app.recount(&rdd.counted, 0)
}
