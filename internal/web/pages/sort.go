package pages

import (
	"maps"
	"slices"
	"strconv"

	"github.com/sparklog/sparklog/internal/quickselect"
)

// sortedWindow returns rows[from:to] of the rows as they would be if sorted by number and then
// text, either of which may be nil. Equal rows keep their order, and so do those that differ only in the
// case of ASCII letters. It takes linear time, which sorting 100,000 applications to show 50 would not.
func sortedWindow[R any](rows []R, number func(R) int64, text func(R) string, falling bool, from, to int) []R {
	s := sorter[R]{text: text, falling: falling}
	if number != nil {
		s.byKey(rows, from, to, number, func(tied []R, from, to int) { s.byText(tied, from, to, 0) })
	} else {
		s.byText(rows, from, to, 0)
	}
	return s.window
}

type sorter[R any] struct {
	text    func(R) string
	falling bool
	window  []R
}

// byKey passes to next, in order, each run of rows with one key that reaches into the window, and its share of the window.
func (s *sorter[R]) byKey(rows []R, from, to int, key func(R) int64, next func(tied []R, from, to int)) {
	if from == to {
		return
	}
	keys := make([]int64, len(rows))
	for i, row := range rows {
		if keys[i] = key(row); s.falling {
			keys[i] = ^keys[i]
		}
	}
	shuffled := slices.Clone(keys)
	lowest := quickselect.Nth(shuffled, from)
	highest := quickselect.Nth(shuffled[from:], to-1-from)
	runs, before := map[int64][]R{}, 0
	for i, key := range keys {
		if key < lowest {
			before++
		} else if key <= highest {
			runs[key] = append(runs[key], rows[i])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(runs)) {
		tied := runs[key]
		next(tied, max(0, from-before), min(len(tied), to-before))
		before += len(tied)
	}
}

// byText sorts rows whose texts agree up to an offset, by the first bytes at which they do not.
func (s *sorter[R]) byText(rows []R, from, to, offset int) {
	if s.text == nil || len(rows) < 2 {
		s.window = append(s.window, rows[from:to]...)
		return
	}
	common, longest := s.text(rows[0])[offset:], 0
	for _, row := range rows {
		text := s.text(row)[offset:]
		common, longest = commonPrefix(common, text), max(longest, len(text))
	}
	if longest == len(common) {
		s.window = append(s.window, rows[from:to]...)
		return
	}
	offset += len(common)
	key := func(row R) int64 { return textKey(s.text(row)[offset:]) }
	s.byKey(rows, from, to, key, func(tied []R, from, to int) { s.byText(tied, from, to, offset) })
}

// textKey is a number that sorts as the start of a text does.
func textKey(text string) int64 {
	n := min(7, len(text))
	key := int64(n)
	for i := range n {
		key |= int64(lowerASCII(text[i])) << (52 - 8*i)
	}
	return key
}

// commonPrefix ignores the case of ASCII letters.
func commonPrefix(a, b string) string {
	if a = a[:min(len(a), len(b))]; a != b[:len(a)] {
		for i := range len(a) {
			if lowerASCII(a[i]) != lowerASCII(b[i]) {
				return a[:i]
			}
		}
	}
	return a
}

func lowerASCII(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}

// executorNumber sorts executor 9 before executor 10, and the driver before both.
func executorNumber(id string) int64 {
	if id == "" || id[0] > '9' { // spares the cost of an error
		return -1
	}
	n, _ := strconv.ParseInt(id, 10, 64) // others then sort by their text
	return n
}
