// Package firstgc lets the heap of a program that imports it reach 64 MiB before
// it is first collected. Opening a log keeps nearly all that it allocates, so the
// early collections find nothing, and took a sixth of the time.
//
// It is a package so that it is initialized before the storage SDKs, which
// allocate enough to begin a collection.
package firstgc

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// smallestHeap is the least that Go lets the heap reach before it collects, at the usual pace.
const smallestHeap = 4 << 20

func init() {
	if os.Getenv("GOGC") == "" {
		go restore(debug.SetGCPercent(100 * 64 << 20 / smallestHeap))
	}
}

// restore returns to the usual pace once a collection has found much to keep, or after a second.
// A cleanup would tell of that too late: a busy program sweeps lazily.
func restore(percent int) {
	kept := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for start := time.Now(); time.Since(start) < time.Second; time.Sleep(10 * time.Millisecond) {
		if metrics.Read(kept); kept[0].Value.Uint64() > smallestHeap {
			break
		}
	}
	debug.SetGCPercent(percent)
}
