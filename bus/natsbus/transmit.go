package natsbus

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// A flight is full at either of these.
const (
	flightMessages = 1000 // the server's default limit on an atomic batch
	flightBytes    = 2 << 20
)

// maxFlights in the air hold as many messages as the library's PublishAsync allows itself.
const maxFlights = 4

// keepsOrder reports whether publishers use batches on the stream.
func keepsOrder(stream jetstream.Stream) bool { return stream.CachedInfo().Config.AllowAtomicPublish }

// waiting returns the pending messages that are not in flight.
func (p *publisher) waiting() []outgoing { return p.pending[messagesIn(p.link.flights):] }

// nextFlight returns how many of the waiting messages go together.
func (p *publisher) nextFlight() (n int) {
	waiting, most := p.waiting(), p.window
	if p.origin == 0 {
		most = 1 // a log's first message goes alone, so that none can overtake it
	}
	for size := 0; n < min(most, len(waiting)) && size < flightBytes; n++ {
		size += len(waiting[n].data)
	}
	return n
}

// advance sends a flight if one can go, and otherwise waits for the oldest. Where
// flights can overlap, the server is never left idle.
func (p *publisher) advance(ctx context.Context, wake <-chan struct{}) error {
	allowed := 1 // since the next must name the sequence at which this one ends
	if p.link.fast.id != "" || !keepsOrder(p.stream) && p.origin > 0 {
		allowed = maxFlights
	}
	switch n := p.nextFlight(); {
	case n > 0 && p.held.batch != "":
		return p.endHeldBatch(ctx)
	case n > 0 && len(p.link.flights) < allowed:
		return p.launch(n)
	case len(p.link.flights) >= allowed:
		return p.land(ctx, nil)
	case len(p.link.flights) > 0:
		return p.land(ctx, wake)
	}
	return nil
}

func (p *publisher) launch(n int) error {
	messages, more := p.waiting()[:n], len(p.waiting()) > n
	f, err := p.link.startFlight(n)
	if err != nil {
		return err
	}
	var finish func(int, *nats.Msg)
	switch config := &p.stream.CachedInfo().Config; {
	case !keepsOrder(p.stream):
		finish = p.asPipeline(f, messages)
	case p.link.fast.id != "" || config.Replicas == 1 && config.AllowBatchPublish && (n > 1 || p.live && !more):
		finish = p.asFastBatch(f, more)
	default:
		finish = p.asAtomicBatch(f)
	}
	msg := &nats.Msg{Header: nats.Header{}}
	for i := range messages {
		m := &messages[i]
		clear(msg.Header)
		m.writeTo(msg.Header)
		msg.Subject, msg.Data, msg.Reply = m.kind.subject, m.data, ""
		finish(i, msg)
		m.tried = true
		if err := p.client.conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) land(ctx context.Context, wake <-chan struct{}) error {
	f := p.link.flights[0]
	if err := p.link.land(ctx, wake); err != nil {
		if !errors.Is(err, errWoken) {
			p.window = max(1, f.size/2) // the server's limit on a batch may be lower than ours
		}
		return err
	}
	for i := range p.pending[:f.size] {
		p.progress.add(p.pending[i].kind.name, p.pending[i].envelope, 0)
	}
	p.progress.closeMarks(f.last)
	p.progress.changed = p.progress.changed || f.size > 0
	p.pending, p.window = slices.Delete(p.pending, 0, f.size), min(flightMessages, p.window+p.window/8+1)
	p.last = max(p.last, f.last)
	p.held.scanned, p.origin = p.last, cmp.Or(p.origin, p.last)
	return nil
}

// asAtomicBatch stores all of the messages or none, and only directly after the
// log's last message. So neither a retry nor a rival can repeat or reorder them.
func (p *publisher) asAtomicBatch(f *flight) func(int, *nats.Msg) {
	f.onReply = func(_ string, ack pubAck) error {
		f.due, f.last = 0, ack.Sequence
		return nil
	}
	id := nuid.Next()
	return func(i int, msg *nats.Msg) {
		last := i == f.size-1
		if i == 0 {
			p.expectLast(msg)
		}
		if last {
			msg.Reply = f.replyPrefix + "all"
		}
		if f.size > 1 {
			msg.Header.Set("Nats-Batch-Id", id)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
			if last {
				msg.Header.Set("Nats-Batch-Commit", "1")
			}
		}
	}
}

func (p *publisher) expectLast(msg *nats.Msg) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(p.last, 10))
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, p.wildcard)
}
