package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"caf\u00e9 \u65e5\u672c": "caf\u00e9 \u65e5\u672c",
		"\x1b]0;title\a":         `\u001b]0;title\u0007`,
		"a\tb\r\n":               `a\u0009b\u000d\u000a`,
		"\u009b2J \x9b2J":        `\u009b2J \ufffd2J`,
		"\u202egnp.exe":          `\u202egnp.exe`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		encoded, _ := json.Marshal(text)
		shown := Append(nil, encoded)
		var back string
		if err := json.Unmarshal(shown, &back); err != nil || back != text || strings.ContainsFunc(string(shown), unicode.IsControl) {
			t.Fatalf("%q is shown as %q: %v", text, shown, err)
		}
	})
}
