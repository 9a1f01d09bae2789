// Package scheduler turns jobs into stages and tasks, hands the tasks to the
// executors of a [Backend], and posts what happens.
//
// The [DAGScheduler] splits a job at its shuffles, skips the stages whose output
// exists, and runs again those whose output is lost. The [TaskScheduler] fills
// executors' slots and retries tasks. The two share one lock and have no
// goroutine, so the end of one task starts the next without a switch of goroutines, and
// events are posted in the order in which things happened.
package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

// Backend is Spark's SchedulerBackend: it finds executors and carries messages to them.
//
// It reports back through the [TaskScheduler]'s ExecutorAdded, ExecutorLost, ExecutorLeft
// and TaskEnded and through [HeartbeatReceiver.Receive]. Launch, Kill, Free and
// Release are called under the scheduler's lock: they neither wait nor report back on the same goroutine.
type Backend interface {
	// Start begins to register executors. If it fails, it leaves nothing behind.
	Start(ctx context.Context, tasks *TaskScheduler, heartbeats *HeartbeatReceiver) error
	// Describe may be called at any time. Store and ApplicationID are needed only after Start.
	Describe() BackendInfo
	// WaitUntilReady returns once there are enough executors to begin.
	WaitUntilReady(ctx context.Context) error

	Launch(executorID string, task *executor.Description)
	Kill(executorID string, taskID int64, reason string)
	// Free goes to every executor.
	Free(executor.Garbage)
	// Release ends an executor that the scheduler has removed, because it was idle or silent.
	Release(executorID string)

	// Stop ends every executor and empties the store.
	Stop(ctx context.Context) error
}

// Elastic is a [Backend] that can add executors.
type Elastic interface {
	// RequestExecutors asks for executors until there are total. It removes none, and is called without the lock.
	RequestExecutors(total int)
}

// BackendInfo describes a [Backend].
type BackendInfo struct {
	Summary       string // for the start-up event
	ApplicationID string
	Store         block.Store
	InProcess     bool // whether tasks run in the driver's process, where any closure can
	ExecutorSlots int  // the tasks that one executor runs at once
	MaxFailures   int  // of one task
}

// BackendConfig is what a [Backend] is made from.
type BackendConfig struct {
	Master string
	Conf   *conf.SparkConf
	Host   string
	// Driver is the driver's own executor, whose Config others copy. Only a local backend gives it tasks.
	Driver *executor.Executor
	// ExecutorMemory is an executor's memory in bytes, before it is divided.
	ExecutorMemory int64
	Post           func(events.Event) bool
	Clock          *Clock
	Logger         *slog.Logger
}

var backends = map[string]func(BackendConfig) (Backend, error){}

// RegisterBackend, called from an init function, makes a backend serve the masters that begin with prefix.
func RegisterBackend(prefix string, build func(BackendConfig) (Backend, error)) {
	backends[prefix] = build
}

// NewBackend returns the backend that config.Master names, not yet started.
func NewBackend(config BackendConfig) (Backend, error) {
	for prefix, build := range backends {
		if strings.HasPrefix(config.Master, prefix) {
			return build(config)
		}
	}
	if IsLocal(config.Master) {
		return newLocalBackend(config)
	}
	const choices = "use nats://host:4222 with this program as the workers, " +
		"local-cluster[workers,cores,MiB], local, local[N], local[*] or local[N,F]"
	// Only the scheme is repeated: the rest of a URL may hold credentials.
	switch scheme, _, _ := strings.Cut(config.Master, "://"); scheme {
	case "spark", "yarn", "k8s", "mesos":
		return nil, fmt.Errorf("a %s master has JVM executors, on which Go tasks cannot run; %s", scheme, choices)
	default:
		return nil, fmt.Errorf("this program has no master %q; %s", scheme, choices)
	}
}
