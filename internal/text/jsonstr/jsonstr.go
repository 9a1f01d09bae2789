// Package jsonstr finds, checks and writes JSON strings, which are most of a log's bytes.
package jsonstr

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// Append quotes s as Spark does: upper-case hex, characters above U+FFFF
// as surrogate pairs, and nothing else escaped that JSON allows bare.
// A byte that is not UTF-8 becomes U+FFFD, because Spark would refuse the whole log.
func Append(b []byte, s string) []byte {
	b = append(slices.Grow(b, len(s)+2), '"')
	for {
		n := PlainPrefix(s)
		b = append(b, s[:n]...)
		if n == len(s) {
			return append(b, '"')
		}
		r, size := utf8.DecodeRuneInString(s[n:])
		s = s[n+size:]
		switch {
		case r < utf8.RuneSelf && shortEscapes[r] != 0:
			b = append(b, '\\', shortEscapes[r])
		case r < ' ':
			b = appendEscape(b, r)
		case r > 0xFFFF:
			high, low := utf16.EncodeRune(r)
			b = appendEscape(appendEscape(b, high), low)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
}

var shortEscapes = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

func appendEscape(b []byte, r rune) []byte {
	const hex = "0123456789ABCDEF"
	return append(b, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

// PlainPrefix counts the leading bytes of s that are ASCII and need no escape.
// It tests eight at a time: most of a log's string bytes are plain.
func PlainPrefix(s string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; len(s)-n >= 8; n += 8 {
		w := load64(s[n:])
		// A borrow can mark a byte wrongly, but only after one that is marked rightly.
		if marks := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs; marks != 0 {
			return n + bits.TrailingZeros64(marks)/8
		}
	}
	for n < len(s) && ' ' <= s[n] && s[n] < utf8.RuneSelf && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

func load64(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// Length returns the length, with its quotes, of the string that s begins with, or 0.
func Length(s string) int {
	if len(s) == 0 || s[0] != '"' {
		return 0
	}
	for end := 1; ; {
		next := strings.IndexByte(s[end:], '"')
		if next < 0 {
			return 0
		}
		end += next + 1
		backslashes := 0
		for s[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}

// Valid reports whether quoted is one JSON string, in UTF-8. For a plan, with an
// escape on every line, it takes a quarter of the library's time.
func Valid(quoted []byte) bool {
	// With a copy in place of unsafe, BenchmarkValid takes 3.5 times the CPU time.
	rest, opened := strings.CutPrefix(unsafe.String(unsafe.SliceData(quoted), len(quoted)), `"`)
	for opened {
		if rest = rest[PlainPrefix(rest):]; rest == `"` {
			return true
		}
		if len(rest) < 2 || rest[0] != '\\' || rest[1] != 'n' && rest[1] != '"' && rest[1] != '\\' {
			break
		}
		rest = rest[2:]
	}
	return opened && jsontext.Value(quoted).IsValid()
}
