package status

import (
	"slices"
	"unsafe"

	"github.com/sparklog/sparklog/events"
)

// The footprint is a running total. What stays for good is added to App.size where it is made.
// What changes or goes away has a size method, and is recounted after each change.

// Footprint returns the bytes that [AppStatusStore.Footprint] reports.
func (a *App) Footprint() int64 { return a.size }

// counted is a value's present share of App.size.
type counted int64

func (a *App) recount(share *counted, size int64) {
	a.size += size - int64(*share)
	*share = counted(size)
}

// sizeOf uses unsafe only for a compile-time constant. It touches no memory.
func sizeOf[T any]() int64 { return int64(unsafe.Sizeof(*new(T))) }

func sliceSize[T any](s []T) int64 { return int64(cap(s)) * sizeOf[T]() }

// textSize returns the bytes that a string uses, allowing for the allocator's rounding.
func textSize(s string) int64 { return int64(len(s)+len(s)/16+15) &^ 15 }

// entrySize is the cost of a map's entry. A table is between 7/16 and 7/8 full.
func entrySize[K comparable, V any]() int64 { return (sizeOf[K]() + sizeOf[V]() + 1) * 2 }

func mapSize[K comparable, V any](m map[K]V) int64 {
	if m == nil {
		return 0
	}
	const header, leastEntries = 48, 5
	return header + int64(max(len(m), leastEntries))*entrySize[K, V]()
}

func propertiesSize(properties events.Properties) int64 {
	size := sliceSize(properties)
	for _, p := range properties {
		size += textSize(p.Key) + textSize(p.Value)
	}
	return size
}

// push appends to a list that stays for good.
func push[T any](a *App, list *[]T, item T) {
	a.size -= sliceSize(*list)
	*list = append(*list, item)
	a.size += sliceSize(*list)
}

// keepSlice returns a copy that stays for good.
func keepSlice[S ~[]T, T any](a *App, s S) S {
	s = slices.Clone(s)
	a.size += sliceSize(s)
	return s
}

// keptTexts interns recent strings, so that equal ones share memory. It is bounded because interning all made opening 5% slower.
type keptTexts struct {
	last [256]string // by a hash of three bytes, which serves the few names that come again and again
	all  map[string]string
}

// maxKeptTexts is where keptTexts starts afresh.
const maxKeptTexts = 3500

// keep counts a text that stays for good, or returns an equal one that has been counted.
func (l *AppStatusListener) keep(text string) string {
	n := len(text)
	if n == 0 {
		return ""
	}
	last := &l.texts.last[byte(n)*31+text[n/2]*7+text[n-1]]
	if *last == text {
		return *last
	}
	kept, ok := l.texts.all[text]
	if !ok {
		if len(l.texts.all) == maxKeptTexts {
			clear(l.texts.all)
		}
		kept, l.texts.all[text] = text, text
		l.app.size += textSize(text)
	}
	*last = kept
	return kept
}

func (l *AppStatusListener) keepAll(texts []string) []string {
	texts = keepSlice(l.app, texts)
	for i, text := range texts {
		texts[i] = l.keep(text)
	}
	return texts
}

func (l *AppStatusListener) keepProperties(properties events.Properties) events.Properties {
	properties = keepSlice(l.app, properties)
	for i, p := range properties {
		properties[i].Key, properties[i].Value = l.keep(p.Key), l.keep(p.Value)
	}
	return properties
}

// recountIndexes counts the listener's own maps at their largest, since a map never shrinks.
func (l *AppStatusListener) recountIndexes() {
	size := mapSize(l.runningTasks) + mapSize(l.listings) + mapSize(l.streams) + mapSize(l.onHost) + mapSize(l.cached)
	size += mapSize(l.texts.all) + mapSize(l.sql.stages) + mapSize(l.sql.tracked) + mapSize(l.sql.earlyJobs)
	l.app.recount(&l.indexes, max(sizeOf[AppStatusListener]()+size, int64(l.indexes)))
}
