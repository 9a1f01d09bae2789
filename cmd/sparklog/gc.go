package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// delayFirstCollection lets the heap reach 48 MiB before it is first collected, in place of 4.
// Opening a log keeps nearly all that it allocates, so the early collections
// find nothing, and took a tenth of the time.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	usual := debug.SetGCPercent(1200)
	go func() {
		// A cleanup would tell of the collection too late: a busy program sweeps lazily.
		cycles := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
		for start := time.Now(); time.Since(start) < time.Second; time.Sleep(10 * time.Millisecond) {
			if metrics.Read(cycles); cycles[0].Value.Uint64() > 0 {
				break
			}
		}
		debug.SetGCPercent(usual)
	}()
}
