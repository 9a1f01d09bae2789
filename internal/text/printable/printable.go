// Package printable escapes text from a log, so that it is safe to print on a terminal.
//
// Control characters, and those that reorder a line, are written as JSON writes
// an escape, so JSON stays valid and keeps its meaning.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes text safe to show within one line.
func Line(text string) string { return layout.Replace(Lines(text)) }

var layout = strings.NewReplacer("\n", `\u000a`, "\t", `\u0009`)

// Lines makes text safe to show, and keeps its line feeds and tabs.
func Lines(text string) string { return string(Append(nil, []byte(text))) }

// Append is [Lines] for bytes.
func Append(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if ' ' <= r && r <= '~' || r == '\n' || r == '\t' || !needsEscape(r, size) {
			dst = append(dst, text[:size]...)
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		text = text[size:]
	}
	return dst
}

// needsEscape reports whether a terminal may take a character for a control. That includes a byte that is not UTF-8.
func needsEscape(r rune, size int) bool {
	return r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
