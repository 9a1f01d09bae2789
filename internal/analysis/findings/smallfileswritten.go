package findings

import (
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
)

func smallFilesWritten(a *analysis) (places []place) {
	isWrite := func(name string) bool { return strings.Contains(name, "Execute") || strings.Contains(name, "Write") }
	for write := range a.operators(isWrite) {
		files, _ := write.metric("number of written files")
		bytes, known := write.metric("written output", "bytes of written output")
		if !known || !areSmall(files, bytes) {
			continue
		}
		change := fmt.Sprintf("Write about %s: before the write, repartition by the table's partition columns or add a REBALANCE hint; "+
			"and check maxRecordsPerFile.", format.Counted(bytes/partitionBytes+1, "file"))
		places = append(places, write.place(a.work(min(float64(files)*fileWriteTime, write.query.taskTime())), change,
			"it wrote %s of %s on average", format.Counted(files, "file"), format.Bytes(bytes/files)))
	}
	return places
}
