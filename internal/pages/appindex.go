package pages

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/insight"
)

// An appIndex keeps what the list sorts and filters by in one record for each
// attempt, laid out in the order of the list. Reading the same from attempts
// that are scattered over the heap took 90 ms for 100,000, nearly all in cache misses.
//
// It never decides what is listed, so it cannot show what a provider hides.
type appIndex struct {
	mu      sync.Mutex
	records map[*apps.Attempt]*appRecord // a provider replaces an attempt that changes
	head    appRecord
	longest int // of the lists asked for

	listed []*apps.Application // scratch space
	latest []*apps.Attempt
}

type appRecord struct {
	attempt *apps.Attempt
	next    *appRecord // what followed it last time, which spares a look in the map

	outcome            unique.Handle[insight.Outcome]
	start, duration    int64
	lastHeard          int64 // the time of the last event, or else of the last change to the log
	completed, damaged bool

	words                     string                // the name, user and id, in lower case
	name, user, version       unique.Handle[string] // the first two in lower case
	jobs, held, busy, logSize int64
}

// An appRow is an application, with the record of its latest attempt.
type appRow struct {
	*appRecord
	application *apps.Application
}

// rows returns the applications that keep accepts.
func (x *appIndex) rows(applications iter.Seq[*apps.Application], keep func(*appRecord) bool) []appRow {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.listed, x.latest = slices.AppendSeq(x.listed[:0], applications), x.latest[:0]
	for _, application := range x.listed { // alone in a loop, its cache misses overlap
		x.latest = append(x.latest, application.Latest())
	}
	if x.longest = max(x.longest, len(x.listed)); x.records == nil || len(x.records) > x.longest+x.longest/2 {
		x.records, x.head.next = make(map[*apps.Attempt]*appRecord, len(x.listed)), nil // drops those of attempts that are gone
	}
	rows, record := make([]appRow, 0, len(x.listed)), &x.head
	for i, attempt := range x.latest {
		if record.next == nil || record.next.attempt != attempt {
			if record.next = x.records[attempt]; record.next == nil {
				record.next = newAppRecord(attempt)
				x.records[attempt] = record.next
			}
		}
		if record = record.next; keep(record) {
			rows = append(rows, appRow{record, x.listed[i]})
		}
	}
	return rows
}

// notRead is the outcome of a finished application whose events have not been summed up yet.
const notRead insight.Outcome = "not read yet"

func newAppRecord(a *apps.Attempt) *appRecord {
	r := &appRecord{
		attempt: a, start: a.StartTime, lastHeard: a.LastUpdated,
		completed: a.Completed, damaged: a.Problems > 0, version: unique.Make(a.SparkVersion), logSize: a.LogSize,
	}
	outcome := insight.Running
	if s := a.Summary; s != nil {
		outcome, r.duration, r.lastHeard = s.Outcome, s.Duration, s.LastEventTime
		r.jobs, r.held, r.busy = int64(s.Jobs), s.CoreTimeHeld, share(s.CoreTimeBusy, s.CoreTimeHeld)
	}
	if a.Completed && outcome == insight.Running { // any summary is from before its end
		outcome = notRead
	}
	r.outcome = unique.Make(outcome)
	if a.StartTime > 0 && a.EndTime > 0 {
		r.duration = max(0, a.EndTime-a.StartTime)
	}
	r.name, r.user = unique.Make(strings.ToLower(a.Name)), unique.Make(strings.ToLower(a.User))
	r.words = r.name.Value() + " " + r.user.Value() + " " + strings.ToLower(a.ID)
	return r
}

// outcomeAt does as [insight.Summary.At] does.
func (r *appRecord) outcomeAt(now time.Time) insight.Outcome {
	if r.outcome.Value() == insight.Running && now.UnixMilli()-r.lastHeard > insight.SilenceLimit.Milliseconds() {
		return insight.Silent
	}
	return r.outcome.Value()
}
