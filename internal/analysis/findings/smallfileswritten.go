package findings

import (
	"fmt"

	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/internal/text/format"
)

func smallFilesWritten(a *analysis) (places []place) {
	for _, write := range a.operators(plan.Write, plan.FileWriter, plan.Command) {
		files, bytes := write.Total(plan.FilesWritten).Value, write.Total(plan.BytesWritten)
		if !areSmall(files, bytes) {
			continue
		}
		change := fmt.Sprintf("Write about %s: before the write, repartition by the table's partition columns or add a REBALANCE hint; "+
			"and check maxRecordsPerFile.", format.Counted(bytes.Value/partitionBytes+1, "file"))
		places = append(places, operatorPlace(write, a.work(min(float64(files)*fileWriteTime, a.queryTaskTime(write))), change,
			"it wrote %s of %s on average", format.Counted(files, "file"), format.Size(bytes.Value/files)))
	}
	return places
}
