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

// A mender makes the line of one event fit for Spark, and changes no more than it must.
type mender struct {
	line  []byte
	event events.Event
	out   *pipeline.Output
}

func (m *mender) change(line []byte, format string, args ...any) {
	m.line = line
	m.out.Note(ChangedLine, "changed: "+fmt.Sprintf(format, args...))
}

func (m *mender) mend(appID string) error {
	if !utf8.Valid(m.line) {
		m.change([]byte(string(bytes.Runes(m.line))), "bytes that are not UTF-8 are replaced")
	}
	if start, ok := m.event.(*events.ApplicationStart); ok && start.AppID == "" {
		named := *start
		named.AppID = appID
		line, err := events.Append(nil, &named)
		if err != nil {
			return err
		}
		m.change(line, "the application had no id, and is given %s", appID)
	}
	m.limitDepth()
	return errors.Join(m.fillKeys(), m.putNameFirst())
}

// putNameFirst serves Spark's listing, which knows its four events by their first bytes.
func (m *mender) putNameFirst() error {
	switch m.event.(type) {
	case *events.LogStart, *events.ApplicationStart, *events.ApplicationEnd, *events.EnvironmentUpdate:
	default:
		return nil
	}
	name := `"` + m.event.EventName() + `"`
	if bytes.HasPrefix(m.line, []byte(`{"Event":`+name)) {
		return nil
	}
	var members object
	if err := unmarshal(m.line, &members); err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(member events.Entry[jsontext.Value]) bool { return member.Key == "Event" })
	members = append(object{{Key: "Event", Value: []byte(name)}}, members...)
	m.change(objectText(members), "it now begins with the event's name, which is how Spark's listing finds it")
	return nil
}

// limitDepth empties the values that nest too deep. In a query plan, whose nodes
// lie at even depths, those are the last node's lists of children and metrics.
func (m *mender) limitDepth() {
	if bytes.Count(m.line, []byte("{"))+bytes.Count(m.line, []byte("[")) <= maxDepth {
		return
	}
	const emptiedDepth = maxDepth - 1
	var kept []byte
	depth, deepest, from := 0, 0, 0
	for i := 0; i < len(m.line); i++ {
		switch m.line[i] {
		case '"':
			for i++; m.line[i] != '"'; i++ {
				if m.line[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			if depth++; depth == emptiedDepth {
				kept = append(kept, m.line[from:i+1]...)
			}
			deepest = max(deepest, depth)
		case '}', ']':
			if depth--; depth == emptiedDepth-1 {
				from = i
			}
		}
	}
	if deepest > maxDepth {
		m.change(append(kept, m.line[from:]...), "values nest %d deep and Spark reads %d, so the deepest are left out", deepest, maxDepth)
	}
}
