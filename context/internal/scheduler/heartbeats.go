package scheduler

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/retry"
)

// Every calls f after each interval until stop is called, which waits for a call in progress.
func Every(interval time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { retry.Every(ctx, interval, f) })
	return func() {
		cancel()
		running.Wait()
	}
}

// HeartbeatReceiver posts executors' heartbeats, and notices when they stop.
type HeartbeatReceiver struct {
	timeout time.Duration
	// Stop ends the watch.
	Stop func()

	mu       sync.Mutex
	tasks    *TaskScheduler
	lastSeen map[string]time.Time
}

// NewHeartbeatReceiver starts to watch for executors that are silent for longer than timeout.
func NewHeartbeatReceiver(timeout time.Duration) *HeartbeatReceiver {
	h := &HeartbeatReceiver{timeout: timeout, lastSeen: map[string]time.Time{}}
	h.Stop = Every(timeout/4, h.expire)
	return h
}

// Attach names the scheduler that is told of heartbeats, and of silent executors.
func (h *HeartbeatReceiver) Attach(tasks *TaskScheduler) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.tasks = tasks
}

// Watch expects heartbeats from an executor in another process, from now on.
func (h *HeartbeatReceiver) Watch(executorID string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastSeen[executorID] = time.Now()
}

// Receive takes a heartbeat, and ignores it if the executor is not watched, or no longer.
func (h *HeartbeatReceiver) Receive(beat executor.Heartbeat) {
	h.mu.Lock()
	tasks := h.tasks
	_, known := h.lastSeen[beat.ExecutorID]
	if known {
		h.lastSeen[beat.ExecutorID] = time.Now()
	}
	h.mu.Unlock()
	if known || beat.ExecutorID == events.DriverID {
		tasks.postHeartbeat(beat)
	}
}

// postHeartbeat posts a heartbeat, leaving out an executor that has been removed and tasks that have ended.
func (s *TaskScheduler) postHeartbeat(beat executor.Heartbeat) {
	e := &events.ExecutorMetricsUpdate{ExecutorID: beat.ExecutorID, Stages: beat.Stages}
	s.mu.Lock()
	defer s.mu.Unlock()
	if beat.ExecutorID != events.DriverID && s.executorIndex(beat.ExecutorID) < 0 {
		return
	}
	for _, progress := range beat.Tasks {
		if t := s.running[progress.TaskID]; t != nil {
			e.Tasks = append(e.Tasks, events.TaskUpdate{
				TaskID: progress.TaskID, StageID: t.set.spec.ID, StageAttemptID: t.set.spec.Attempt,
				Accumulables: t.set.updates(&progress.Metrics),
			})
		}
	}
	s.post(e)
}

func (h *HeartbeatReceiver) expire() {
	silent := map[string]time.Duration{}
	h.mu.Lock()
	tasks := h.tasks
	for id, seen := range h.lastSeen {
		if since := time.Since(seen); since > h.timeout {
			silent[id] = since
			delete(h.lastSeen, id)
		}
	}
	h.mu.Unlock()
	for id, since := range silent {
		tasks.ExecutorLost(id, fmt.Sprintf("Executor heartbeat timed out after %d ms", since.Milliseconds()))
	}
}
