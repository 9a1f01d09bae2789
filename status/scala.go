package status

import (
	"cmp"
	"slices"
)

// Two of Spark's answers depend on the order in which a Scala hash collection
// happens to iterate. These functions give the same order.

// sortAsHashMap orders accumulators as they lie in a mutable.HashMap with n entries.
func sortAsHashMap(accumulators []Accumulator, n int) {
	buckets := uint32(16)
	for n >= int(buckets/4*3) {
		buckets *= 2
	}
	place := func(a Accumulator) uint64 {
		hash := uint32(a.ID) ^ uint32(a.ID)>>16
		return uint64(hash%buckets)<<32 | uint64(hash)
	}
	slices.SortFunc(accumulators, func(a, b Accumulator) int { return cmp.Compare(place(a), place(b)) })
}

// inSetOrder returns stages as an immutable.Set of their ids yields them,
// which decides the stage that is named when several tie for a metric's maximum.
func inSetOrder(stages []*stageValues) []*stageValues {
	if len(stages) <= 4 { // small sets keep the order of insertion
		return stages
	}
	return appendTrie(nil, stages, 0)
}

// appendTrie walks a hash trie of five bits a level: a node's own items, then its children.
func appendTrie(ordered, stages []*stageValues, shift int) []*stageValues {
	var branches [32][]*stageValues
	for _, stage := range stages {
		h := uint32(stage.id)
		h += ^(h << 9)
		h ^= h >> 14
		h += h << 4
		h ^= h >> 10
		branches[h>>shift&31] = append(branches[h>>shift&31], stage)
	}
	for _, branch := range branches {
		if len(branch) == 1 || shift >= 30 {
			ordered = append(ordered, branch...)
		}
	}
	for _, branch := range branches {
		if len(branch) > 1 && shift < 30 {
			ordered = appendTrie(ordered, branch, shift+5)
		}
	}
	return ordered
}
