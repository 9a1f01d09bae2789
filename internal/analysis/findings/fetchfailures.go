package findings

import "github.com/sparklog/sparklog/internal/text/format"

func fetchFailures(a *analysis) (places []place) {
	for _, s := range a.stages {
		if lost := a.waste.byFetch[s]; lost != nil {
			places = append(places, s.place(a.work(lost.coreTime),
				"Check the disks and the load of the hosts that serve the shuffle. Raise spark.shuffle.io.maxRetries and "+
					"spark.network.timeout; with dynamic allocation, use a shuffle service or shuffle tracking.",
				"%s failed, and %s ran again to replace the data. %s",
				format.Counted(lost.failed, "task"), format.Counted(lost.repeated, "earlier task"), lost.message))
		}
	}
	return places
}
