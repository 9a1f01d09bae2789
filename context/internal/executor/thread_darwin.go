package executor

import "syscall"

func threadID() int {
	id, _, _ := syscall.RawSyscall(syscall.SYS_THREAD_SELFID, 0, 0, 0) // cannot fail
	return int(id)
}
