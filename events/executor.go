package events

import "unsafe"

// DriverID is the executor id of the driver.
const DriverID = "driver"

// ExecutorAdded says that an executor registered.
type ExecutorAdded struct {
	Time       int64        `json:"Timestamp" spark:"required"`
	ExecutorID string       `json:"Executor ID" spark:"required"`
	Info       ExecutorInfo `json:"Executor Info" spark:"required"`
}

func (*ExecutorAdded) EventName() string { return "SparkListenerExecutorAdded" }

// ExecutorInfo describes an executor.
type ExecutorInfo struct {
	Host              string            `json:"Host" spark:"required"`
	TotalCores        int               `json:"Total Cores" spark:"required"`
	LogURLs           Properties        `json:"Log Urls"`
	Attributes        Properties        `json:"Attributes"`
	Resources         Map[ResourceInfo] `json:"Resources"`
	ResourceProfileID int               `json:"Resource Profile Id"`
	RegistrationTime  Opt[int64]        `json:"Registration Time,omitzero"`
	RequestTime       Opt[int64]        `json:"Request Time,omitzero"`
}

// ResourceInfo lists the devices of one kind, such as GPUs, that an executor holds.
type ResourceInfo struct {
	Name      string   `json:"name"`
	Addresses []string `json:"addresses"`
}

// ExecutorRemoved says that an executor is gone.
type ExecutorRemoved struct {
	Time       int64  `json:"Timestamp" spark:"required"`
	ExecutorID string `json:"Executor ID" spark:"required"`
	Reason     string `json:"Removed Reason"`
}

func (*ExecutorRemoved) EventName() string { return "SparkListenerExecutorRemoved" }

// ExecutorMetricsUpdate is an executor's heartbeat.
type ExecutorMetricsUpdate struct {
	ExecutorID string         `json:"Executor ID" spark:"required"`
	Tasks      []TaskUpdate   `json:"Metrics Updated"`
	Stages     []StageMetrics `json:"Executor Metrics Updated"`
}

func (*ExecutorMetricsUpdate) EventName() string { return "SparkListenerExecutorMetricsUpdate" }

// TaskUpdate gives the accumulators of a running task.
type TaskUpdate struct {
	TaskID         int64         `json:"Task ID"`
	StageID        int           `json:"Stage ID"`
	StageAttemptID int           `json:"Stage Attempt ID"`
	Accumulables   []Accumulable `json:"Accumulator Updates"`
}

// StageMetrics gives an executor's peaks while it ran a stage's tasks.
// The driver's have -1 for both ids.
type StageMetrics struct {
	StageID        int             `json:"Stage ID"`
	StageAttemptID int             `json:"Stage Attempt ID"`
	Metrics        ExecutorMetrics `json:"Executor Metrics"`
}

// ExecutorMetrics is an executor's memory use and garbage collection.
// Every field is an int64, which [ExecutorMetrics.Values] relies on.
type ExecutorMetrics struct {
	JVMHeapMemory              int64 `json:"JVMHeapMemory"`
	JVMOffHeapMemory           int64 `json:"JVMOffHeapMemory"`
	OnHeapExecutionMemory      int64 `json:"OnHeapExecutionMemory"`
	OffHeapExecutionMemory     int64 `json:"OffHeapExecutionMemory"`
	OnHeapStorageMemory        int64 `json:"OnHeapStorageMemory"`
	OffHeapStorageMemory       int64 `json:"OffHeapStorageMemory"`
	OnHeapUnifiedMemory        int64 `json:"OnHeapUnifiedMemory"`
	OffHeapUnifiedMemory       int64 `json:"OffHeapUnifiedMemory"`
	DirectPoolMemory           int64 `json:"DirectPoolMemory"`
	MappedPoolMemory           int64 `json:"MappedPoolMemory"`
	ProcessTreeJVMVMemory      int64 `json:"ProcessTreeJVMVMemory"`
	ProcessTreeJVMRSSMemory    int64 `json:"ProcessTreeJVMRSSMemory"`
	ProcessTreePythonVMemory   int64 `json:"ProcessTreePythonVMemory"`
	ProcessTreePythonRSSMemory int64 `json:"ProcessTreePythonRSSMemory"`
	ProcessTreeOtherVMemory    int64 `json:"ProcessTreeOtherVMemory"`
	ProcessTreeOtherRSSMemory  int64 `json:"ProcessTreeOtherRSSMemory"`
	MinorGCCount               int64 `json:"MinorGCCount"`
	MinorGCTime                int64 `json:"MinorGCTime"`
	MajorGCCount               int64 `json:"MajorGCCount"`
	MajorGCTime                int64 `json:"MajorGCTime"`
	TotalGCTime                int64 `json:"TotalGCTime"`
	ConcurrentGCCount          int64 `json:"ConcurrentGCCount"`
	ConcurrentGCTime           int64 `json:"ConcurrentGCTime"`
}

// Values returns m's fields in order. Writing to an element writes to the field.
// With it, Raise takes 20 ns; by reflection it takes 400.
func (m *ExecutorMetrics) Values() []int64 {
	return unsafe.Slice(&m.JVMHeapMemory, unsafe.Sizeof(*m)/8)
}

// Raise sets each figure of m to the larger of its own and other's.
func (m *ExecutorMetrics) Raise(other *ExecutorMetrics) {
	peaks := m.Values()
	for i, v := range other.Values() {
		peaks[i] = max(peaks[i], v)
	}
}
