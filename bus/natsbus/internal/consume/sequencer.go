package consume

import (
	"maps"
	"slices"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
)

const (
	// maxHeld bounds the memory of lines that wait for an earlier one.
	maxHeld         = 256 << 20
	messageOverhead = 512
)

// A sequencer delivers each log's lines in order and once, from messages that may be split, repeated, reordered or
// missing. It keeps a tracker with the next expected number for each log. For each message, Add does this:
//
//  1. Find the log's tracker, or make one. A line 1 that comes after all earlier lines have left the stream restarts it:
//     the log was purged and published again.
//  2. If the number is ahead and the lines between have left the stream, report the gap at once.
//  3. If the number is behind, the message is a repeat: acknowledge and drop it.
//  4. If it is the expected line, whole, and nothing waits, deliver it.
//  5. Otherwise hold it, and deliver the held lines that are now complete and next in order.
//  6. If the held lines pass maxHeld bytes, report the holes of the log that holds the most as gaps.
//
// The caller bounds the time for which a line is held, with SkipOverdue.
type sequencer struct {
	// byEvent says that only some types are read, so that each is numbered alone.
	byEvent bool
	// isLost reports whether the lines which a tracker lacks have left the stream, so that waiting is no use.
	isLost func(*tracker) bool
	// resume fills in a new tracker, given the number of a line that it has. It may be nil.
	resume func(t *tracker, n int64) error
	// isRepublished reports whether a tracker's lines so far have left the stream. It may be nil.
	isRepublished func(*tracker) (bool, error)
	OnLine        func(parts []*wire.Message) error
	OnGap         func(wire.Gap) error
	// OnRepeat is called for a message whose line was delivered or reported as a gap. It may be nil.
	OnRepeat func(*wire.Message)

	trackers map[TrackerKey]*tracker
	Stalled  map[TrackerKey]*tracker // those with waiting lines
	held     int
}

// TrackerKey names a tracker.
type TrackerKey struct {
	Log   wire.LogID
	event string // only if byEvent
}

// A tracker follows one series of consecutive numbers: a log's lines, or its events of one type.
type tracker struct {
	key     TrackerKey
	next    int64
	last    uint64 // the highest sequence among its lines so far
	ended   bool   // its application has ended
	waiting map[int64]*waitingLine
	held    int
}

type waitingLine struct {
	since    time.Time
	messages map[wire.Position]*wire.Message // more than one way of splitting it may be here
	counts   map[int]int                     // of the messages of each
	whole    []*wire.Message                 // once one is complete
	held     int
}

func (s *sequencer) number(m *wire.Message) int64 {
	if s.byEvent {
		return m.EventNumber
	}
	return m.Line
}

// add takes a message, which has been available since the given time.
func (s *sequencer) add(m *wire.Message, since time.Time) error {
	n, key := s.number(m), TrackerKey{Log: m.Log}
	if s.byEvent {
		key.event = m.Event
	}
	t, err := s.trackerFor(key, n)
	if err != nil {
		return err
	}
	if n == 1 && t.next > 1 && m.Seq > t.last && len(t.waiting) == 0 && s.isRepublished != nil {
		republished, err := s.isRepublished(t)
		if err != nil {
			return err
		}
		if republished {
			*t = tracker{key: key, next: 1}
		}
	}
	if n > t.next && len(t.waiting) == 0 && s.isLost(t) {
		if err := s.skipTo(t, n, m.Stored); err != nil {
			return err
		}
	}
	switch {
	case n < t.next:
		if s.OnRepeat != nil {
			s.OnRepeat(m)
		}
		m.Ack()
		return nil
	case n == t.next && m.Parts == 1 && len(t.waiting) == 0:
		if err := s.deliver(t, []*wire.Message{m}); err != nil {
			return err
		}
		m.Ack()
		return nil
	}
	s.hold(t, m, since)
	if err := s.drain(t); err != nil || s.held <= maxHeld {
		return err
	}
	largest := slices.MaxFunc(slices.Collect(maps.Values(s.Stalled)), func(a, b *tracker) int { return a.held - b.held })
	return s.skipHoles(largest, time.Time{}, true)
}

// trackerFor returns the tracker of a key, and makes one if line n is the first that is seen of it.
func (s *sequencer) trackerFor(key TrackerKey, n int64) (*tracker, error) {
	if t := s.trackers[key]; t != nil {
		return t, nil
	}
	if s.trackers == nil {
		s.trackers, s.Stalled = map[TrackerKey]*tracker{}, map[TrackerKey]*tracker{}
	}
	t := &tracker{key: key, next: 1}
	if s.resume != nil {
		if err := s.resume(t, n); err != nil {
			return nil, err
		}
	}
	s.trackers[key] = t
	return t, nil
}

// deliver hands over a tracker's next line.
func (s *sequencer) deliver(t *tracker, parts []*wire.Message) error {
	if err := s.OnLine(parts); err != nil {
		return err
	}
	t.next++
	t.ended = t.ended || parts[0].Event == wire.ApplicationEnd
	for _, m := range parts {
		t.last = max(t.last, m.Seq)
	}
	return nil
}

// firstHeld returns the lowest sequence among the messages that wait, or NoEnd.
func (s *sequencer) firstHeld() uint64 {
	first := uint64(transport.NoEnd)
	for _, t := range s.Stalled {
		for _, line := range t.waiting {
			for _, m := range line.messages {
				first = min(first, m.Seq)
			}
		}
	}
	return first
}

func (s *sequencer) hold(t *tracker, m *wire.Message, since time.Time) {
	if t.waiting == nil {
		t.waiting, s.Stalled[t.key] = map[int64]*waitingLine{}, t
	}
	line := t.waiting[s.number(m)]
	if line == nil {
		line = &waitingLine{since: since, messages: map[wire.Position]*wire.Message{}, counts: map[int]int{}}
		t.waiting[s.number(m)] = line
	}
	if earlier := line.messages[m.Position]; earlier != nil {
		if earlier.Seq == m.Seq {
			earlier.Delivery = m.Delivery
		} else {
			m.Ack()
		}
		return
	}
	size := len(m.Data) + messageOverhead
	line.held, t.held, s.held = line.held+size, t.held+size, s.held+size
	line.messages[m.Position] = m
	line.counts[m.Parts]++
	if line.counts[m.Parts] == m.Parts && line.whole == nil {
		for _, part := range line.messages {
			if part.Parts == m.Parts {
				line.whole = append(line.whole, part)
			}
		}
		slices.SortFunc(line.whole, func(a, b *wire.Message) int { return a.Part - b.Part })
	}
}

// drain delivers the held lines that are complete and next in order.
func (s *sequencer) drain(t *tracker) error {
	for line := t.waiting[t.next]; line != nil && line.whole != nil; line = t.waiting[t.next] {
		if err := s.deliver(t, line.whole); err != nil {
			return err
		}
		s.release(t, t.next-1)
	}
	return nil
}

func (s *sequencer) release(t *tracker, n int64) {
	line := t.waiting[n]
	for _, m := range line.messages {
		m.Ack()
	}
	t.held, s.held = t.held-line.held, s.held-line.held
	delete(t.waiting, n)
	if len(t.waiting) == 0 {
		t.waiting = nil
		delete(s.Stalled, t.key)
	}
}

func (s *sequencer) skipTo(t *tracker, n int64, noticed time.Time) error {
	if n <= t.next {
		return nil
	}
	if err := s.OnGap(wire.Gap{Log: t.key.Log, Event: t.key.event, First: t.next, Count: n - t.next, Time: noticed}); err != nil {
		return err
	}
	t.next = n
	return nil
}

// SkipOverdue reports as gaps the holes that lines have waited behind since before cutoff. With all, it also reports every
// hole that a complete line waits behind.
func (s *sequencer) SkipOverdue(cutoff time.Time, all bool) error {
	for _, t := range s.Stalled {
		if err := s.skipHoles(t, cutoff, all); err != nil {
			return err
		}
	}
	return nil
}

func (s *sequencer) skipHoles(t *tracker, cutoff time.Time, all bool) error {
	numbers := slices.Sorted(maps.Keys(t.waiting))
	var due int64
	for _, n := range numbers {
		// The last line may be only on its way, unless it is too large to be one.
		if line := t.waiting[n]; line.since.Before(cutoff) || all && (line.whole != nil || s.held > maxHeld) {
			due = n
		}
	}
	for _, n := range numbers {
		line := t.waiting[n]
		if line == nil || n > due {
			continue
		}
		resume := n
		if line.whole == nil {
			resume++
		}
		var stored time.Time
		for _, m := range line.messages {
			stored = m.Stored
		}
		if err := s.skipTo(t, resume, stored); err != nil {
			return err
		}
		if line.whole == nil {
			s.release(t, n)
		}
		if err := s.drain(t); err != nil {
			return err
		}
	}
	return nil
}

// Forget drops a log's tracker and held lines.
func (s *sequencer) Forget(log wire.LogID) {
	key := TrackerKey{Log: log}
	if t := s.trackers[key]; t != nil {
		s.held -= t.held
		delete(s.trackers, key)
		delete(s.Stalled, key)
	}
}
