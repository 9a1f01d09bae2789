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
	// startIsGone says that what precedes a track's first message has expired.
	startIsGone func() bool
	// startOf gives the number that a track's first line should have.
	startOf func(trackKey) (int64, error)
	onLine  func(parts []*message) error
	onGap   func(Gap) error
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
	t, err := s.trackOf(m)
	if err != nil {
		return err
	}
	switch n := s.number(m); {
	case n < t.next:
		if s.onRepeat != nil {
			s.onRepeat(m)
		}
		m.ack()
		return nil
	case n == t.next && m.parts == 1 && len(t.waiting) == 0:
		if err := s.onLine([]*message{m}); err != nil {
			return err
		}
		t.next++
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

func (s *sequencer) trackOf(m *message) (*track, error) {
	key := trackKey{log: m.log}
	if s.byEvent {
		key.event = m.event
	}
	if t := s.tracks[key]; t != nil {
		return t, nil
	}
	if s.tracks == nil {
		s.tracks, s.stalled = map[trackKey]*track{}, map[trackKey]*track{}
	}
	t := &track{key: key, next: 1}
	s.tracks[key] = t
	if s.number(m) == 1 {
		return t, nil
	}
	var err error
	if t.next, err = s.startOf(key); err != nil {
		return nil, err
	}
	if t.next == 1 && s.startIsGone() {
		err = s.skipTo(t, s.number(m), m.stored)
	}
	return t, err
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
	if line.counts[m.parts]++; line.counts[m.parts] == m.parts && line.whole == nil {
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
		if err := s.onLine(line.whole); err != nil {
			return err
		}
		s.release(t, t.next)
		t.next++
	}
	return nil
}

func (s *sequencer) release(t *track, n int64) {
	line := t.waiting[n]
	for _, m := range line.messages {
		m.ack()
	}
	t.held, s.held = t.held-line.held, s.held-line.held
	if delete(t.waiting, n); len(t.waiting) == 0 {
		t.waiting = nil
		delete(s.stalled, t.key)
	}
}

func (s *sequencer) skipTo(t *track, n int64, noticed time.Time) error {
	gap := Gap{Log: t.key.log, Event: t.key.event, First: t.next, Count: n - t.next, Time: noticed}
	if t.next = n; gap.Count == 0 {
		return nil
	}
	return s.onGap(gap)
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
