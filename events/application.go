package events

// Times in events are milliseconds since the Unix epoch, and sizes are bytes.

// LogStart is the first line of a log.
type LogStart struct {
	SparkVersion string `json:"Spark Version" spark:"required"`
}

func (*LogStart) EventName() string { return "SparkListenerLogStart" }

// ApplicationStart names the application.
type ApplicationStart struct {
	AppName          string     `json:"App Name" spark:"required"`
	AppID            string     `json:"App ID,omitzero"`
	Time             int64      `json:"Timestamp" spark:"required"`
	User             string     `json:"User" spark:"required"`
	AttemptID        string     `json:"App Attempt ID,omitzero"`
	DriverLogs       Properties `json:"Driver Logs,omitzero"`
	DriverAttributes Properties `json:"Driver Attributes,omitzero"`
}

func (*ApplicationStart) EventName() string { return "SparkListenerApplicationStart" }

// ApplicationEnd is the last event of an application that stopped in good order.
type ApplicationEnd struct {
	Time     int64    `json:"Timestamp" spark:"required"`
	ExitCode Opt[int] `json:"ExitCode,omitzero"`
	Failure  string   `json:"Failure Reason,omitzero"` // why a Go application failed; Spark skips this key
}

func (*ApplicationEnd) EventName() string { return "SparkListenerApplicationEnd" }

// EnvironmentUpdate gives the application's settings and surroundings.
type EnvironmentUpdate struct {
	JVMInformation    Properties `json:"JVM Information" spark:"required"`
	SparkProperties   Properties `json:"Spark Properties" spark:"required"`
	HadoopProperties  Properties `json:"Hadoop Properties"`
	SystemProperties  Properties `json:"System Properties" spark:"required"`
	MetricsProperties Properties `json:"Metrics Properties"`
	ClasspathEntries  Properties `json:"Classpath Entries" spark:"required"`
}

func (*EnvironmentUpdate) EventName() string { return "SparkListenerEnvironmentUpdate" }

// ResourceProfileAdded says what each executor and task of a profile asks for.
type ResourceProfileAdded struct {
	ID                int                          `json:"Resource Profile Id" spark:"required"`
	ExecutorResources Map[ExecutorResourceRequest] `json:"Executor Resource Requests" spark:"required"`
	TaskResources     Map[TaskResourceRequest]     `json:"Task Resource Requests" spark:"required"`
}

func (*ResourceProfileAdded) EventName() string { return "SparkListenerResourceProfileAdded" }

// ExecutorResourceRequest is an executor's share of one resource. Memory is in MiB.
type ExecutorResourceRequest struct {
	Name            string `json:"Resource Name" spark:"required"`
	Amount          int64  `json:"Amount" spark:"required"`
	DiscoveryScript string `json:"Discovery Script"`
	Vendor          string `json:"Vendor"`
}

// TaskResourceRequest is a task's share of one resource.
type TaskResourceRequest struct {
	Name   string `json:"Resource Name" spark:"required"`
	Amount Float  `json:"Amount" spark:"required"`
}

// MiscellaneousProcessAdded announces a process that is neither the driver nor
// an executor, such as YARN's application master.
type MiscellaneousProcessAdded struct {
	Time      int64       `json:"time"`
	ProcessID string      `json:"processId" spark:"required"`
	Info      ProcessInfo `json:"info"`
}

func (*MiscellaneousProcessAdded) EventName() string {
	return "org.apache.spark.scheduler.SparkListenerMiscellaneousProcessAdded"
}

// ProcessInfo describes a miscellaneous process.
type ProcessInfo struct {
	HostPort string     `json:"hostPort"`
	Cores    int        `json:"cores"`
	LogURLs  Properties `json:"logUrlInfo"`
}
