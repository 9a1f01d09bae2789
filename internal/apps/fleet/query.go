package fleet

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Measure is the figure that a ranking is sorted by.
type Measure string

// The measures.
const (
	CoreHours     Measure = "coreHours"
	IdleCoreHours Measure = "idleCoreHours"
	Failures      Measure = "failures"
)

// DefaultPeriod is the period of a query that gives none.
const DefaultPeriod = "30d"

const (
	defaultLimit = 20
	maxLimit     = 1000
	day          = 24 * time.Hour
)

// Query selects the runs that ended, or were last heard of, in a period.
type Query struct {
	From, To time.Time // a zero time is no bound; To is not included
	By       Measure
	Limit    int       // rows of each ranking
	Now      time.Time // tells a running application from a silent one
}

// ParseQuery reads the parameters period (36h, 7d or all), from and to (dates in UTC, both included), by and limit.
func ParseQuery(params url.Values, now time.Time) (q Query, err error) {
	q = Query{By: Measure(cmp.Or(params.Get("by"), string(CoreHours))), Limit: defaultLimit, Now: now}
	if q.By != CoreHours && q.By != IdleCoreHours && q.By != Failures {
		return q, fmt.Errorf("by is %q, and must be %s, %s or %s", q.By, CoreHours, IdleCoreHours, Failures)
	}
	if text := params.Get("limit"); text != "" {
		if q.Limit, err = strconv.Atoi(text); err != nil || q.Limit < 1 || q.Limit > maxLimit {
			return q, fmt.Errorf("limit is %q, and must be from 1 to %d", text, maxLimit)
		}
	}
	if q.From, err = parseDate(params, "from", 0); err != nil {
		return q, err
	}
	if q.To, err = parseDate(params, "to", day); err != nil {
		return q, err
	}
	period := params.Get("period")
	switch {
	case !q.To.IsZero() && !q.From.Before(q.To):
		return q, fmt.Errorf("from (%s) is after to (%s)", params.Get("from"), params.Get("to"))
	case period != "" && !q.From.IsZero():
		return q, fmt.Errorf("period (%s) and from (%s) cannot both be given", period, params.Get("from"))
	case period == "all" || !q.From.IsZero():
		return q, nil
	}
	length, err := parsePeriod(cmp.Or(period, DefaultPeriod))
	q.From = cmp.Or(q.To, now).Add(-length)
	return q, err
}

func parseDate(params url.Values, name string, offset time.Duration) (time.Time, error) {
	text := params.Get(name)
	if text == "" {
		return time.Time{}, nil
	}
	date, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return date, fmt.Errorf("%s is %q, and must be a date such as 2026-03-31", name, text)
	}
	return date.Add(offset), nil
}

func parsePeriod(text string) (time.Duration, error) {
	for suffix, unit := range map[string]time.Duration{"h": time.Hour, "d": day} {
		if digits, ok := strings.CutSuffix(text, suffix); ok {
			if n, err := strconv.ParseUint(digits, 10, 16); err == nil && n > 0 {
				return time.Duration(n) * unit, nil
			}
		}
	}
	return 0, fmt.Errorf("period is %q, and must be hours (36h), days (7d) or all", text)
}

func (q Query) covers(millis int64) bool {
	t := time.UnixMilli(millis)
	return !t.Before(q.From) && (q.To.IsZero() || t.Before(q.To))
}
