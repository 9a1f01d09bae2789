package events

// The events of a Go application whose executors are in other processes. Spark has none of them, and skips them in a log.

// ApplicationRegistered says that the driver has reached NATS, and is known to the workers of a pool.
type ApplicationRegistered struct {
	Time           int64  `json:"time" spark:"required"`
	Servers        string `json:"servers"` // without credentials
	Pool           string `json:"pool"`
	Build          string `json:"build"`         // a digest of the program, which workers must share
	MaxCores       int    `json:"maxCores"`      // 0 for no limit
	ExecutorCores  int    `json:"executorCores"` // 0 for all that a worker has free
	ExecutorMemory int64  `json:"executorMemory"`
}

func (*ApplicationRegistered) EventName() string { return "sparklog.ApplicationRegistered" }

// ExecutorGranted says that a worker was told to start an executor. [ExecutorAdded] follows once that has registered.
type ExecutorGranted struct {
	Time       int64  `json:"time" spark:"required"`
	ExecutorID string `json:"executorId" spark:"required"`
	Host       string `json:"host"`
	PID        int    `json:"pid"`
	Cores      int    `json:"cores"`
	Memory     int64  `json:"memory"`
}

func (*ExecutorGranted) EventName() string { return "sparklog.ExecutorGranted" }

// WorkerRefused says that a worker can never run the application's tasks.
type WorkerRefused struct {
	Time   int64  `json:"time" spark:"required"`
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	Reason string `json:"reason"`
}

func (*WorkerRefused) EventName() string { return "sparklog.WorkerRefused" }
