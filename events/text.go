package events

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// Text is a long string that is seldom read, such as a plan's description.
// A borrowing [Decoder] leaves it quoted until String is called.
type Text struct {
	text   string
	quoted bool
}

// TextOf returns s as a Text.
func TextOf(s string) Text { return Text{text: s} }

func (t Text) String() string {
	if !t.quoted {
		return t.text
	}
	// Of a string with a bad escape, this gives what precedes it.
	text, _ := jsontext.AppendUnquote(make([]byte, 0, len(t.text)), t.text)
	return string(text)
}

// Equal reports whether t and other hold the same string.
func (t Text) Equal(other Text) bool { return t.String() == other.String() }

// AppendJSON appends t as a JSON string, without decoding it if it is still quoted.
func (t Text) AppendJSON(b []byte) []byte {
	if t.quoted {
		return append(b, t.text...)
	}
	return jsonstr.Append(b, t.text)
}

// MarshalJSON writes a string.
func (t Text) MarshalJSON() ([]byte, error) { return jsonstr.Append(nil, t.String()), nil }

// UnmarshalJSON reads a string.
func (t *Text) UnmarshalJSON(data []byte) error {
	*t = Text{}
	return json.Unmarshal(data, &t.text, lenient)
}

func appendText(b []byte, t *Text) []byte { return jsonstr.Append(b, t.String()) }

func (d *Decoder) scanText(s string, t *Text) string {
	n := jsonstr.Length(s)
	if n == 0 {
		return failed
	}
	if d.borrow {
		*t = Text{s[:n], true}
		return s[n:]
	}
	text, ok := d.unquote(s[:n])
	if !ok {
		return failed
	}
	t.text = strings.Clone(text)
	return s[n:]
}
