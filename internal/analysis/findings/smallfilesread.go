package findings

import (
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
	"github.com/sparklog/sparklog/internal/text/format"
)

func smallFilesRead(a *analysis) (places []place) {
	for _, scan := range a.operators(plan.Scan) {
		files := scan.Total(plan.FilesRead).Value
		bytes := scan.Total(plan.BytesRead)
		if !areSmall(files, bytes) {
			continue
		}
		places = append(places, operatorPlace(scan, a.work(min(float64(files)*fileReadTime, a.queryTaskTime(scan))),
			"Compact the table into files of about 128 MiB (OPTIMIZE in Delta, rewrite_data_files in Iceberg), "+
				"and fix the job that writes it.",
			"%s read %s of %s on average", facts.Label(scan.Name()), format.Counted(files, "file"), format.Size(bytes.Value/files)))
	}
	return places
}

func areSmall(files int64, bytes events.Opt[int64]) bool {
	return files > smallFileCount && bytes.Valid && bytes.Value/files < smallFileBytes
}
