package natsbus

import (
	"maps"
	"slices"
	"time"
)

const (
	// maxHeld bounds the memory of lines that wait for an earlier one.
	maxHeld         = 256 << 20
	messageOverhead = 512
)

// A sequencer joins parts, and puts each log's lines in order, once each.
type sequencer struct {
	// byEvent says that only some types are read, so that each is numbered alone.
	byEvent bool
	// isLost says that the lines which a track lacks have left the stream, so that waiting is no use.
	isLost func(*track) bool
	// resume fills in a new track, given the number of a line that it has. It may be nil.
	resume func(t *track, n int64) error
	// isSentAnew says that a track's lines so far have left the stream. It may be nil.
	isSentAnew func(*track) (bool, error)
	onLine     func(parts []*message) error
	onGap      func(Gap) error
	// onRepeat hears of a message whose line was delivered or given up. It may be nil.
	onRepeat func(*message)

	tracks  map[trackKey]*track
	stalled map[trackKey]*track // those with waiting lines
	held    int
}

type trackKey struct {
	log   LogID
	event string // only if byEvent
}

// A track is a run of consecutive numbers.
type track struct {
	key     trackKey
	next    int64
	last    uint64 // the highest sequence among its lines so far
	ended   bool   // its application has
	waiting map[int64]*waitingLine
	held    int
}

type waitingLine struct {
	since    time.Time
	messages map[position]*message // more than one way of splitting it may be here
	counts   map[int]int           // of the messages of each
	whole    []*message            // once one is complete
	held     int
}

func (s *sequencer) number(m *message) int64 {
	if s.byEvent {
		return m.eventNumber
	}
	return m.line
}

// add takes a message, which has been available since the given time.
func (s *sequencer) add(m *message, since time.Time) error {
	n, key := s.number(m), trackKey{log: m.log}
	if s.byEvent {
		key.event = m.event
	}
	t, err := s.trackOf(key, n)
	if err != nil {
		return err
	}
	if n == 1 && t.next > 1 && m.seq > t.last && len(t.waiting) == 0 && s.isSentAnew != nil {
		anew, err := s.isSentAnew(t)
		if err != nil {
			return err
		}
		if anew {
			*t = track{key: key, next: 1}
		}
	}
	if n > t.next && len(t.waiting) == 0 && s.isLost(t) {
		if err := s.skipTo(t, n, m.stored); err != nil {
			return err
		}
	}
	switch {
	case n < t.next:
		if s.onRepeat != nil {
			s.onRepeat(m)
		}
		m.ack()
		return nil
	case n == t.next && m.parts == 1 && len(t.waiting) == 0:
		if err := s.deliver(t, []*message{m}); err != nil {
			return err
		}
		m.ack()
		return nil
	}
	s.hold(t, m, since)
	if err := s.drain(t); err != nil || s.held <= maxHeld {
		return err
	}
	largest := slices.MaxFunc(slices.Collect(maps.Values(s.stalled)), func(a, b *track) int { return a.held - b.held })
	return s.skipHoles(largest, time.Time{}, true)
}

// trackOf returns the track that has a line numbered n.
func (s *sequencer) trackOf(key trackKey, n int64) (*track, error) {
	if t := s.tracks[key]; t != nil {
		return t, nil
	}
	if s.tracks == nil {
		s.tracks, s.stalled = map[trackKey]*track{}, map[trackKey]*track{}
	}
	t := &track{key: key, next: 1}
	if s.resume != nil {
		if err := s.resume(t, n); err != nil {
			return nil, err
		}
	}
	s.tracks[key] = t
	return t, nil
}

// deliver hands over a track's next line.
func (s *sequencer) deliver(t *track, parts []*message) error {
	if err := s.onLine(parts); err != nil {
		return err
	}
	t.next++
	t.ended = t.ended || parts[0].event == applicationEnd
	for _, m := range parts {
		t.last = max(t.last, m.seq)
	}
	return nil
}

// firstHeld returns the lowest sequence among the messages that wait, or noEnd.
func (s *sequencer) firstHeld() uint64 {
	first := uint64(noEnd)
	for _, t := range s.stalled {
		for _, line := range t.waiting {
			for _, m := range line.messages {
				first = min(first, m.seq)
			}
		}
	}
	return first
}

func (s *sequencer) hold(t *track, m *message, since time.Time) {
	if t.waiting == nil {
		t.waiting, s.stalled[t.key] = map[int64]*waitingLine{}, t
	}
	line := t.waiting[s.number(m)]
	if line == nil {
		line = &waitingLine{since: since, messages: map[position]*message{}, counts: map[int]int{}}
		t.waiting[s.number(m)] = line
	}
	if earlier := line.messages[m.position]; earlier != nil {
		if earlier.seq == m.seq {
			earlier.receipt = m.receipt
		} else {
			m.ack()
		}
		return
	}
	size := len(m.data) + messageOverhead
	line.held, t.held, s.held = line.held+size, t.held+size, s.held+size
	line.messages[m.position] = m
	line.counts[m.parts]++
	if line.counts[m.parts] == m.parts && line.whole == nil {
		for _, part := range line.messages {
			if part.parts == m.parts {
				line.whole = append(line.whole, part)
			}
		}
		slices.SortFunc(line.whole, func(a, b *message) int { return a.part - b.part })
	}
}

// drain delivers the waiting lines whose turn has come.
func (s *sequencer) drain(t *track) error {
	for line := t.waiting[t.next]; line != nil && line.whole != nil; line = t.waiting[t.next] {
		if err := s.deliver(t, line.whole); err != nil {
			return err
		}
		s.release(t, t.next-1)
	}
	return nil
}

func (s *sequencer) release(t *track, n int64) {
	line := t.waiting[n]
	for _, m := range line.messages {
		m.ack()
	}
	t.held, s.held = t.held-line.held, s.held-line.held
	delete(t.waiting, n)
	if len(t.waiting) == 0 {
		t.waiting = nil
		delete(s.stalled, t.key)
	}
}

func (s *sequencer) skipTo(t *track, n int64, noticed time.Time) error {
	if n <= t.next {
		return nil
	}
	if err := s.onGap(Gap{Log: t.key.log, Event: t.key.event, First: t.next, Count: n - t.next, Time: noticed}); err != nil {
		return err
	}
	t.next = n
	return nil
}

// giveUp reports as gaps the holes that lines have waited behind since before
// cutoff, and with all, every hole that a whole line waits behind.
func (s *sequencer) giveUp(cutoff time.Time, all bool) error {
	for _, t := range s.stalled {
		if err := s.skipHoles(t, cutoff, all); err != nil {
			return err
		}
	}
	return nil
}

func (s *sequencer) skipHoles(t *track, cutoff time.Time, all bool) error {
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
			stored = m.stored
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

// forget drops all that is known of a log that is read whole.
func (s *sequencer) forget(log LogID) {
	key := trackKey{log: log}
	if t := s.tracks[key]; t != nil {
		s.held -= t.held
		delete(s.tracks, key)
		delete(s.stalled, key)
	}
}
