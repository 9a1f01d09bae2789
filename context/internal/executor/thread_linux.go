package executor

import "syscall"

func threadID() int { return syscall.Gettid() }
