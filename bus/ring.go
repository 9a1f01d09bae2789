package bus

import "github.com/sparklog/sparklog/events"

// ring is a FIFO of events. It grows as needed, so a large capacity costs nothing until it is used.
type ring struct {
	slots      []events.Event // a power of two of them
	head, tail uint64         // how many events have left and entered
}

func (r *ring) len() int { return int(r.tail - r.head) }

func (r *ring) push(e events.Event) {
	if r.len() == len(r.slots) {
		r.grow()
	}
	r.slots[r.tail&uint64(len(r.slots)-1)] = e
	r.tail++
}

func (r *ring) grow() {
	first, second := r.oldest(r.len())
	r.slots = make([]events.Event, max(16, 2*len(r.slots)))
	into, wrapped := r.oldest(r.len())
	// The events keep their positions: they wrap in the larger ring where they did before, or not at all.
	copy(into, first)
	copy(into[len(first):], second)
	copy(wrapped, second)
}

// oldest returns the slots of the n oldest events, in two parts if they wrap.
func (r *ring) oldest(n int) (first, second []events.Event) {
	if n == 0 {
		return nil, nil
	}
	start := int(r.head & uint64(len(r.slots)-1))
	end := min(start+n, len(r.slots))
	return r.slots[start:end], r.slots[:n-(end-start)]
}

// peek appends up to n of the oldest events to dst.
func (r *ring) peek(dst []events.Event, n int) []events.Event {
	first, second := r.oldest(min(n, r.len()))
	return append(append(dst, first...), second...)
}

func (r *ring) skip(n int) {
	first, second := r.oldest(n)
	clear(first)
	clear(second)
	r.head += uint64(n)
}
