package findings

import (
	"cmp"
	"fmt"

	"github.com/sparklog/sparklog/internal/units"
)

func memoryUnused(a *analysis) (places []place) {
	// Executors of one profile get the same heap, so the fullest decides for all.
	type profile struct {
		memory
		executors int
		lifetime  float64
	}
	var profiles []*profile
	byID := map[int]*profile{}
	for _, m := range a.memories() {
		p := byID[m.ResourceProfileID]
		if p == nil {
			p = &profile{memory: m}
			byID[m.ResourceProfileID], profiles = p, append(profiles, p)
		}
		p.JVMHeapMemory = max(p.JVMHeapMemory, m.JVMHeapMemory)
		p.executors++
		p.lifetime += float64(max(0, cmp.Or(m.RemoveTime, a.end)-m.AddTime))
	}
	for _, p := range profiles {
		peak, heap := float64(p.JVMHeapMemory), float64(p.heap)
		if p.heap <= unusedMinHeap || peak > unusedPeakShare*heap {
			continue
		}
		needed := memoryHeadroom * peak
		places = append(places, place{
			cost{coreTime: (heap - needed) / memoryPerCore * p.lifetime},
			fmt.Sprintf("The highest peak in %s was %s of a heap of %s (%s).",
				counted(p.executors, "executor"), units.Bytes(p.JVMHeapMemory), units.Bytes(p.heap), percent(peak/heap)),
			"executors/",
			fmt.Sprintf("Lower %s to about %s.", p.setting, memorySetting(needed)),
		})
	}
	return atLeast(unusedCoreTime, places)
}
