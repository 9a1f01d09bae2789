package pages

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// sortedWindow returns rows[from:to] of the rows sorted by number and then text, either of which may be nil.
func sortedWindow[R any](rows []R, number func(R) int64, text func(R) string, falling bool, from, to int) []R {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b R) (order int) {
		if falling {
			a, b = b, a
		}
		if number != nil {
			order = cmp.Compare(number(a), number(b))
		}
		if order == 0 && text != nil {
			order = strings.Compare(strings.ToLower(text(a)), strings.ToLower(text(b)))
		}
		return order
	})
	return rows[from:to]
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
