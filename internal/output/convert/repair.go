package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/pipeline"
)

// maxDepth is how deep Spark's JSON parser lets values nest.
const maxDepth = 1000

// A repairer changes the line of one event so that Spark can read it, and changes no more than it must.
type repairer struct {
	line  []byte
	event events.Event
	out   *pipeline.Output
}

func (r *repairer) change(line []byte, format string, args ...any) {
	r.line = line
	r.out.Report(ChangedLine, "changed: "+fmt.Sprintf(format, args...))
}

func (r *repairer) repair(appID string) error {
	if !utf8.Valid(r.line) {
		r.change([]byte(string(bytes.Runes(r.line))), "bytes that are not UTF-8 are replaced")
	}
	if start, ok := r.event.(*events.ApplicationStart); ok && start.AppID == "" {
		named := *start
		named.AppID = appID
		line, err := events.Append(nil, &named)
		if err != nil {
			return err
		}
		r.change(line, "the application had no id, and is given %s", appID)
	}
	r.limitDepth()
	return errors.Join(r.fillKeys(), r.putNameFirst())
}

// putNameFirst moves the "Event" key to the front. Spark's listing recognizes its four events by their first bytes.
func (r *repairer) putNameFirst() error {
	switch r.event.(type) {
	case *events.LogStart, *events.ApplicationStart, *events.ApplicationEnd, *events.EnvironmentUpdate:
	default:
		return nil
	}
	name := `"` + r.event.EventName() + `"`
	if bytes.HasPrefix(r.line, []byte(`{"Event":`+name)) {
		return nil
	}
	var members object
	if err := unmarshal(r.line, &members); err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(member events.Entry[jsontext.Value]) bool { return member.Key == "Event" })
	members = append(object{{Key: "Event", Value: []byte(name)}}, members...)
	r.change(objectText(members), "it now begins with the event's name, which is how Spark's listing finds it")
	return nil
}

// limitDepth empties the values that nest too deep. In a query plan, whose nodes
// lie at even depths, those are the last node's lists of children and metrics.
func (r *repairer) limitDepth() {
	if bytes.Count(r.line, []byte("{"))+bytes.Count(r.line, []byte("[")) <= maxDepth {
		return
	}
	const emptiedDepth = maxDepth - 1
	var kept []byte
	depth, deepest, from := 0, 0, 0
	for i := 0; i < len(r.line); i++ {
		switch r.line[i] {
		case '"':
			for i++; r.line[i] != '"'; i++ {
				if r.line[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
			if depth == emptiedDepth {
				kept = append(kept, r.line[from:i+1]...)
			}
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
			if depth == emptiedDepth-1 {
				from = i
			}
		}
	}
	if deepest > maxDepth {
		r.change(append(kept, r.line[from:]...), "values nest %d deep and Spark reads %d, so the deepest are left out", deepest, maxDepth)
	}
}
