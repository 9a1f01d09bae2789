package findings

import (
	"cmp"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
)

func largeBroadcast(a *analysis) (places []place) {
	for exchange := range a.operators(func(name string) bool { return strings.Contains(name, "BroadcastExchange") }) {
		bytes, _ := exchange.metric("data size", "data size (bytes)")
		if bytes < largeBroadcastBytes {
			continue
		}
		collect := exchange.sum("time to collect", "time to collect (ms)")
		send := exchange.sum("time to build", "time to broadcast", "time to build (ms)", "time to broadcast (ms)")
		// Collecting includes computing the rows, which any join would need.
		time := send + min(collect, second*float64(bytes)/collectRate)
		places = append(places, exchange.place(a.delay(time, exchange.query.SubmissionTime, cmp.Or(exchange.query.CompletionTime, a.end)),
			"Broadcast fewer columns and rows; or drop the broadcast hint, or lower spark.sql.autoBroadcastJoinThreshold, "+
				"so that the join is shuffled.",
			"the driver took %s to collect, build and send a broadcast of %s", millis(collect+send), format.Bytes(bytes)))
	}
	return places
}
