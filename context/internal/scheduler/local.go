package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"runtime"
	"strconv"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

var localMaster = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^local(?:\[\s*(\*|\d{1,6})\s*(?:,\s*(\d{1,6})\s*)?\])?$`)
})

// IsLocal reports whether master is one of the forms that run tasks in the driver's process.
func IsLocal(master string) bool { return localMaster().MatchString(master) }

// localBackend gives tasks to the driver's own executor, or under dynamic allocation to others beside it.
type localBackend struct {
	config  BackendConfig
	info    BackendInfo
	cores   int
	elastic bool
	tasks   *TaskScheduler

	mu        sync.RWMutex
	executors map[string]*executor.Executor
	added     int
}

func newLocalBackend(config BackendConfig) (Backend, error) {
	parts := localMaster().FindStringSubmatch(config.Master)
	cores, err := strconv.Atoi(cmp.Or(parts[1], "1"))
	if err != nil { // local[*]
		cores = runtime.GOMAXPROCS(0)
	}
	r := config.Conf.Reader()
	failures := cmp.Or(conf.TaskMaxFailures.Read(r), 1)
	if parts[2] != "" {
		failures, _ = strconv.Atoi(parts[2])
	}
	cpus := conf.TaskCPUs.Read(r)
	elastic := conf.AllocationEnabled.Read(r) && conf.AllocationTesting.Read(r)
	switch {
	case r.Err() != nil:
		return nil, r.Err()
	case cores < cpus:
		return nil, fmt.Errorf("%s has %d cores, but a task needs %d (%s)", config.Master, cores, cpus, conf.TaskCPUs.Key())
	case failures < 1:
		return nil, fmt.Errorf("%s allows a task no attempt; F in local[N,F] is at least 1", config.Master)
	}
	return &localBackend{config: config, cores: cores, elastic: elastic, executors: map[string]*executor.Executor{}, info: BackendInfo{
		Summary:       fmt.Sprintf("local backend; cores: %d, attempts for each task: %d", cores, failures),
		ApplicationID: fmt.Sprint("local-", uniqueMillis()),
		Store:         config.Driver.Store, InProcess: true, ExecutorSlots: cores / cpus, MaxFailures: failures,
	}}, nil
}

func (b *localBackend) Describe() BackendInfo                { return b.info }
func (b *localBackend) WaitUntilReady(context.Context) error { return nil }

func (b *localBackend) Start(_ context.Context, tasks *TaskScheduler, _ *HeartbeatReceiver) error {
	b.tasks = tasks
	b.config.Driver.Slots = b.info.ExecutorSlots
	if !b.elastic {
		b.executors[events.DriverID] = b.config.Driver
		b.announce(b.config.Driver)
	}
	return nil
}

func (b *localBackend) announce(e *executor.Executor) {
	b.tasks.ExecutorAdded(ExecutorInfo{ID: e.ID, Host: b.config.Host, Cores: b.cores, StorageMemory: e.Memory.Storage})
}

func (b *localBackend) RequestExecutors(total int) {
	var fresh []*executor.Executor
	b.mu.Lock()
	for len(b.executors) < total {
		b.added++
		config := b.config.Driver.Config
		config.ID = strconv.Itoa(b.added)
		b.executors[config.ID] = executor.New(config)
		fresh = append(fresh, b.executors[config.ID])
	}
	b.mu.Unlock()
	for _, e := range fresh {
		b.announce(e)
	}
}

func (b *localBackend) executor(id string) *executor.Executor {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.executors[id]
}

func (b *localBackend) Launch(executorID string, task *executor.Description) {
	b.executor(executorID).Launch(task, b.tasks.TaskEnded)
}

func (b *localBackend) Kill(executorID string, taskID int64, reason string) {
	b.executor(executorID).Kill(taskID, reason)
}

func (b *localBackend) Free(g executor.Garbage) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, e := range b.executors {
		e.Free(g)
	}
}

func (b *localBackend) Release(executorID string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.executors[executorID].Stop("the executor was released")
	delete(b.executors, executorID)
}

func (b *localBackend) Stop(context.Context) error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, e := range b.executors {
		e.Stop(ErrStopped.Error())
	}
	return nil
}
