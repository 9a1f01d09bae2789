package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/events"
)

// sparkNeeds holds the keys that we can do without and Spark 4.1 cannot. They were
// found by giving its JsonProtocol real events with one key removed at a time.
var sparkNeeds = setOf(
	"Log Urls", "name", "addresses", "Removed Reason", "Metrics Updated", "Stage ID", "Stage Attempt ID", "Discovery Script", "Vendor",
	"Exception", "Class Name", "Description", "Declaring Class", "Line Number", "Method Name", "Shuffle ID", "Map ID", "Reduce ID",
	"Block ID", "Status", "Storage Level", "Disk Size", "Memory Size", "Number of Cached Partitions",
	"Executor Deserialize Time", "Executor Run Time", "JVM GC Time", "Result Serialization Time", "Result Size",
	"Disk Bytes Spilled", "Memory Bytes Spilled", "Bytes Read", "Bytes Written", "Shuffle Bytes Written", "Shuffle Write Time",
	"Fetch Wait Time", "Local Blocks Fetched", "Remote Blocks Fetched", "Remote Bytes Read",
)

func setOf(keys ...string) map[string]bool {
	set := map[string]bool{}
	for _, key := range keys {
		set[key] = true
	}
	return set
}

var null = []byte("null")

// fillKeys adds a default value for each key that Spark needs and the
// line lacks or has as null. Only the events of Spark's core, whose names have no
// package, are read so strictly.
func (r *repairer) fillKeys() error {
	if _, unknown := r.event.(*events.Unknown); unknown || strings.Contains(r.event.EventName(), ".") {
		return nil
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	full, err := events.Append((*buffer)[:0], r.event)
	*buffer = full
	if err != nil || bytes.Equal(full, r.line) {
		return err
	}
	if countNeeded(r.line) >= countNeeded(full) && bytes.Count(r.line, null) <= bytes.Count(full, null) {
		return nil
	}
	var f filler
	line := f.fill(r.line, full)
	for _, key := range []string{"Port", "Block ID"} { // Spark refuses an empty one too
		if slices.Contains(f.keys, key) {
			return fmt.Errorf("it has no value for %q, which Spark needs", key)
		}
	}
	if f.err == nil && len(f.keys) > 0 {
		slices.Sort(f.keys)
		r.change(line, "Spark needs a value for %q, and is given an empty one", slices.Compact(f.keys))
	}
	return f.err
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// countNeeded counts a line's keys that are in sparkNeeds. For nearly every line of an older Spark, that avoids comparing key by key.
func countNeeded(line []byte) (n int) {
	for {
		colon := bytes.IndexByte(line, ':')
		if colon < 0 {
			return n
		}
		if key, ok := bytes.CutSuffix(line[:colon], []byte(`"`)); ok && sparkNeeds[string(key[bytes.LastIndexByte(key, '"')+1:])] {
			n++
		}
		line = line[colon+1:]
	}
}

// A filler copies values from an event's full form into its line, and keeps the keys that only the line has.
type filler struct {
	keys []string // those it has filled
	err  error
}

func (f *filler) fill(value, full jsontext.Value) jsontext.Value {
	switch kind := value.Kind(); {
	case kind != full.Kind():
	case kind == '[':
		var items, fullItems []jsontext.Value
		f.err = errors.Join(f.err, unmarshal(value, &items), unmarshal(full, &fullItems))
		filled := []byte{'['}
		for i, item := range items {
			if len(items) == len(fullItems) {
				item = f.fill(item, fullItems[i])
			}
			filled = append(append(filled, item...), ',')
		}
		return append(bytes.TrimSuffix(filled, []byte(",")), ']')
	case kind == '{':
		var members, fullMembers object
		f.err = errors.Join(f.err, unmarshal(value, &members), unmarshal(full, &fullMembers))
		return objectText(f.fillMembers(members, fullMembers))
	}
	return value
}

func (f *filler) fillMembers(members, fullMembers object) object {
	places := make(map[string]int, len(members))
	for i, member := range members {
		places[member.Key] = i
	}
	for _, full := range fullMembers {
		switch i, present := places[full.Key]; {
		case !present && sparkNeeds[full.Key]:
			members, f.keys = append(members, full), append(f.keys, full.Key)
		case !present:
		case members[i].Value.Kind() == 'n' && full.Value.Kind() != 'n':
			members[i], f.keys = full, append(f.keys, full.Key)
		default:
			members[i].Value = f.fill(members[i].Value, full.Value)
		}
	}
	return members
}

// An object is JSON's, with its members in order and their values as written.
type object = events.Map[jsontext.Value]

func unmarshal(text []byte, into any) error {
	return json.Unmarshal(text, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func objectText(members object) []byte {
	text := []byte{'{'}
	for _, member := range members {
		text, _ = jsontext.AppendQuote(text, member.Key) // it replaces invalid UTF-8, the only fault possible
		text = append(append(append(text, ':'), member.Value...), ',')
	}
	return append(bytes.TrimSuffix(text, []byte(",")), '}')
}
