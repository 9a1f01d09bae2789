package natsbus

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
)

const (
	maxDescription = 4 << 10 // the server's limit for a consumer
	bookmarkStart  = "; read to "
)

// A bookmark is a subscriber's position. A durable keeps it as its description.
type bookmark struct {
	// checked is the sequence up to which every wanted line was delivered or reported as a gap.
	checked uint64
	// lossUntil is the stream's last sequence when it was last seen to have lost messages after checked.
	lossUntil uint64
	// forgotten is the sequence up to which lines of unfinished logs may have gone by with no count kept.
	forgotten uint64
	// saved holds the tracks of earlier runs that this one has not met, by the hash of their key.
	saved map[uint64]*track
}

func (k trackKey) hash() uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, k.log, " ", k.event)
	return h.Sum64() >> 16
}

// byWorth orders tracks by how likely they are to go on.
func byWorth(a, b *track) int {
	if a.ended == b.ended {
		return cmp.Compare(b.last, a.last)
	}
	if a.ended {
		return 1
	}
	return -1
}

// describe returns a durable's description: its filters, the bookmark, and as many tracks as fit.
func (b bookmark) describe(filters string, tracks map[trackKey]*track) string {
	all := map[uint64]*track{}
	maps.Copy(all, b.saved)
	for key, t := range tracks {
		all[key.hash()] = t
	}
	const numbers = 3 * 21 // the most that the bookmark's take
	room := maxDescription - len(filters) - len(bookmarkStart) - numbers
	var counts strings.Builder
	hashes := slices.SortedFunc(maps.Keys(all), func(x, y uint64) int { return cmp.Or(byWorth(all[x], all[y]), cmp.Compare(x, y)) })
	for _, hash := range hashes {
		t, state := all[hash], '+'
		if t.ended {
			state = '.'
		}
		count := fmt.Sprintf(" %x:%x:%x%c", hash, t.next, t.last, state)
		if counts.Len()+len(count) <= room {
			counts.WriteString(count)
		} else if !t.ended {
			b.forgotten = max(b.forgotten, t.last)
		}
	}
	return fmt.Sprintf("%s%s%d/%d/%d%s", filters, bookmarkStart, b.checked, b.lossUntil, b.forgotten, &counts)
}

func parseDescription(description string) (filters string, b bookmark, found bool) {
	filters, rest, _ := strings.Cut(description, bookmarkStart)
	fields := strings.Split(rest, " ")
	if _, err := fmt.Sscanf(fields[0], "%d/%d/%d", &b.checked, &b.lossUntil, &b.forgotten); err != nil {
		return filters, bookmark{}, false
	}
	b.saved = map[uint64]*track{}
	for _, field := range fields[1:] {
		var hash uint64
		t := &track{ended: strings.HasSuffix(field, ".")}
		if _, err := fmt.Sscanf(field, "%x:%x:%x", &hash, &t.next, &t.last); err == nil {
			b.saved[hash] = t
		}
	}
	return filters, b, true
}
