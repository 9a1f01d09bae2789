package events

import (
	"encoding/json"
	"unsafe"

	"github.com/sparklog/sparklog/internal/jsonstr"
)

const editedBits = 11

// A TextEditor rewrites every text of built-in events, as redaction does. It remembers
// its results, because logs repeat their texts. It is for one goroutine at a time.
type TextEditor struct {
	// Rewrite returns the new form of a text, and must always give the same for the same arguments. For a field, key
	// is the field's JSON key. For a value in a [Map], object is the map's JSON key. For a Map's key, both are empty.
	Rewrite func(object, key, text string) string
	// Shortest is the length below which the text of a field is left as it is.
	Shortest int
	// SkipPlans leaves each [Text] as it is. Plans are most of many logs, and a caller that keeps few can edit those itself.
	SkipPlans bool

	changed bool // the first pass found a text to rewrite
	writing bool // the second pass copies the event and rewrites it
	edited  [1 << editedBits]struct{ object, key, text, result string }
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

func (x *TextEditor) field(key string, text *string) {
	if len(*text) > 0 && len(*text) >= x.Shortest {
		x.text("", key, text)
	}
}

func (x *TextEditor) text(object, key string, text *string) {
	if len(*text) > maxCachedLength {
		x.set(text, x.Rewrite(object, key, *text))
		return
	}
	// A Decoder interns strings, so an address stands for a text. Hashing the text in its place doubles the time of Edit.
	address := uintptr(unsafe.Pointer(unsafe.StringData(*text))) + uintptr(unsafe.Pointer(unsafe.StringData(key)))
	last := &x.edited[uint64(address)*0x9E3779B97F4A7C15>>(64-editedBits)]
	if last.text != *text || last.key != key || last.object != object {
		last.object, last.key, last.text, last.result = object, key, *text, x.Rewrite(object, key, *text)
	}
	x.set(text, last.result)
}

func (x *TextEditor) set(text *string, result string) {
	if result != *text {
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
