package status

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/events"
)

// Entities are kept in sorted slices: ids mostly arrive in order, and readers want them so.
type keyed[K cmp.Ordered] interface{ key() K }

// maxShift is how many items one insertion or removal may move. Beyond it, a
// list's changes are gathered in a map and applied together before the next read.
const maxShift = 512

// edits holds the changes to a sorted list that are not yet in it.
type edits[K cmp.Ordered, E any] struct {
	list    *[]E
	key     func(E) K
	changes map[K]events.Opt[E] // an absent value is a removal
	counted counted
}

type editList interface{ apply(*App) }

func (e *edits[K, E]) apply(a *App) {
	merged := make([]E, 0, len(*e.list)+len(e.changes))
	for _, item := range *e.list {
		if _, changed := e.changes[e.key(item)]; !changed {
			merged = append(merged, item)
		}
	}
	for _, change := range e.changes {
		if change.Valid {
			merged = append(merged, change.Value)
		}
	}
	slices.SortFunc(merged, func(x, y E) int { return cmp.Compare(e.key(x), e.key(y)) })
	*e.list = merged
	a.recount(&e.counted, 0)
	delete(a.edits, e.list)
}

// applyEdits brings up to date the list at an address. The listener calls it before it walks one.
func (a *App) applyEdits(list any) {
	if e := a.edits[list]; e != nil {
		e.apply(a)
	}
}

func (a *App) applyAllEdits() {
	for _, e := range a.edits {
		e.apply(a)
	}
}

func editsOf[K cmp.Ordered, E any](a *App, list *[]E) (e *edits[K, E]) {
	if len(*list) > maxShift && len(a.edits) > 0 {
		e, _ = a.edits[list].(*edits[K, E])
	}
	return e
}

func search[K cmp.Ordered, E any](sorted []E, key func(E) K, wanted K) (int, bool) {
	// Events are nearly always about the last few.
	for i := len(sorted) - 1; i >= max(0, len(sorted)-3); i-- {
		switch recent := key(sorted[i]); {
		case recent == wanted:
			return i, true
		case recent < wanted:
			return i + 1, false
		}
	}
	return slices.BinarySearchFunc(sorted, wanted, func(e E, wanted K) int { return cmp.Compare(key(e), wanted) })
}

func lookup[K cmp.Ordered, E any](a *App, list *[]E, key func(E) K, wanted K) events.Opt[E] {
	if e := editsOf[K](a, list); e != nil {
		if change, ok := e.changes[wanted]; ok {
			return change
		}
	}
	if i, ok := search(*list, key, wanted); ok {
		return events.Some((*list)[i])
	}
	return events.Opt[E]{}
}

// edit sets the item with a key, or removes it if item is absent.
func edit[K cmp.Ordered, E any](a *App, list *[]E, key func(E) K, at K, item events.Opt[E]) {
	if had := lookup(a, list, key, at).Valid; item.Valid && !had {
		a.size += itemsSize[E](1)
	} else if had && !item.Valid {
		a.size -= itemsSize[E](1)
	}
	e := editsOf[K](a, list)
	if e == nil {
		switch i, found := search(*list, key, at); {
		case !found && !item.Valid:
			return
		case found && item.Valid:
			(*list)[i] = item.Value
			return
		case len(*list)-i <= maxShift && found:
			*list = slices.Delete(*list, i, i+1)
			return
		case len(*list)-i <= maxShift:
			*list = slices.Insert(*list, i, item.Value)
			return
		}
		if a.edits == nil {
			a.edits = map[any]editList{}
		}
		e = &edits[K, E]{list: list, key: key, changes: map[K]events.Opt[E]{}}
		a.edits[list] = e
	}
	e.changes[at] = item
	if !item.Valid {
		if _, listed := search(*list, key, at); !listed {
			delete(e.changes, at)
		}
	}
	a.recount(&e.counted, mapSize(e.changes))
}

// itemsSize is what edit counts for n items, with room to grow.
func itemsSize[E any](n int) int64 { return int64(n) * sizeOf[E]() * 5 / 4 }

func find[K cmp.Ordered, E keyed[K]](a *App, list *[]E, key K) E {
	return lookup(a, list, E.key, key).Value
}

// put adds entity, in place of any other with its key.
func put[K cmp.Ordered, E keyed[K]](a *App, list *[]E, entity E) {
	edit(a, list, E.key, entity.key(), events.Some(entity))
}

func remove[K cmp.Ordered, E keyed[K]](a *App, list *[]E, key K) {
	edit(a, list, E.key, key, events.Opt[E]{})
}

func itself(id int) int { return id }

// addTo puts id in a sorted set.
func addTo(a *App, set *[]int, id int) { edit(a, set, itself, id, events.Some(id)) }

func takeFrom(a *App, set *[]int, id int) { edit(a, set, itself, id, events.Opt[int]{}) }

// empty takes everything from a sorted list.
func empty[E any](a *App, list *[]E) {
	a.applyEdits(list)
	a.size -= itemsSize[E](len(*list))
	*list = (*list)[:0]
}
