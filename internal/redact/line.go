package redact

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// lenient accepts what real logs hold: Spark 2 wrote the JVM's default charset.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Line redacts every string in a line of JSON, and returns line itself if none changes. line is never modified.
// A damaged line that may hold a secret is cut at the damage, since keys can no longer be told from values.
func Line(line []byte, r *conf.Redactor) []byte {
	if !r.MayRedact(line) {
		return line
	}
	w := lineWalker{line: line, redactor: r, in: jsontext.NewDecoder(bytes.NewBuffer(line), lenient)}
	if !w.value(name{}, name{}) || len(bytes.TrimSpace(line[w.offset():])) > 0 {
		w.replace(w.offset(), len(line), nil)
	}
	if !w.changed {
		return line
	}
	return append(w.edited, line[w.done:]...)
}

// A lineWalker reads a line from left to right, and copies it only if it must.
type lineWalker struct {
	line     []byte
	redactor *conf.Redactor
	in       *jsontext.Decoder

	foreign bool // the event is of no type known here
	changed bool
	edited  []byte // stands for line[:done]
	done    int
}

func (w *lineWalker) offset() int { return int(w.in.InputOffset()) }

func (w *lineWalker) replace(start, end int, with []byte) {
	w.edited = append(append(w.edited, w.line[w.done:start]...), with...)
	w.done, w.changed = end, true
}

// A name is an object's key, unquoted.
type name struct {
	text   []byte
	hinted bool // its value may be a secret, whatever that is
}

// value walks the next value, which has key in object, and reports whether it is whole.
func (w *lineWalker) value(object, key name) bool {
	kind := w.in.PeekKind()
	if kind != '{' && kind != '[' || holdsSettings(string(object.text)) {
		_, ok := w.scalar(object, key)
		return ok
	}
	_, err := w.in.ReadToken()
	var label name                                               // in {"name":"DB_PASSWORD","value":…}, the name is the value's key
	for end := kind + 2; err == nil && w.in.PeekKind() != end; { // in ASCII, } and ] come two after { and [
		var ok bool
		if kind == '[' {
			ok = w.value(object, key)
		} else if member, whole := w.scalar(name{}, name{}); whole {
			ok = w.member(key, member, &label)
		}
		if !ok {
			return false
		}
	}
	if err == nil {
		_, err = w.in.ReadToken()
	}
	return err == nil
}

// member walks the value of one of object's keys.
func (w *lineWalker) member(object, key name, label *name) (ok bool) {
	isString := w.in.PeekKind() == '"'
	switch {
	case isString && string(key.text) == "Event" && object.text == nil:
		var event name
		event, ok = w.scalar(object, key)
		w.foreign = events.Registered(&events.Unknown{Name: string(event.text)})
	case isString && (string(key.text) == "name" || string(key.text) == "key"):
		*label, ok = w.scalar(object, key)
	case string(key.text) == "value" && label.hinted:
		ok = w.value(object, *label)
	default:
		ok = w.value(object, key)
	}
	return ok
}

// scalar reads a key, a string, a number or a setting of any type, redacts it, and returns what it said.
func (w *lineWalker) scalar(object, key name) (_ name, ok bool) {
	read, err := w.in.ReadValue()
	if err != nil {
		return name{}, false
	}
	end := w.offset()
	written := w.line[end-len(read) : end] // the decoder's own slice does not outlive its next call
	if written[0] != '"' && !holdsSettings(string(object.text)) {
		return name{}, true
	}
	said := name{unquote(written), w.redactor.MayRedact(written)}
	if said.hinted || key.hinted || object.hinted {
		text := string(said.text)
		redact := Value
		if w.foreign {
			redact = foreignValue
		}
		if shown := redact(w.redactor, string(object.text), string(key.text), text); shown != text {
			w.replace(end-len(written), end, jsonstr.Append(nil, shown))
		}
	}
	return said, true
}

// unquote returns what a JSON string says, and any other value as it is written.
func unquote(value []byte) []byte {
	if !bytes.HasPrefix(value, []byte(`"`)) {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it replaces invalid UTF-8, the only fault possible here
	return text
}
