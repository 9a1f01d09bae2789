package events

import (
	"bytes"
	"encoding/binary"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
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
	b = jsonstr.Append(append(b, `{"Event":`...), e.EventName())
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

// appendInt is small enough to be inlined: most of a task's numbers are 0.
func appendInt[T int | int64](b []byte, n T) []byte {
	if n == 0 {
		return append(b, '0')
	}
	return appendNonzero(b, int64(n))
}

func appendNonzero(b []byte, n int64) []byte {
	if uint64(n) >= 1e8 {
		return appendLongInt(b, n)
	}
	digits := eightDigits(uint64(n))
	zeros := bits.TrailingZeros64(digits) / 8
	return binary.LittleEndian.AppendUint64(b, (digits|asciiZeros)>>(8*zeros))[:len(b)+8-zeros]
}

func appendLongInt(b []byte, n int64) []byte {
	if n < 0 {
		return strconv.AppendInt(b, n, 10)
	}
	return binary.LittleEndian.AppendUint64(appendNonzero(b, n/1e8), eightDigits(uint64(n%1e8))|asciiZeros)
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
		b = append(jsonstr.Append(b, m[i].Key), ':')
		b = appendValue(b, &m[i].Value)
	}
	return append(b, '}')
}
