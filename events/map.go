package events

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Map is a JSON object that keeps its keys in order.
type Map[V any] []Entry[V]

// Entry is one key of a [Map] with its value.
type Entry[V any] struct {
	Key   string
	Value V
}

// Properties is a [Map] of strings, such as an application's settings.
type Properties = Map[string]

// MapOf returns m's entries in the order of their keys.
func MapOf[V any](m map[string]V) Map[V] {
	entries := make(Map[V], 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		entries = append(entries, Entry[V]{key, m[key]})
	}
	return entries
}

// Lookup returns key's value and whether it has one.
func (m Map[V]) Lookup(key string) (value V, ok bool) {
	for i := len(m) - 1; i >= 0; i-- { // of two equal keys, the later counts
		if m[i].Key == key {
			return m[i].Value, true
		}
	}
	return value, false
}

// Get returns key's value, or the zero value.
func (m Map[V]) Get(key string) V {
	value, _ := m.Lookup(key)
	return value
}

// MarshalJSON writes an object.
func (m Map[V]) MarshalJSON() ([]byte, error) {
	var err error
	b := appendMap(nil, m, func(b []byte, v *V) []byte {
		var value []byte
		if err == nil {
			value, err = json.Marshal(v, lenient)
		}
		return append(b, value...)
	})
	return b, err
}

// UnmarshalJSON reads an object, or null.
func (m *Map[V]) UnmarshalJSON(data []byte) error {
	in := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	switch open, err := in.ReadToken(); {
	case err != nil || open.Kind() == 'n':
		*m = nil
		return err
	case open.Kind() != '{':
		return fmt.Errorf("want an object, found %v", open.Kind())
	}
	for *m = (Map[V]{}); in.PeekKind() != '}'; {
		var entry Entry[V]
		if err := json.UnmarshalDecode(in, &entry.Key); err != nil {
			return err
		}
		if err := json.UnmarshalDecode(in, &entry.Value); err != nil {
			return err
		}
		*m = append(*m, entry)
	}
	return nil
}
