package apps

import (
	"time"

	"github.com/sparklog/sparklog/eventlog"
)

// presumedDeadAfter is the silence after which a log in progress is taken for a killed driver's, which stays so for ever.
const presumedDeadAfter = 10 * time.Minute

// MayGrow reports whether log is in progress and has changed lately.
func MayGrow(log *eventlog.Log) bool {
	return log.InProgress && time.Since(log.ModTime) < presumedDeadAfter
}
