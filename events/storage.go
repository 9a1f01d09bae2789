package events

// BlockManagerAdded says that an executor, or the driver, can now store blocks.
type BlockManagerAdded struct {
	ID               BlockManagerID `json:"Block Manager ID" spark:"required"`
	MaxMemory        int64          `json:"Maximum Memory" spark:"required"`
	Time             int64          `json:"Timestamp" spark:"default=-1"`
	MaxOnHeapMemory  Opt[int64]     `json:"Maximum Onheap Memory,omitzero"`
	MaxOffHeapMemory Opt[int64]     `json:"Maximum Offheap Memory,omitzero"`
}

func (*BlockManagerAdded) EventName() string { return "SparkListenerBlockManagerAdded" }

// BlockManagerRemoved says that an executor's blocks are gone.
type BlockManagerRemoved struct {
	ID   BlockManagerID `json:"Block Manager ID" spark:"required"`
	Time int64          `json:"Timestamp" spark:"default=-1"`
}

func (*BlockManagerRemoved) EventName() string { return "SparkListenerBlockManagerRemoved" }

// BlockManagerID is the address of an executor's block store.
type BlockManagerID struct {
	ExecutorID string `json:"Executor ID" spark:"required"`
	Host       string `json:"Host" spark:"required"`
	Port       int    `json:"Port" spark:"required"`
}

// BlockUpdated says that a block was stored, moved or dropped.
type BlockUpdated struct {
	Block BlockInfo `json:"Block Updated Info" spark:"required"`
}

func (*BlockUpdated) EventName() string { return "SparkListenerBlockUpdated" }

// BlockInfo says where a block is and what it takes up.
type BlockInfo struct {
	BlockManager BlockManagerID `json:"Block Manager ID" spark:"required"`
	BlockID      string         `json:"Block ID" spark:"required"` // rdd_4_0, broadcast_1_piece0
	StorageLevel StorageLevel   `json:"Storage Level" spark:"required"`
	MemorySize   int64          `json:"Memory Size" spark:"required"`
	DiskSize     int64          `json:"Disk Size" spark:"required"`
}

// UpdatedBlock is a block that a task stored or dropped.
type UpdatedBlock struct {
	BlockID string      `json:"Block ID"`
	Status  BlockStatus `json:"Status"`
}

// BlockStatus is what an [UpdatedBlock] takes up.
type BlockStatus struct {
	StorageLevel StorageLevel `json:"Storage Level"`
	MemorySize   int64        `json:"Memory Size"`
	DiskSize     int64        `json:"Disk Size"`
}

// StorageLevel says how a dataset or block is kept.
type StorageLevel struct {
	UseDisk      bool `json:"Use Disk" spark:"required"`
	UseMemory    bool `json:"Use Memory" spark:"required"`
	UseOffHeap   bool `json:"Use Off Heap"`
	Deserialized bool `json:"Deserialized" spark:"required"`
	Replication  int  `json:"Replication" spark:"required"`
}

// Stored reports whether anything is kept at this level.
func (l StorageLevel) Stored() bool { return (l.UseDisk || l.UseMemory) && l.Replication > 0 }

// UnpersistRDD says that a dataset is no longer cached.
type UnpersistRDD struct {
	RDDID int `json:"RDD ID" spark:"required"`
}

func (*UnpersistRDD) EventName() string { return "SparkListenerUnpersistRDD" }
