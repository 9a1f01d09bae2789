package compare

import "slices"

// A pair is one query in both runs. It lacks a side if only one run has it.
type pair struct{ before, after *query }

// matchKeys are the ways to recognize a query, the surest first.
// Line numbers move, and a query that was edited keeps only its name.
var matchKeys = []func(*query) string{
	func(q *query) string { return q.label + "\n" + q.plan.shape },
	func(q *query) string { return q.kind },
	func(q *query) string { return q.plan.shape },
	func(q *query) string { return q.label },
}

// match pairs queries that are alike in the order in which they ran.
func match(before, after []*query) []pair {
	pairs, left := make([]pair, len(after)), slices.Clone(before)
	for i, q := range after {
		pairs[i].after = q
	}
	for _, keyOf := range matchKeys {
		waiting := map[string][]int{}
		for i, q := range left {
			key := keyOf(q)
			waiting[key] = append(waiting[key], i)
		}
		for i := range pairs {
			if pairs[i].before != nil {
				continue
			}
			if key := keyOf(pairs[i].after); len(waiting[key]) > 0 {
				first := waiting[key][0]
				pairs[i].before, left[first], waiting[key] = left[first], nil, waiting[key][1:]
			}
		}
		left = slices.DeleteFunc(left, func(q *query) bool { return q == nil })
	}
	for _, q := range left {
		pairs = append(pairs, pair{before: q})
	}
	return pairs
}
