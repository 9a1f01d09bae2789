package findings

import (
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
)

func smallFilesRead(a *analysis) (places []place) {
	for scan := range a.operators(func(name string) bool { return strings.Contains(name, "Scan") }) {
		files, _ := scan.metric("number of files read", "number of result data files")
		bytes, known := scan.metric("size of files read", "total data file size (bytes)")
		if !known || !areSmall(files, bytes) {
			continue
		}
		places = append(places, scan.place(a.work(min(float64(files)*fileReadTime, scan.query.taskTime())),
			"Compact the table into files of about 128 MiB (OPTIMIZE in Delta, rewrite_data_files in Iceberg), "+
				"and mend the job that writes it.",
			"%s read %s of %s on average", facts.Label(scan.node().Name), format.Counted(files, "file"), format.Bytes(bytes/files)))
	}
	return places
}

func areSmall(files, bytes int64) bool { return files > smallFileCount && bytes/files < smallFileBytes }
