package pages

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
)

// sortedWindow returns rows[from:to] of the rows as they would be if sorted by
// number and then text, either of which may be nil. Equal rows keep their order.
// It takes linear time, which sorting 100,000 applications to show 50 would not.
func sortedWindow[R any](rows []R, number func(R) int64, text func(R) string, falling bool, from, to int) []R {
	s := sorter{keys: make([]sortKey, len(rows)), sign: 1}
	if falling {
		s.sign = -1
	}
	if text != nil {
		s.texts = make([]string, len(rows))
	}
	for i, row := range rows {
		s.keys[i].row = i
		if text != nil {
			s.texts[i] = text(row)
		}
		if number != nil {
			s.keys[i].number = number(row)
		} else {
			s.keys[i].number = textPrefix(s.texts[i])
		}
	}
	s.narrow(0, len(rows), from, to)
	window := make([]R, to-from)
	for i, key := range s.keys[from:to] {
		window[i] = rows[key.row]
	}
	return window
}

type sortKey struct {
	number int64
	row    int
}

type sorter struct {
	keys  []sortKey
	texts []string // by row
	sign  int
}

func (s *sorter) compare(a, b sortKey) int {
	order := cmp.Compare(a.number, b.number)
	if order == 0 && s.texts != nil {
		order = compareFold(s.texts[a.row], s.texts[b.row])
	}
	if order == 0 {
		return a.row - b.row
	}
	return s.sign * order
}

// narrow is a quicksort of keys[lo:hi] that leaves alone what lies outside keys[from:to].
func (s *sorter) narrow(lo, hi, from, to int) {
	if hi <= from || to <= lo {
		return
	}
	keys := s.keys[lo:hi]
	if len(keys) <= 2*(to-from)+16 {
		slices.SortFunc(keys, s.compare)
		return
	}
	// A sample tells roughly where the window lies. A pivot just past it, on the side
	// where most keys are, drops them all in one pass.
	sample := make([]sortKey, min(255, len(keys)/4))
	for i := range sample {
		sample[i] = keys[rand.IntN(len(keys))]
	}
	slices.SortFunc(sample, s.compare)
	at, margin := (max(from, lo)-lo)*len(sample)/len(keys), len(sample)/16+1
	if at < len(sample)/2 {
		at += margin
	} else {
		at -= margin
	}
	pivot, split := sample[at], 0
	for i, key := range keys {
		// Most keys differ from the pivot in their number, which spares the call.
		if key.number != pivot.number && (key.number < pivot.number) == (s.sign > 0) || key.number == pivot.number && s.compare(key, pivot) < 0 {
			keys[i], keys[split] = keys[split], key
			split++
		}
	}
	s.narrow(lo, lo+split, from, to)
	s.narrow(lo+split, hi, from, to)
}

// textPrefix is a number that sorts as the start of a text does, and so settles most comparisons.
func textPrefix(text string) (prefix int64) {
	for i := range min(7, len(text)) {
		prefix |= int64(lowerASCII(text[i])) << (48 - 8*i)
	}
	return prefix
}

// compareFold ignores the case of ASCII letters.
func compareFold(a, b string) int {
	if a == b {
		return 0
	}
	for len(a) >= 8 && len(b) >= 8 && a[:8] == b[:8] {
		a, b = a[8:], b[8:]
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			if order := int(lowerASCII(a[i])) - int(lowerASCII(b[i])); order != 0 {
				return order
			}
		}
	}
	return len(a) - len(b)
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
