package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

func memoryUnused(a *analysis) (places []place) {
	if a.ranShortOfMemory() {
		return nil // peaks are samples, and missed the moment
	}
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
				format.Counted(p.executors, "executor"), format.Size(p.JVMHeapMemory), format.Size(p.heap), format.Percent(peak/heap)),
			"executors/",
			fmt.Sprintf("Lower %s to about %s.", p.setting, memorySetting(needed)),
		})
	}
	return atLeast(unusedCoreTime, places)
}

func (a *analysis) ranShortOfMemory() bool {
	return slices.ContainsFunc(a.stages, func(s *stage) bool { return s.Totals[status.DiskBytesSpilled] > 0 }) ||
		slices.ContainsFunc(a.waste.errors, (*lostWork).outOfMemory) ||
		slices.ContainsFunc(a.app.Executors, func(e *status.Executor) bool {
			loss := facts.LossOf(e.RemoveReason)
			return loss == facts.OutOfMemory || loss == facts.Killed
		})
}
