package eventlog

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// Spark checks a few values as it reads a log. If a check fails, Spark rejects the whole
// log or silently ignores the rest of it, so no such value may be written.

// placeholderPort is for a block manager that listens on none. Spark demands one above 0.
const placeholderPort = 1

var (
	// uuid also takes an empty id, as Spark does.
	uuid    = regexp.MustCompile(`^([[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12})?$`)
	blockID = regexp.MustCompile(`^(rdd_\d+_\d+$|broadcast_\d|taskresult_\d|shuffle|input-|temp_|test_|cache_|python|log_)`)
)

// identity is the application attempt that a log is of.
type identity struct{ appID, attemptID string }

// makeReadable returns e in a form that Spark can read, or an error if there is none. Other queues
// are reading e, so a change makes a copy.
func (id identity) makeReadable(e events.Event) (events.Event, error) {
	switch e := e.(type) {
	case *events.TaskStart:
		return e, checkLocality(&e.Task)
	case *events.TaskGettingResult:
		return e, checkLocality(&e.Task)
	case *events.TaskEnd:
		if e.Reason.BlockManager.Valid {
			e = new(*e)
			fixAddress(&e.Reason.BlockManager.Value)
		}
		return e, cmp.Or(checkLocality(&e.Task), checkReason(e.Reason.Reason))
	case *events.JobEnd:
		if result := e.Result.Result; result != "" && result != events.JobSucceeded && result != events.JobFailed {
			return e, unreadable("job result", result, "JobSucceeded or JobFailed")
		}
	case *events.ApplicationStart:
		if e.AppID == "" { // Spark would not list the log
			e = new(*e)
			e.AppID, e.AttemptID = id.appID, cmp.Or(e.AttemptID, id.attemptID)
		}
		return e, nil
	case *events.BlockManagerAdded:
		e = new(*e)
		fixAddress(&e.ID)
		return e, nil
	case *events.BlockManagerRemoved:
		e = new(*e)
		fixAddress(&e.ID)
		return e, nil
	case *events.BlockUpdated:
		if !blockID.MatchString(e.Block.BlockID) {
			return e, unreadable("block id", e.Block.BlockID, "one such as rdd_4_0 or broadcast_1")
		}
		e = new(*e)
		fixAddress(&e.Block.BlockManager)
		return e, nil
	case *events.QueryStarted:
		return e, checkQueryIDs(e.ID, e.RunID)
	case *events.QueryProgress:
		return e, checkQueryIDs(e.Progress.ID, e.Progress.RunID)
	case *events.QueryIdle:
		return e, checkQueryIDs(e.ID, e.RunID)
	case *events.QueryTerminated:
		return e, checkQueryIDs(e.ID, e.RunID)
	}
	return e, nil
}

func fixAddress(id *events.BlockManagerID) {
	id.Port = max(id.Port, placeholderPort)
	if strings.Contains(id.Host, ":") && !strings.HasPrefix(id.Host, "[") {
		id.Host = "[" + id.Host + "]"
	}
}

func checkLocality(task *events.TaskInfo) error {
	switch task.Locality {
	case "", "PROCESS_LOCAL", "NODE_LOCAL", "NO_PREF", "RACK_LOCAL", "ANY":
		return nil
	}
	return unreadable("locality", task.Locality, "PROCESS_LOCAL, NODE_LOCAL, NO_PREF, RACK_LOCAL or ANY")
}

func checkReason(reason string) error {
	switch reason {
	case "", events.Success, events.Resubmitted, events.FetchFailed, events.ExceptionFailure, events.TaskResultLost,
		events.TaskKilled, events.TaskCommitDenied, events.ExecutorLostFailure, events.UnknownReason:
		return nil
	}
	return unreadable("task end reason", reason, "one of package events' constants, such as ExceptionFailure")
}

func checkQueryIDs(ids ...string) error {
	for _, id := range ids {
		if !uuid.MatchString(id) {
			return unreadable("streaming query id", id, "a UUID")
		}
	}
	return nil
}

func unreadable(what, value, want string) error {
	return fmt.Errorf("a log with the %s %.80q cannot be read by Spark: want %s", what, value, want)
}
