package findings

import (
	"fmt"

	"github.com/sparklog/sparklog/internal/text/format"
)

func memoryNearLimit(a *analysis) (places []place) {
	for _, m := range a.memories() {
		resident := m.ProcessTreeJVMRSSMemory + m.ProcessTreePythonRSSMemory + m.ProcessTreeOtherRSSMemory
		live := float64(m.OnHeapUnifiedMemory) >= nearLimitManaged*float64(m.heap) || m.MajorGCTime >= nearLimitMajorGC
		var what, change string
		var peak, limit int64
		switch {
		case live && float64(m.JVMHeapMemory) >= nearLimitShare*float64(m.heap):
			what, peak, limit = "heap", m.JVMHeapMemory, m.heap
			change = fmt.Sprintf("Raise %s to about %s, or cache less.", m.setting, memorySetting(memoryHeadroom*float64(peak)))
		case m.container > 0 && float64(resident) >= nearLimitShare*float64(m.container):
			what, peak, limit = "container", resident, m.container
			change = fmt.Sprintf("Raise spark.executor.memoryOverhead by about %s.", memorySetting(float64(peak)/4))
		default:
			continue
		}
		text := fmt.Sprintf("Executor %s used %s of its %s of %s (%s). Losing it would mean doing its work again.",
			m.ID, format.Size(peak), what, format.Size(limit), format.Percent(float64(peak)/float64(limit)))
		places = append(places, place{cost{coreTime: nearLimitRisk * float64(m.TaskTime)}, text, "executors/", change})
	}
	return places
}

// memorySetting rounds up to a value for a setting.
func memorySetting(bytes float64) string { return fmt.Sprintf("%dg", int64(bytes)/gib+1) }
