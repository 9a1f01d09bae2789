package executor

import (
	"runtime"
	"sync"
)

const unknownThread = -1

// taskThreads holds the ids of the threads that are running tasks. Go runs no other goroutine on a locked thread.
var taskThreads sync.Map

// lockThread gives the calling task its thread to itself, so that the thread's id and CPU time are the task's.
func lockThread() (unlock func()) {
	runtime.LockOSThread()
	id := threadID()
	taskThreads.Store(id, nil)
	return func() {
		taskThreads.Delete(id)
		runtime.UnlockOSThread()
	}
}

// InsideTask reports whether the calling goroutine is a task's. It can tell on Linux, macOS and Windows.
func InsideTask() bool {
	runtime.LockOSThread() // or a task could take over the thread between the next two lines
	defer runtime.UnlockOSThread()
	id := threadID()
	_, found := taskThreads.Load(id)
	return found && id != unknownThread
}
