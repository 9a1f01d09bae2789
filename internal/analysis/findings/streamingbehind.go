package findings

import (
	"cmp"
	"fmt"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
)

func streamingBehind(a *analysis) (places []place) {
	for _, stream := range a.app.Streams {
		all := stream.Batches
		// A batch falls behind if rows came faster than it handled them, or, where
		// the source caps each batch and so hides that, if it left more unread.
		fellBehind := func(i int) bool {
			return all[i].InputRate > behindRatio*all[i].ProcessedRate || all[i].Backlog > all[i-1].Backlog
		}
		from := max(1, len(all)-behindWindow) // the first batch has no rate of arrival
		var behind int
		for i := from; i < len(all); i++ {
			if fellBehind(i) {
				behind++
			}
		}
		recent := len(all) - from
		if recent < behindBatches || float64(behind) < behindShare*float64(recent) {
			continue
		}
		for from > 1 && fellBehind(from-1) {
			from, recent, behind = from-1, recent+1, behind+1
		}
		first, last := all[from], all[len(all)-1]
		how := fmt.Sprintf("batches grew from %s to %s, and the last handled %.1f rows a second while %.1f arrived",
			millis(first.Duration), millis(last.Duration), last.ProcessedRate, last.InputRate)
		if last.Backlog > first.Backlog {
			how = fmt.Sprintf("its backlog grew from %s to %s offsets", format.Count(first.Backlog), format.Count(last.Backlog))
		}
		end := last.Time + last.Duration
		places = append(places, place{
			cost{coreTime: a.delay(float64(end-first.Time), first.Time, end).coreTime},
			fmt.Sprintf("Stream %s fell further behind in %d of its last %d batches: %s.",
				facts.Label(cmp.Or(stream.Name, stream.ID)), behind, recent, how),
			"StreamingQuery/",
			"Add cores and source partitions, raise a cap such as maxOffsetsPerTrigger, or make each row cheaper. " +
				"For a stateful query, check that a watermark bounds the state.",
		})
	}
	return places
}
