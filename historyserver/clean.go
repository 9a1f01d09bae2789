package historyserver

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/history/cleaner"
)

// clean runs the cleaner, if it is on, over the source that is logDirectory. locations are the sources as they were named.
// Someone who looks at an archive, on a machine whose settings turn the cleaner on for a cluster's logs, must not lose it.
func (s *Server) clean(ctx context.Context, locations []string, logDirectory string) {
	if s.cleaner == nil {
		return
	}
	var directory string
	for i, source := range s.sources {
		if canonical(locations[i]) == canonical(logDirectory) {
			directory = strings.TrimSuffix(source.Location(), "/") + "/"
		} else {
			s.logger.Warn("the cleaner leaves this source alone, since it is not "+conf.HistoryLogDirectory.Key(),
				"source", source.Location())
		}
	}
	if directory == "" {
		return
	}
	<-s.listed
	s.cleaner.Run(ctx, s.cache.Visit, func() (candidates []cleaner.Candidate) {
		for _, app := range s.catalog.Applications() {
			for _, attempt := range app.Attempts {
				// That leaves out a log that is itself a source, and the members of zips.
				inDirectory := attempt.Log[:strings.LastIndex(attempt.Log, "/")+1] == directory
				if log := s.catalog.Log(attempt); inDirectory && log != nil {
					candidates = append(candidates, cleaner.Candidate{Log: log, Completed: attempt.Completed && !log.InProgress})
				}
			}
		}
		return candidates
	})
}

// canonical makes the usual spellings of one location equal.
func canonical(location string) string {
	absolute, _ := filepath.Abs(strings.TrimPrefix(location, "file:"))
	return cmp.Or(absolute, location)
}
