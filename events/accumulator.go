package events

import (
	"errors"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// Accumulable is an accumulator's share from one task, and its total so far.
type Accumulable struct {
	ID                int64       `json:"ID" spark:"required"`
	Name              Opt[string] `json:"Name,omitzero"`
	Update            AccumValue  `json:"Update,omitzero"`
	Value             AccumValue  `json:"Value,omitzero"`
	Internal          bool        `json:"Internal"`
	CountFailedValues bool        `json:"Count Failed Values"`
	Metadata          string      `json:"Metadata,omitzero"` // "sql" for a query's metric
}

// TaskMetricPrefix begins the name of each accumulator that repeats a field of [TaskMetrics].
const TaskMetricPrefix = "internal.metrics."

// AccumValue is an accumulator's value. Spark writes a number for a task metric
// and a string for anything else. The zero AccumValue is absent.
type AccumValue struct {
	kind   accumKind
	number int64
	text   string
}

type accumKind uint8

const (
	accumAbsent accumKind = iota
	accumNumber
	accumDigits // a string that spells number, held without allocating
	accumString
	accumJSON // anything else, such as the block lists of old releases
)

// AccumNumber returns the value of an accumulator whose name begins with [TaskMetricPrefix].
func AccumNumber(n int64) AccumValue { return AccumValue{kind: accumNumber, number: n} }

// AccumString returns the value of any other accumulator.
func AccumString(s string) AccumValue {
	if n, err := strconv.ParseInt(s, 10, 64); err == nil && strconv.FormatInt(n, 10) == s {
		return AccumValue{kind: accumDigits, number: n}
	}
	return AccumValue{kind: accumString, text: s}
}

// IsZero reports whether the value is absent.
func (v AccumValue) IsZero() bool { return v.kind == accumAbsent }

// Equal reports whether v and other are written alike.
func (v AccumValue) Equal(other AccumValue) bool { return v == other }

// Int64 returns the value if it is an integer, whether written as a number or a string.
func (v AccumValue) Int64() (int64, bool) {
	return v.number, v.kind == accumNumber || v.kind == accumDigits
}

func (v AccumValue) String() string {
	if n, ok := v.Int64(); ok {
		return strconv.FormatInt(n, 10)
	}
	return v.text
}

// MarshalJSON implements [json.Marshaler].
func (v AccumValue) MarshalJSON() ([]byte, error) { return appendAccumValue(nil, &v), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (v *AccumValue) UnmarshalJSON(data []byte) error {
	if n, err := strconv.ParseInt(string(data), 10, 64); err == nil {
		*v = AccumNumber(n)
		return nil
	}
	switch value := jsontext.Value(data); value.Kind() {
	case 'n':
		*v = AccumValue{}
		return nil
	case '"':
		var s string
		err := json.Unmarshal(data, &s, lenient)
		*v = AccumString(s)
		return err
	default:
		value = value.Clone()
		err := value.Compact(lenient)
		*v = AccumValue{kind: accumJSON, text: string(value)}
		return err
	}
}

func appendAccumValue(b []byte, v *AccumValue) []byte {
	switch v.kind {
	case accumNumber:
		return appendInt(b, v.number)
	case accumDigits:
		return append(appendInt(append(b, '"'), v.number), '"')
	case accumString:
		return jsonstr.Append(b, v.text)
	case accumJSON:
		return append(b, v.text...)
	}
	return append(b, "null"...)
}

func (d *Decoder) scanAccumValue(s string, v *AccumValue) string {
	if len(s) > 2 && s[0] == '"' {
		if n, rest := scanInt64(s[1:]); len(rest) > 0 && rest[0] == '"' && (n != 0 || s[1] == '0') { // "-0" is no number's spelling
			v.kind, v.number = accumDigits, n
			return rest[1:]
		}
	} else if n, rest := scanInt64(s); len(rest) > 0 && (rest[0] == ',' || rest[0] == '}') {
		v.kind, v.number = accumNumber, n
		return rest
	}
	return d.scanOddValue(s, v)
}

// AccumUpdate is a value that the driver gave to an accumulator. It is written as a pair.
type AccumUpdate struct {
	ID, Value int64
}

// MarshalJSON implements [json.Marshaler].
func (u AccumUpdate) MarshalJSON() ([]byte, error) { return appendAccumUpdate(nil, &u), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (u *AccumUpdate) UnmarshalJSON(data []byte) error {
	var pair [2]int64
	if json.Unmarshal(data, &pair) != nil {
		return errors.New("want a pair of integers")
	}
	u.ID, u.Value = pair[0], pair[1]
	return nil
}

func appendAccumUpdate(b []byte, u *AccumUpdate) []byte {
	b = appendInt(append(b, '['), u.ID)
	b = appendInt(append(b, ','), u.Value)
	return append(b, ']')
}

func (*Decoder) scanAccumUpdate(s string, u *AccumUpdate) string {
	u.ID, s = scanInt64(expect(s, '['))
	u.Value, s = scanInt64(expect(s, ','))
	return expect(s, ']')
}

// IsTaskMetric reports whether the accumulator repeats a field of [TaskMetrics].
func (a *Accumulable) IsTaskMetric() bool { return strings.HasPrefix(a.Name.Value, TaskMetricPrefix) }
