package status

import (
	"cmp"
	"slices"
)

// Entities are kept in sorted slices: ids mostly arrive in order, and readers want them so.
type keyed[K cmp.Ordered] interface{ key() K }

func search[K cmp.Ordered, E keyed[K]](sorted []E, key K) (int, bool) {
	// Events are nearly always about the last few.
	for i := len(sorted) - 1; i >= max(0, len(sorted)-3); i-- {
		switch recent := sorted[i].key(); {
		case recent == key:
			return i, true
		case recent < key:
			return i + 1, false
		}
	}
	return slices.BinarySearchFunc(sorted, key, func(e E, key K) int { return cmp.Compare(e.key(), key) })
}

func find[K cmp.Ordered, E keyed[K]](sorted []E, key K) (entity E) {
	if i, ok := search(sorted, key); ok {
		return sorted[i]
	}
	return entity
}

// put adds entity, in place of any other with its key.
func put[K cmp.Ordered, E keyed[K]](sorted *[]E, entity E) {
	if i, ok := search(*sorted, entity.key()); ok {
		(*sorted)[i] = entity
	} else {
		*sorted = slices.Insert(*sorted, i, entity)
	}
}

func remove[K cmp.Ordered, E keyed[K]](sorted *[]E, key K) {
	if i, ok := search(*sorted, key); ok {
		*sorted = slices.Delete(*sorted, i, i+1)
	}
}

// addTo puts value in a sorted set.
func addTo[T cmp.Ordered](set *[]T, value T) {
	if i, ok := slices.BinarySearch(*set, value); !ok {
		*set = slices.Insert(*set, i, value)
	}
}

func takeFrom[T cmp.Ordered](set *[]T, value T) {
	if i, ok := slices.BinarySearch(*set, value); ok {
		*set = slices.Delete(*set, i, i+1)
	}
}
