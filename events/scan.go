package events

import (
	"bytes"
	stdjson "encoding/json"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

// The parts that the generated scanner is made of. Each takes the unread end of
// a line and returns what is left after one value. On unexpected input it returns
// failed, which nothing matches, so that callers need not check.
const failed = "\x00"

// maxScanDepth leaves deeper plans to the library, which holds the nesting limit.
const maxScanDepth = 2000

func expect(s string, c byte) string {
	if len(s) > 0 && s[0] == c {
		return s[1:]
	}
	return failed
}

func scanInt64(s string) (int64, string) {
	if len(s) == 0 {
		return 0, failed
	}
	n := uint64(s[0] - '0')
	if n > 9 {
		return scanNegative(s)
	}
	if n == 0 {
		return 0, s[1:]
	}
	i := 1
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		n = n*10 + uint64(s[i]-'0')
	}
	if i > 19 || int64(n) < 0 {
		return 0, failed
	}
	return int64(n), s[i:]
}

func scanNegative(s string) (int64, string) {
	if len(s) < 2 || s[0] != '-' || s[1] == '-' {
		return 0, failed
	}
	n, rest := scanInt64(s[1:])
	return -n, rest
}

func scanInt(s string) (int, string) {
	n, rest := scanInt64(s)
	return int(n), rest
}

func scanBool(s string) (bool, string) {
	if len(s) >= 5 {
		if s[:4] == "true" {
			return true, s[4:]
		}
		if s[:5] == "false" {
			return false, s[5:]
		}
	}
	return false, failed
}

func isNull(s string) bool { return len(s) >= 4 && s[:4] == "null" }

// closes reports whether an object ends here. sep is the byte that would precede its next key.
func closes(s string, sep byte) (rest string, ok bool) {
	if sep == '{' {
		return strings.CutPrefix(s, "{}")
	}
	return strings.CutPrefix(s, "}")
}

// skipMember passes over a key that the struct does not have, and its value.
func (d *Decoder) skipMember(s string, sep byte) string {
	s = expect(expect(s, sep), '"')
	_, s = d.cutValue(expect(expect(s[jsonstr.PlainPrefix(s):], '"'), ':'))
	return s
}

// cutValue has the library find the end of a value of any kind.
func (d *Decoder) cutValue(s string) (value []byte, rest string) {
	d.source = *bytes.NewBuffer(bytesOf(s))
	d.library.Reset(&d.source, lenient)
	value, err := d.library.ReadValue()
	if err != nil {
		return nil, failed
	}
	return value, s[d.library.InputOffset():]
}

// scanOddValue reads a value that is too rare to deserve a scanner of its own.
func (d *Decoder) scanOddValue(s string, into stdjson.Unmarshaler) string {
	value, rest := d.cutValue(s)
	if rest == failed || into.UnmarshalJSON(value) != nil {
		return failed
	}
	return rest
}

func (d *Decoder) scanRawMessage(s string, raw *stdjson.RawMessage) string {
	*raw = nil // or its last bytes, which another event may own, would be overwritten
	return d.scanOddValue(s, raw)
}

// A pool holds the events, or the list items, of one type that are borrowed.
type pool[T any] struct {
	items   []T
	pending []T // the items so far of lists that contain lists of T
}

// add returns an item that still holds its last value: whatever scans into it overwrites all of it.
func (p *pool[T]) add() *T {
	n := len(p.items)
	if n == cap(p.items) {
		p.items = slices.Grow(p.items, max(n, 8))
	}
	p.items = p.items[:n+1]
	return &p.items[n]
}

func (p *pool[T]) truncate(n int) { p.items = p.items[:n] }

// since returns the items added from start on: lent, or else copied and forgotten.
func (p *pool[T]) since(start int, borrow bool) []T {
	list := slices.Clip(p.items[start:])
	if !borrow {
		list = slices.Clone(list)
		p.truncate(start)
	}
	return list
}

func newEvent[T any](d *Decoder, p *pool[T]) *T {
	if d.borrow {
		return p.add()
	}
	return new(T)
}

type scanFunc[T any] func(*Decoder, string, *T) string

// scanEmpty reads null, or the empty list or object that is spelled empty.
func scanEmpty[T any](s, empty string) (list []T, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(s, empty); ok {
		return []T{}, rest, true
	}
	rest, ok = strings.CutPrefix(s, "null")
	return nil, rest, ok
}

func scanList[T any](d *Decoder, s string, p *pool[T], scanItem scanFunc[T]) ([]T, string) {
	if list, rest, ok := scanEmpty[T](s, "[]"); ok {
		return list, rest
	}
	start := len(p.items)
	for sep := byte('['); len(s) > 0 && s[0] == sep; sep = ',' {
		s = scanItem(d, s[1:], p.add())
	}
	if len(p.items) == start {
		return nil, failed
	}
	return p.since(start, d.borrow), expect(s, ']')
}

// scanTree is scanList for a type that contains lists of itself.
func scanTree[T any](d *Decoder, s string, p *pool[T], scanItem scanFunc[T]) ([]T, string) {
	if list, rest, ok := scanEmpty[T](s, "[]"); ok {
		return list, rest
	}
	if d.depth == maxScanDepth || expect(s, '[') == failed {
		return nil, failed
	}
	d.depth++
	first := len(p.pending)
	for sep := byte('['); len(s) > 0 && s[0] == sep; sep = ',' {
		// Deeper lists may move pending, but item stays valid where it was.
		var zero T
		n := len(p.pending)
		p.pending = append(p.pending, zero)
		item := &p.pending[n]
		s = scanItem(d, s[1:], item)
		p.pending[n] = *item
	}
	d.depth--
	start := len(p.items)
	p.items = append(p.items, p.pending[first:]...)
	p.pending = p.pending[:first]
	return p.since(start, d.borrow), expect(s, ']')
}

func scanMap[V any](d *Decoder, s string, p *pool[Entry[V]], scanValue scanFunc[V]) (Map[V], string) {
	if list, rest, ok := scanEmpty[Entry[V]](s, "{}"); ok {
		return list, rest
	}
	start := len(p.items)
	for sep := byte('{'); len(s) > 1 && s[0] == sep && s[1] == '"'; sep = ',' {
		entry := p.add()
		entry.Key, s = d.scanString(s[1:], siteMapKey)
		s = scanValue(d, expect(s, ':'), &entry.Value)
	}
	if len(p.items) == start {
		return nil, failed
	}
	return p.since(start, d.borrow), expect(s, '}')
}

// A memo is the last value of a field that repeats, with its text.
// One comparison of the text replaces up to 23 keys and numbers.
type memo[T any] struct {
	text  []byte
	value T
}

func (m *memo[T]) scan(d *Decoder, s string, v *T, scanValue scanFunc[T]) string {
	if n := len(m.text); n > 0 && len(s) >= n && s[:n] == string(m.text) {
		*v = m.value
		return s[n:]
	}
	rest := scanValue(d, s, v)
	if rest != failed {
		m.text, m.value = append(m.text[:0], s[:len(s)-len(rest)]...), *v
	}
	return rest
}
