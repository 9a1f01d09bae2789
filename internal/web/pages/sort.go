package pages

import (
	"cmp"
	"slices"
	"strconv"
	"sync/atomic"
)

// A rowOrder is the result of sorting a table.
type rowOrder struct {
	column  string
	falling bool
	indexes []int32
}

// minCachedRows is the length from which a table's order is worth keeping.
const minCachedRows = 1000

// order returns the indexes of rows, sorted by the column's number and then by its text in any letter case. Ties keep their order.
//
// It starts from the cached order if that may be this table's, since sorting what is already sorted takes linear time.
// The cache is only a starting point: a stale order, or another table's, changes the time taken and never the result.
func (c *column[R]) order(rows []R, falling bool, cache *atomic.Pointer[rowOrder]) []int32 {
	numbers, texts := mapped(rows, c.number), mapped(rows, c.text)
	indexes := make([]int32, len(rows))
	for i := range indexes {
		indexes[i] = int32(i)
	}
	if last := cache.Load(); last != nil && last.column == c.title && last.falling == falling && len(last.indexes) == len(rows) {
		copy(indexes, last.indexes)
	}
	slices.SortFunc(indexes, func(a, b int32) (order int) {
		if numbers != nil {
			order = cmp.Compare(numbers[a], numbers[b])
		}
		if order == 0 && texts != nil && texts[a] != texts[b] {
			order = compareFold(texts[a], texts[b])
		}
		if falling {
			order = -order
		}
		return cmp.Or(order, int(a-b))
	})
	if len(rows) >= minCachedRows {
		cache.Store(&rowOrder{c.title, falling, indexes})
	}
	return indexes
}

// compareFold compares texts, ignoring the case of ASCII letters.
func compareFold(a, b string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] && lowerASCII(a[i]) != lowerASCII(b[i]) {
			return cmp.Compare(lowerASCII(a[i]), lowerASCII(b[i]))
		}
	}
	return len(a) - len(b)
}

// executorNumber sorts executor 9 before executor 10, and the driver before both.
func executorNumber(id string) int64 {
	if id == "" || id[0] > '9' { // spares the cost of an error
		return -1
	}
	n, _ := strconv.ParseInt(id, 10, 64) // others then sort by their text
	return n
}

func lowerASCII(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}
