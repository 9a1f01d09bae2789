package scheduler

import (
	"net/netip"
	"slices"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

// ExecutorInfo describes an executor that has registered. Its ID is never used again.
type ExecutorInfo struct {
	ID, Host      string
	Process       string // the same for executors that die together; may be empty
	Cores         int
	StorageMemory int64
}

type executorState struct {
	ExecutorInfo
	total, busy int
	suspect     bool // another executor of its process has been lost
}

// nominalPort is the port in every block manager's address. Blocks move through the store, so
// nothing listens there, but Spark refuses a whole log over a port that is not positive.
const nominalPort = 7079

// blockManagerID returns the address of an executor's block manager. Spark wants an IPv6 host in brackets.
func blockManagerID(executorID, host string) events.BlockManagerID {
	if address, err := netip.ParseAddr(host); err == nil && address.Is6() {
		host = "[" + host + "]"
	}
	return events.BlockManagerID{ExecutorID: executorID, Host: host, Port: nominalPort}
}

func (e *executorState) blockManager() events.BlockManagerID { return blockManagerID(e.ID, e.Host) }

// executorIndex returns an executor's place in s.executors, or -1.
func (s *TaskScheduler) executorIndex(id string) int {
	return slices.IndexFunc(s.executors, func(e *executorState) bool { return e.ID == id })
}

// Slots returns how many tasks can run at once.
func (s *TaskScheduler) Slots() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.executors {
		total += e.total
	}
	return total
}

// ExecutorAdded puts an executor to work.
func (s *TaskScheduler) ExecutorAdded(info ExecutorInfo) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := &executorState{ExecutorInfo: info, total: info.Cores / s.taskCPUs}
	s.executors = append(s.executors, e)
	s.post(&events.ExecutorAdded{Time: s.clock.Now(), ExecutorID: e.ID, Info: events.ExecutorInfo{Host: e.Host, TotalCores: e.Cores}})
	if e.ID != events.DriverID { // the driver's block manager is a step of the start-up
		s.PostBlockManager(e.ID, e.Host, e.StorageMemory)
	}
	s.fillSlots()
}

// PostBlockManager announces an executor's block manager, which has the given memory.
func (s *TaskScheduler) PostBlockManager(executorID, host string, memory int64) {
	s.post(&events.BlockManagerAdded{
		ID: blockManagerID(executorID, host), Time: s.clock.Now(),
		MaxMemory: memory, MaxOnHeapMemory: events.Some(memory), MaxOffHeapMemory: events.Some[int64](0),
	})
}

// removalCause is why an executor is removed.
type removalCause int

const (
	lost removalCause = iota // perhaps through the fault of a task
	left                     // its worker was stopped
	idle                     // released by dynamic allocation, unless it has a task by now
)

// ExecutorLost removes an executor, and has the backend release it. Its tasks run
// elsewhere and its cached blocks are computed again. Whatever it still reports is ignored.
func (s *TaskScheduler) ExecutorLost(id, reason string) { s.remove(id, reason, lost) }

// ExecutorLeft is ExecutorLost for one that was stopped in good order, which is no failure of its tasks.
func (s *TaskScheduler) ExecutorLeft(id, reason string) { s.remove(id, reason, left) }

func (s *TaskScheduler) remove(id, reason string, why removalCause) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.executorIndex(id)
	if i < 0 || s.executors[i].busy > 0 && why == idle {
		return
	}
	e := s.executors[i]
	s.executors = slices.Delete(s.executors, i, i+1)
	s.dag.cache.dropExecutor(id)
	// A dead process's executors are noticed one by one, and a task may be sent to each in turn. Marking the others as suspect
	// keeps that from using up its attempts. A suspect marks no others, or a task that crashes executors could be retried for ever.
	if why == lost && e.Process != "" && !e.suspect {
		for _, other := range s.executors {
			other.suspect = other.suspect || other.Process == e.Process
		}
	}
	for _, t := range s.tasksWhere(func(t *task) bool { return t.executor == e }) {
		s.end(t, &executor.Result{Reason: events.TaskEndReason{
			Reason: events.ExecutorLostFailure, ExecutorID: id, ExitCausedByApp: why == lost && !t.onSuspect,
			LossReason: events.Some(reason),
		}}, false)
	}
	s.post(&events.ExecutorRemoved{Time: s.clock.Now(), ExecutorID: id, Reason: reason})
	s.post(&events.BlockManagerRemoved{ID: e.blockManager(), Time: s.clock.Now()})
	s.backend.Release(id)
	s.fillSlots()
}

// Starved reports whether tasks are waiting while there is no executor at all.
func (s *TaskScheduler) Starved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.executors) == 0 && len(s.sets) > 0
}
