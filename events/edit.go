package events

import (
	"encoding/json"
	"unsafe"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// The sizes of a TextEditor's two caches, as powers of two.
const (
	textBits  = 12
	entryBits = 10
)

// maxRemembered is how many bytes of text a TextEditor takes into its caches before it empties them.
const maxRemembered = 512 << 10

// A TextEditor rewrites every text of built-in events, as redaction does. It remembers
// its results, because logs repeat their texts. It is for one goroutine at a time.
type TextEditor struct {
	// Rewrite returns the new form of a text, and must always give the same for the same arguments. For a field, key
	// is the field's JSON key. For a value in a [Map], object is the map's JSON key. A Map's key comes with neither.
	// A text that is kept when it comes with neither must be kept in every field.
	Rewrite func(object, key, text string) string
	// Shortest is the length below which the text of a field is left as it is.
	Shortest int
	// SkipPlans leaves each [Text] as it is. Plans are most of many logs, and a caller that keeps few can edit those itself.
	SkipPlans bool
	// SkipInternal leaves each internal [Accumulable] as it is, for a caller that takes only their numbers. They are most
	// of a task's texts.
	SkipInternal bool

	changed bool // the first pass found a text to rewrite
	writing bool // the second pass copies the event and rewrites it

	remembered int
	kept       [1 << textBits]string
	entries    [1 << entryBits]mapEntry
}

// Edit returns e itself if no text of it changes, and otherwise a copy. Other events than the built-in ones never change.
func (x *TextEditor) Edit(e Event) Event {
	x.changed, x.writing = false, false
	x.event(e)
	if !x.changed {
		return e
	}
	x.writing = true
	return x.event(e)
}

// address stands for a text in the caches, since a Decoder interns its strings.
// Comparing the texts in its place made opening a log 5% slower.
func address(s string) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.StringData(s)))) }

func slot(address uint64, bits int) uint64 { return address * 0x9E3779B97F4A7C15 >> (64 - bits) }

func same(a, b string) bool { return address(a) == address(b) && len(a) == len(b) }

// isKept is the quick test of a field. It is small enough to be inlined.
func (x *TextEditor) isKept(text string) bool {
	return len(text) < x.Shortest || same(x.kept[slot(address(text), textBits)], text)
}

// field edits a text that isKept did not find. Each cache has two slots for a text, so that two common ones do not evict each other.
func (x *TextEditor) field(key string, text *string) {
	at := slot(address(*text), textBits)
	switch {
	case same(x.kept[at^1], *text):
	case x.Rewrite("", "", *text) != *text:
		x.set(text, x.Rewrite("", key, *text))
	case len(*text) <= maxCachedLength:
		x.makeRoom(*text)
		x.kept[at], x.kept[at^1] = *text, x.kept[at]
	}
}

// A mapEntry is the arguments of a call of Rewrite, and its result.
type mapEntry struct{ object, key, text, result string }

func (e *mapEntry) is(object, key, text string) bool {
	return same(e.text, text) && same(e.key, key) && same(e.object, object)
}

func (x *TextEditor) text(object, key string, text *string) {
	at := slot(address(*text)+address(key)*31, entryBits)
	switch first, second := &x.entries[at], &x.entries[at^1]; {
	case first.is(object, key, *text):
		x.set(text, first.result)
	case second.is(object, key, *text):
		x.set(text, second.result)
	case len(*text) > maxCachedLength:
		x.set(text, x.Rewrite(object, key, *text))
	default:
		x.makeRoom(*text)
		*first, *second = mapEntry{object, key, *text, x.Rewrite(object, key, *text)}, *first
		x.set(text, first.result)
	}
}

func (x *TextEditor) makeRoom(text string) {
	x.remembered += len(text)
	if x.remembered > maxRemembered {
		x.remembered = len(text)
		clear(x.kept[:])
		clear(x.entries[:])
	}
}

func (x *TextEditor) set(text *string, result string) {
	if !same(result, *text) && result != *text {
		x.changed = true
		if x.writing {
			*text = result
		}
	}
}

func (x *TextEditor) editText(object, key string, t *Text) {
	if x.SkipPlans {
		return
	}
	text := t.String()
	x.text(object, key, &text)
	if x.writing {
		*t = TextOf(text)
	}
}

func (x *TextEditor) editAccumValue(object, key string, v *AccumValue) {
	if v.text != "" {
		x.editAccumText(object, key, v)
	}
}

// editAccumText, like editRawMessage, turns JSON that it rewrites into a string, which is sure to be valid.
func (x *TextEditor) editAccumText(object, key string, v *AccumValue) {
	text := v.text
	x.text(object, key, &text)
	if text != v.text {
		*v = AccumString(text)
	}
}

func (x *TextEditor) editRawMessage(object, key string, raw *json.RawMessage) {
	text := string(*raw)
	x.text(object, key, &text)
	if text != string(*raw) {
		*raw = jsonstr.Append(nil, text)
	}
}
