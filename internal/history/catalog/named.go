package catalog

import (
	"errors"
	"strings"

	"github.com/sparklog/sparklog/eventlog"
)

// Unusable returns why the only source is no event log, if it is a single file and is none.
// Someone who names one file wants to hear that, rather than see an empty list.
func (c *Catalog) Unusable() error {
	if len(c.Sources) != 1 {
		return nil
	}
	e := c.entry(c.Sources[0].Location())
	if e == nil || e.Attempt != nil || e.Retry || e.log.InProgress {
		return nil
	}
	return errors.New(Explain(eventlog.Skipped{Path: e.log.Path, Reason: e.Reason}))
}

// Explain gives a skipped file's path and reason, naming it once though some reasons begin with it.
func Explain(skipped eventlog.Skipped) string {
	return skipped.Path + ": " + strings.TrimPrefix(skipped.Reason, skipped.Path+": ")
}
