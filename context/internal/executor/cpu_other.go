//go:build !(linux || darwin || freebsd)

package executor

import "time"

// threadCPU is not measured here, so tasks report no CPU time.
func threadCPU() time.Duration { return 0 }
