package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/retry"
)

// headerRoom is the share of a server's payload limit that is left for headers,
// beside what the log's subject takes of them.
const headerRoom = 512

// A publisher stores the lines of one log in the stream, each once. It is for one
// goroutine, which prepares more lines while earlier ones are on their way.
type publisher struct {
	client       *Client
	log          wire.LogID
	wildcard     string // the subject of all the log's messages
	compacted    string
	run          wire.RunID // a live log's is zero until its start event
	retryTimeout time.Duration
	// live says that the lines cannot be read again, so that if the stream is
	// replaced, the best that can be done is to go on in the new one.
	live bool

	stream   jetstream.Stream
	synced   bool   // no attempt has failed since stored and last were brought up to date
	first    uint64 // the sequence of the log's first message
	last     uint64 // and of its last
	stored   storedLines
	progress progress
	acks     ackTracker
	window   int // the most messages in a group

	pending []outgoing // oldest first: those in flight, then those that wait
	batches []*batch   // the batches whose text they use

	confirmed int64 // lines that the stream holds
	sent      int64 // of those, the ones that it lacked
}

// outgoing is a message that is not yet known to be stored.
type outgoing struct {
	wire.Envelope
	kind       *eventKind
	data       []byte
	tried      bool
	duplicates int // how often the server called it a duplicate
}

func (c *Client) newPublisher(log wire.LogID, timeout time.Duration) *publisher {
	return &publisher{
		client: c, log: log, wildcard: log.Subject(c.Prefix, "*"), retryTimeout: timeout,
		stored: newStoredLines(), progress: newProgress(), acks: ackTracker{conn: c.Conn}, window: groupMessages,
	}
}

// add takes ownership of b, which has at least one line. It sends only full groups, and leaves the rest to a later add or
// to flush.
func (p *publisher) add(ctx context.Context, b *batch) error {
	if err := p.retry(ctx, func() error { return p.prepare(ctx, b) }); err != nil {
		return err
	}
	return p.sendWhile(ctx, nil, func() bool { return p.nextGroupSize() < len(p.waiting()) })
}

// flush returns once the stream holds every line that was added. If wake, which may
// be nil, comes while there is room for another group, it returns at once.
func (p *publisher) flush(ctx context.Context, wake <-chan struct{}) error {
	return p.sendWhile(ctx, wake, func() bool { return len(p.pending) > 0 })
}

func (p *publisher) sendWhile(ctx context.Context, wake <-chan struct{}, needed func() bool) (err error) {
	var woken bool
	p.releaseBatches()
	for err == nil && !woken && needed() {
		err = p.retry(ctx, func() error {
			err := p.advance(ctx, wake)
			woken = errors.Is(err, errWoken)
			if woken {
				return nil
			}
			return err
		})
		p.releaseBatches()
	}
	return err
}

// releaseBatches counts and recycles the batches whose lines are all stored.
func (p *publisher) releaseBatches() {
	var n int
	for _, b := range p.batches {
		if len(p.pending) > 0 && p.pending[0].Line <= b.lines[len(b.lines)-1].number {
			break
		}
		n, p.confirmed, p.sent = n+1, p.confirmed+int64(len(b.lines)), p.sent+b.fresh
		b.recycle()
	}
	p.batches = slices.Delete(p.batches, 0, n)
}

// retry repeats a step until it succeeds. Before the first attempt and after each failure, it scans the stream and drops
// the pending messages that turn out to be stored.
func (p *publisher) retry(ctx context.Context, step func() error) error {
	return p.client.Retry(ctx, p.retryTimeout, func() error {
		if !p.synced {
			p.acks.abandon()
			if err := p.resume(ctx); err != nil {
				return err
			}
			unconfirmed := len(p.pending)
			p.pending = slices.DeleteFunc(p.pending, func(m outgoing) bool { return p.stored.has(m.Position) })
			p.progress.changed = p.progress.changed || len(p.pending) < unconfirmed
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
		m := outgoing{kind: line.kind, data: text[:line.size], Envelope: wire.Envelope{
			Position: wire.WholeLine(line.number), EventNumber: line.eventNumber, Lost: line.lost, Compacted: p.compacted,
		}}
		text = text[line.size:]
		if err := p.checkSameLog(ctx, &m); err != nil {
			return err
		}
		if p.stored.has(m.Position) || line.size > limit && p.stored.hasLine(m.Line) {
			continue
		}
		fresh++
		// The cuts depend only on the count, so equal numbers mean equal parts
		// whatever the limit was when each was sent.
		whole := m.data
		m.Parts = max(1, (len(whole)+limit-1)/limit)
		for ; m.Part <= m.Parts; m.Part++ {
			m.data = whole[len(whole)*(m.Part-1)/m.Parts : len(whole)*m.Part/m.Parts]
			if !p.stored.has(m.Position) {
				pending = append(pending, m)
			}
		}
	}
	p.pending, p.batches, b.fresh = pending, append(p.batches, b), fresh
	return nil
}

func (p *publisher) payloadLimit() (int, error) {
	limit := int(p.client.Conn.MaxPayload())
	if own := int(p.stream.CachedInfo().Config.MaxMsgSize); own > 0 {
		limit = min(limit, own)
	}
	if room := headerRoom + len(p.wildcard); limit >= 2*room {
		return limit - room, nil
	}
	return 0, retry.Permanent(fmt.Errorf("stream %s takes messages of only %d bytes", p.client.StreamName, limit))
}
