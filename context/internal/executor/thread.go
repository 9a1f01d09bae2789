package executor

import (
	"runtime"
	"sync"
)

const unknownThread = -1

// taskThreads holds the ids of the threads that are running tasks. Go runs no other goroutine on a locked thread.
var taskThreads = struct {
	sync.Mutex
	ids map[int]bool
}{ids: map[int]bool{}}

// lockThread gives the calling task its thread to itself, so that the thread's id and CPU time are the task's.
func lockThread() (id int) {
	runtime.LockOSThread()
	id = threadID()
	taskThreads.Lock()
	defer taskThreads.Unlock()
	taskThreads.ids[id] = id != unknownThread
	return id
}

func unlockThread(id int) {
	taskThreads.Lock()
	delete(taskThreads.ids, id)
	taskThreads.Unlock()
	runtime.UnlockOSThread()
}

// InsideTask reports whether the calling goroutine is a task's. It can tell on Linux, macOS and Windows.
func InsideTask() bool {
	taskThreads.Lock() // before the id is read, so that no task can claim that thread until it has been looked up
	defer taskThreads.Unlock()
	return taskThreads.ids[threadID()]
}
