package findings

import (
	"cmp"

	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/internal/text/format"
)

func largeBroadcast(a *analysis) (places []place) {
	for _, exchange := range a.operators(plan.Broadcast) {
		bytes, query := exchange.Total(plan.DataSize).Value, exchange.Plan.Query
		if bytes < largeBroadcastBytes {
			continue
		}
		collect := float64(exchange.Total(plan.CollectTime).Value)
		send := float64(exchange.Total(plan.BuildTime).Value) + float64(exchange.Total(plan.BroadcastTime).Value)
		// Collecting includes computing the rows, which any join would need.
		time := send + min(collect, second*float64(bytes)/collectRate)
		places = append(places, operatorPlace(exchange, a.delay(time, query.SubmissionTime, cmp.Or(query.CompletionTime, a.end)),
			"Broadcast fewer columns and rows; or drop the broadcast hint, or lower spark.sql.autoBroadcastJoinThreshold, "+
				"so that the join is shuffled.",
			"the driver took %s to collect, build and send a broadcast of %s", millis(collect+send), format.Size(bytes)))
	}
	return places
}
