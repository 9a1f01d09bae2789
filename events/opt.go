package events

import "github.com/go-json-experiment/json"

// Opt is a value that may be absent. The zero Opt is absent.
type Opt[T any] struct {
	Value T
	Valid bool
}

// Some returns an Opt that holds v.
func Some[T any](v T) Opt[T] { return Opt[T]{v, true} }

// Or returns the value, or fallback if it is absent.
func (o Opt[T]) Or(fallback T) T {
	if o.Valid {
		return o.Value
	}
	return fallback
}

// IsZero reports whether the value is absent.
func (o Opt[T]) IsZero() bool { return !o.Valid }

// MarshalJSON writes the value, or null.
func (o Opt[T]) MarshalJSON() ([]byte, error) {
	if !o.Valid {
		return []byte("null"), nil
	}
	return json.Marshal(&o.Value, lenient)
}

// UnmarshalJSON reads a value, or null.
func (o *Opt[T]) UnmarshalJSON(data []byte) error {
	*o = Opt[T]{Valid: string(data) != "null"}
	return json.Unmarshal(data, &o.Value, lenient)
}
