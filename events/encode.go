package events

import (
	"bytes"
	"encoding/binary"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Append appends e to dst as one line of JSON, without the line ending.
// It fails only for an [Unknown] event or a type of the caller's, and then returns dst unchanged.
func Append(dst []byte, e Event) ([]byte, error) {
	if line, ok := appendBuiltin(dst, e); ok {
		return line, nil
	}
	if e == nil {
		return dst, errors.New("cannot encode a nil event")
	}
	line, err := appendOther(dst, e)
	if err != nil {
		return dst, fmt.Errorf("cannot encode event %q: %w", e.EventName(), err)
	}
	return line, nil
}

func appendOther(b []byte, e Event) ([]byte, error) {
	if unknown, ok := e.(*Unknown); ok {
		if _, err := checkedName(unknown.JSON); err != nil {
			return nil, err
		}
		return appendRawMessage(b, (*stdjson.RawMessage)(&unknown.JSON)), nil
	}
	if e.EventName() == "" {
		return nil, errors.New("it has no name")
	}
	var buffer bytes.Buffer
	encoder := stdjson.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(e); err != nil {
		return nil, err
	}
	members, ok := bytes.CutPrefix(bytes.TrimSpace(buffer.Bytes()), []byte("{"))
	if !ok {
		return nil, fmt.Errorf("%T is not written as a JSON object", e)
	}
	b = appendString(append(b, `{"Event":`...), e.EventName())
	if len(members) > 1 {
		b = append(b, ',')
	}
	return append(b, members...), nil
}

// appendRawMessage keeps the value's bytes, unless they would break the line.
func appendRawMessage(b []byte, raw *stdjson.RawMessage) []byte {
	value := jsontext.Value(*raw)
	if !value.IsValid(lenient) {
		return append(b, "null"...)
	}
	if bytes.ContainsAny(value, "\r\n") {
		value = value.Clone()
		_ = value.Compact(lenient) // it is valid
	}
	return append(b, value...)
}

func appendInt[T int | int64](b []byte, n T) []byte {
	if uint64(n) < 10 {
		return append(b, '0'+byte(n))
	}
	if uint64(n) >= 1e8 {
		return appendLongInt(b, int64(n))
	}
	digits := eightDigits(uint64(n))
	zeros := bits.TrailingZeros64(digits) / 8
	return binary.LittleEndian.AppendUint64(b, (digits|asciiZeros)>>(8*zeros))[:len(b)+8-zeros]
}

func appendLongInt(b []byte, n int64) []byte {
	if n < 0 {
		return strconv.AppendInt(b, n, 10)
	}
	return binary.LittleEndian.AppendUint64(appendInt(b, n/1e8), eightDigits(uint64(n%1e8))|asciiZeros)
}

const asciiZeros = 0x3030303030303030

// eightDigits spreads n's decimal digits over eight bytes, the first lowest, by halving
// all groups at once. With strconv in its place, numbers took 40% of a task's encoding.
func eightDigits(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	high := fours * 10486 >> 20 & 0x0000007F0000007F // each divided by 100
	twos := high | (fours-100*high)<<16
	tens := twos * 103 >> 10 & 0x000F000F000F000F // each divided by 10
	return tens | (twos-10*tens)<<8
}

func appendList[T any](b []byte, list []T, appendItem func([]byte, *T) []byte) []byte {
	b = append(b, '[')
	for i := range list {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(b, &list[i])
	}
	return append(b, ']')
}

func appendMap[V any](b []byte, m Map[V], appendValue func([]byte, *V) []byte) []byte {
	b = append(b, '{')
	for i := range m {
		if i > 0 {
			b = append(b, ',')
		}
		b = append(appendString(b, m[i].Key), ':')
		b = appendValue(b, &m[i].Value)
	}
	return append(b, '}')
}

// appendString quotes s as Spark does: upper-case hex, characters above U+FFFF
// as surrogate pairs, and nothing else escaped that JSON allows bare.
// A byte that is not UTF-8 becomes U+FFFD, because Spark would refuse the whole log.
func appendString(b []byte, s string) []byte {
	b = append(slices.Grow(b, len(s)+2), '"')
	for {
		n := plainPrefix(s)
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

// plainPrefix counts the leading bytes of s that are ASCII and need no escape.
// It tests eight at a time: most of a log's string bytes are plain.
func plainPrefix(s string) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	n := 0
	for ; len(s)-n >= 8; n += 8 {
		w := load64(s[n:])
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&highs != 0 {
			break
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
