package events

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

// Float is a number that is written as Java writes a double: 1.0, 2.5E7, "NaN".
type Float float64

// MarshalJSON writes f in Java's notation.
func (f Float) MarshalJSON() ([]byte, error) { return appendFloat(nil, &f), nil }

// UnmarshalJSON reads a number, or a string that spells one.
func (f *Float) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*f = 0
		return nil
	}
	v, err := strconv.ParseFloat(string(bytes.Trim(data, `"`)), 64)
	if err != nil {
		return fmt.Errorf("want a number, found %.40q", data)
	}
	*f = Float(v)
	return nil
}

func appendFloat(b []byte, f *Float) []byte {
	v := float64(*f)
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return append(b, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(b, `"-Infinity"`...)
	case size == 0 || 1e-3 <= size && size < 1e7:
		return withFraction(strconv.AppendFloat(b, v, 'f', -1, 64), len(b))
	}
	var scratch [32]byte
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(scratch[:0], v, 'E', -1, 64), []byte("E"))
	power, _ := strconv.Atoi(string(exponent))
	b = withFraction(append(b, digits...), len(b))
	return appendInt(append(b, 'E'), power)
}

func withFraction(b []byte, start int) []byte {
	if bytes.IndexByte(b[start:], '.') < 0 {
		return append(b, ".0"...)
	}
	return b
}

func (d *Decoder) scanFloat(s string, f *Float) string { return d.scanOddValue(s, f) }
