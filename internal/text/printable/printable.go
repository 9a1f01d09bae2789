// Package printable keeps text from a log from acting on a terminal.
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
		if ' ' <= r && r <= '~' || r == '\n' || r == '\t' || !acts(r, size) {
			dst = append(dst, text[:size]...)
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, r)
		}
		text = text[size:]
	}
	return dst
}

// acts counts in a byte that is not UTF-8, which a terminal may take for a control.
func acts(r rune, size int) bool {
	return r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
