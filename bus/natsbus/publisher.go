package natsbus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// headerRoom is the share of a server's payload limit that is left for headers,
// beside what the log's subject takes of them.
const headerRoom = 512

// A publisher stores the lines of one log in the stream, each once. It is for one
// goroutine.
type publisher struct {
	client    *Client
	log       LogID
	wildcard  string // the subject of all the log's messages
	compacted string
	patience  time.Duration

	stream jetstream.Stream
	synced bool   // no attempt has failed since held and last were brought up to date
	origin uint64 // the sequence of the log's first message
	last   uint64 // and of its last
	held   holdings
	link   link
	window int // the most messages in a flight

	pending []outgoing
	sent    int64 // lines
}

// outgoing is a message that is not yet known to be stored.
type outgoing struct {
	envelope
	kind    *eventKind
	data    []byte
	stored  bool
	doubted int // how often the server called it a duplicate
}

func (c *Client) newPublisher(log LogID, patience time.Duration) *publisher {
	return &publisher{
		client: c, log: log, wildcard: log.subject(c.prefix, "*"), patience: patience,
		held: holdings{lines: map[int64]uint64{}, parts: map[position]bool{}},
		link: link{conn: c.conn}, window: batchLines,
	}
}

// send returns once the stream holds every line of b, which it recycles.
func (p *publisher) send(ctx context.Context, b *batch) error {
	defer b.recycle()
	var fresh int64
	err := p.persist(ctx, func() (err error) {
		fresh, err = p.prepare(ctx, b.lines, b.text)
		return err
	})
	rest := p.pending
	for err == nil && len(rest) > 0 {
		err = p.persist(ctx, func() error {
			if rest = p.withoutStored(rest); len(rest) == 0 {
				return nil
			}
			n, err := p.transmit(ctx, rest)
			rest = rest[n:]
			return err
		})
	}
	if clear(p.pending); err == nil {
		p.sent += fresh
	}
	return err
}

// persist repeats a step, looking at the stream afresh after each failure.
func (p *publisher) persist(ctx context.Context, step func() error) error {
	return p.client.persist(ctx, p.patience, func() error {
		if !p.synced {
			if err := p.sync(ctx); err != nil {
				return err
			}
		}
		err := step()
		p.synced = err == nil
		return err
	})
}

// prepare turns the lines that the stream lacks into pending messages, and counts those lines.
func (p *publisher) prepare(ctx context.Context, lines []batchLine, text []byte) (fresh int64, err error) {
	limit, err := p.payloadLimit()
	if err != nil {
		return 0, err
	}
	p.pending = p.pending[:0]
	for _, line := range lines {
		m := outgoing{kind: line.kind, data: text[:line.size], envelope: envelope{
			position: position{line.number, 1, 1}, eventNumber: line.eventNumber, lost: line.lost, compacted: p.compacted,
		}}
		text = text[line.size:]
		if err := p.checkSameLog(ctx, &m); err != nil {
			return 0, err
		}
		if p.held.has(m.position) || line.size > limit && p.held.hasLine(m.line) {
			continue
		}
		fresh++
		// The cuts depend only on the count, so equal numbers mean equal parts
		// whatever the limit was when each was sent.
		whole := m.data
		m.parts = max(1, (len(whole)+limit-1)/limit)
		for ; m.part <= m.parts; m.part++ {
			m.data = whole[len(whole)*(m.part-1)/m.parts : len(whole)*m.part/m.parts]
			p.pending = append(p.pending, m)
		}
	}
	return fresh, nil
}

func (p *publisher) payloadLimit() (int, error) {
	limit := int(p.client.conn.MaxPayload())
	if own := int(p.stream.CachedInfo().Config.MaxMsgSize); own > 0 {
		limit = min(limit, own)
	}
	if room := headerRoom + len(p.wildcard); limit >= 2*room {
		return limit - room, nil
	}
	return 0, finalError{fmt.Errorf("stream %s takes messages of only %d bytes", p.client.stream, limit)}
}

func (p *publisher) withoutStored(messages []outgoing) []outgoing {
	return slices.DeleteFunc(messages, func(m outgoing) bool { return m.stored || p.held.has(m.position) })
}

func (p *publisher) close() { p.link.close() }
