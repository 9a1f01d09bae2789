package facts

import (
	"slices"
	"strings"
)

// Loss is why an executor went away.
type Loss string

// The kinds of loss.
const (
	Released    Loss = "released" // the application gave it back
	OutOfMemory Loss = "out of memory"
	Preempted   Loss = "preempted"
	Killed      Loss = "killed" // by signal 9, which is also how the kernel ends a process that is short of memory
	Crashed     Loss = "crashed or unreachable"
)

// What YARN, Kubernetes, standalone masters and vendors say, in lower case. The first match counts.
var lossMessages = []struct {
	loss  Loss
	signs []string
}{
	{OutOfMemory, []string{
		"oomkilled", "outofmemory", "out of memory", "memory limit", "jvm oom",
		"code 52", "code: 52", "status: 52", "status: -104", "status: -103",
	}},
	{Released, []string{
		"killed by driver", "explicit termination request", "requested by driver", "spark scale down", "downscal", "autoscal",
	}},
	{Preempted, []string{"preempt", "decommission", "evict", "spot ", "status: -102", "*lost* node", "node shutdown", "was deleted"}},
	{Killed, []string{"code 137", "code: 137", "code is 137", "status: 137", "sigkill"}},
}

// LossOf classifies the reason given for an executor's removal.
func LossOf(reason string) Loss {
	reason = strings.ToLower(reason)
	for _, kind := range lossMessages {
		if slices.ContainsFunc(kind.signs, func(sign string) bool { return strings.Contains(reason, sign) }) {
			return kind.loss
		}
	}
	return Crashed
}
