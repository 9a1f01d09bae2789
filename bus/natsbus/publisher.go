package natsbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// headerRoom is the share of a server's payload limit that is left for headers,
// beside what the log's subject takes of them.
const headerRoom = 512

// A publisher stores the lines of one log in the stream, each once. It is for one
// goroutine, which prepares more lines while earlier ones are on their way.
type publisher struct {
	client    *Client
	log       LogID
	wildcard  string // the subject of all the log's messages
	compacted string
	run       run // a live log's is zero until its start event
	patience  time.Duration
	// live says that the lines cannot be read again, so that if the stream is
	// replaced, the best that can be done is to go on in the new one.
	live bool

	stream   jetstream.Stream
	synced   bool   // no attempt has failed since held and last were brought up to date
	origin   uint64 // the sequence of the log's first message
	last     uint64 // and of its last
	held     holdings
	progress progress
	link     link
	window   int // the most messages in a flight

	pending []outgoing // oldest first: those in flight, then those that wait
	loans   []loan     // the batches whose text they use

	confirmed int64 // lines that the stream holds
	sent      int64 // of those, the ones that it lacked
}

// outgoing is a message that is not yet known to be stored.
type outgoing struct {
	envelope
	kind    *eventKind
	data    []byte
	tried   bool
	doubted int // how often the server called it a duplicate
}

type loan struct {
	*batch
	fresh int64 // its lines that the stream lacked
}

func (c *Client) newPublisher(log LogID, patience time.Duration) *publisher {
	return &publisher{
		client: c, log: log, wildcard: log.subject(c.prefix, "*"), patience: patience,
		held: newHoldings(), progress: newProgress(), link: link{conn: c.conn}, window: flightMessages,
	}
}

// add takes over b, which has a line or more. It sends only full flights, and
// leaves the rest to a later add or to flush.
func (p *publisher) add(ctx context.Context, b *batch) error {
	if err := p.persist(ctx, func() error { return p.prepare(ctx, b) }); err != nil {
		return err
	}
	return p.sendWhile(ctx, nil, func() bool { return p.nextFlight() < len(p.waiting()) })
}

// flush returns once the stream holds every line that was added. If wake, which may
// be nil, comes while there is room for another flight, it returns at once.
func (p *publisher) flush(ctx context.Context, wake <-chan struct{}) error {
	return p.sendWhile(ctx, wake, func() bool { return len(p.pending) > 0 })
}

func (p *publisher) sendWhile(ctx context.Context, wake <-chan struct{}, needed func() bool) (err error) {
	var woken bool
	for p.settleLoans(); err == nil && !woken && needed(); p.settleLoans() {
		err = p.persist(ctx, func() error {
			err := p.advance(ctx, wake)
			woken = errors.Is(err, errWoken)
			if woken {
				return nil
			}
			return err
		})
	}
	return err
}

// settleLoans counts and recycles the batches that are stored whole.
func (p *publisher) settleLoans() {
	var n int
	for _, l := range p.loans {
		if len(p.pending) > 0 && p.pending[0].line <= l.lines[len(l.lines)-1].number {
			break
		}
		n, p.confirmed, p.sent = n+1, p.confirmed+int64(len(l.lines)), p.sent+l.fresh
		l.recycle()
	}
	p.loans = slices.Delete(p.loans, 0, n)
}

// persist repeats a step, looking at the stream afresh after each failure.
func (p *publisher) persist(ctx context.Context, step func() error) error {
	return p.client.persist(ctx, p.patience, func() error {
		if !p.synced {
			p.link.abandon()
			if err := p.sync(ctx); err != nil {
				return err
			}
			doubtful := len(p.pending)
			p.pending = slices.DeleteFunc(p.pending, func(m outgoing) bool { return p.held.has(m.position) })
			p.progress.changed = p.progress.changed || len(p.pending) < doubtful
		}
		err := step()
		p.synced = err == nil
		return err
	})
}

// prepare turns the lines that the stream lacks into pending messages.
func (p *publisher) prepare(ctx context.Context, b *batch) error {
	limit, err := p.payloadLimit()
	if err != nil {
		return err
	}
	pending, text, fresh := p.pending, b.text, int64(0)
	for _, line := range b.lines {
		m := outgoing{kind: line.kind, data: text[:line.size], envelope: envelope{
			position: position{line.number, 1, 1}, eventNumber: line.eventNumber, lost: line.lost, compacted: p.compacted,
		}}
		text = text[line.size:]
		if err := p.checkSameLog(ctx, &m); err != nil {
			return err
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
			if !p.held.has(m.position) {
				pending = append(pending, m)
			}
		}
	}
	p.pending, p.loans = pending, append(p.loans, loan{b, fresh})
	return nil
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

func (p *publisher) close() { p.link.close() }
