package findings

import (
	"cmp"
	"fmt"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
)

var lossChanges = map[facts.Loss]string{
	facts.OutOfMemory: "Raise spark.executor.memoryOverhead if the container was killed, or spark.executor.memory if the JVM ran out; " +
		"or use more, smaller partitions.",
	facts.Killed: "Signal 9 most often comes from the kernel when memory is short: raise spark.executor.memoryOverhead, " +
		"and look in the host's kernel log.",
	facts.Preempted: "Set spark.decommission.enabled and spark.storage.decommission.enabled, so that data moves off in time; " +
		"or run on capacity that is not preempted.",
	facts.Crashed: "Read the end of the executor's own log. An external shuffle service keeps its shuffle data when it goes.",
}

func executorsLost(a *analysis) (places []place) {
	for _, e := range a.app.Executors {
		lost := a.waste.byExecutor[e]
		if lost == nil {
			continue
		}
		loss := facts.LossOf(e.RemoveReason)
		text := fmt.Sprintf("Executor %s on %s was lost (%s) after %s, which failed %s and undid %d more: %s",
			e.ID, e.Hostname(), loss, millis(e.RemoveTime-e.AddTime), format.Counted(lost.failed, "task"), lost.repeated,
			cmp.Or(facts.Headline(e.RemoveReason), "no reason was given"))
		places = append(places, place{a.work(lost.coreTime), text, "executors/", lossChanges[loss]})
	}
	return places
}
