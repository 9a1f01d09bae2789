package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
)

// A group is full at either of these limits.
const (
	groupMessages = 1000 // the server's default limit on an atomic batch
	groupBytes    = 2 << 20
)

// maxInFlight groups hold as many messages as the library's PublishAsync leaves unacknowledged.
const maxInFlight = 4

// waiting returns the pending messages that are not in flight.
func (p *publisher) waiting() []outgoing { return p.pending[messagesIn(p.acks.inFlight):] }

// nextGroupSize returns how many of the waiting messages go together.
func (p *publisher) nextGroupSize() (n int) {
	waiting, most := p.waiting(), p.window
	if p.first == 0 {
		most = 1 // a log's first message goes alone, so that none can overtake it
	}
	for size := 0; n < min(most, len(waiting)) && size < groupBytes; n++ {
		size += len(waiting[n].data)
	}
	return n
}

// advance sends a group if one may go, and otherwise waits for the oldest in flight. Where groups may overlap, the server
// is never left idle.
func (p *publisher) advance(ctx context.Context, wake <-chan struct{}) error {
	allowed := 1 // since the next must name the sequence at which this one ends
	if p.acks.fast.id != "" || !transport.KeepsOrder(p.stream) && p.first > 0 {
		allowed = maxInFlight
	}
	switch n := p.nextGroupSize(); {
	case n > 0 && p.stored.batch != "":
		return p.abortStoredBatch(ctx)
	case n > 0 && len(p.acks.inFlight) < allowed:
		return p.sendGroup(n)
	case len(p.acks.inFlight) >= allowed:
		return p.confirmOldest(ctx, nil)
	case len(p.acks.inFlight) > 0:
		return p.confirmOldest(ctx, wake)
	}
	return nil
}

// sendGroup sends the first n waiting messages, by the fastest protocol that the stream allows.
func (p *publisher) sendGroup(n int) error {
	messages, more := p.waiting()[:n], len(p.waiting()) > n
	g, err := p.acks.newGroup(n)
	if err != nil {
		return err
	}
	var finish func(int, *nats.Msg)
	switch config := &p.stream.CachedInfo().Config; {
	case !transport.KeepsOrder(p.stream):
		finish = p.asPipeline(g, messages)
	case p.acks.fast.id != "" || config.Replicas == 1 && config.AllowBatchPublish && (n > 1 || p.live && !more):
		finish = p.asFastBatch(g, more)
	default:
		finish = p.asAtomicBatch(g)
	}
	msg := &nats.Msg{Header: nats.Header{}}
	for i := range messages {
		m := &messages[i]
		clear(msg.Header)
		m.SetHeaders(msg.Header)
		msg.Subject, msg.Data, msg.Reply = m.kind.subject, m.data, ""
		finish(i, msg)
		m.tried = true
		if err := p.client.Conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

// confirmOldest waits for the oldest group in flight, and records its lines as stored.
func (p *publisher) confirmOldest(ctx context.Context, wake <-chan struct{}) error {
	g := p.acks.inFlight[0]
	if err := p.acks.awaitOldest(ctx, wake); err != nil {
		if !errors.Is(err, errWoken) {
			p.window = max(1, g.size/2) // the server's limit on a batch may be lower than ours
		}
		return err
	}
	for i := range p.pending[:g.size] {
		p.progress.add(p.pending[i].kind.name, p.pending[i].Envelope, 0)
	}
	p.progress.closeCounts(g.last)
	p.progress.changed = p.progress.changed || g.size > 0
	p.pending, p.window = slices.Delete(p.pending, 0, g.size), min(groupMessages, p.window+p.window/8+1)
	p.last = max(p.last, g.last)
	p.stored.scanned, p.first = p.last, cmp.Or(p.first, p.last)
	return nil
}

// asAtomicBatch sends a group so that all of it is stored or none, and only directly after the log's last message. So
// neither a retry nor a second publisher can repeat or reorder lines.
//
// The BatchPublisher of orbit.go/jetstreamext v0.4.0 is not used. Its commit blocks, so the next lines could not be read while
// the server stores these, and it copies each message's headers. Publishing 20,000 task events to three embedded servers took
// 486 ms with it and 473 ms without (medians of 7 alternating runs), with 3 more allocations for each message. It would
// replace only this function, since streams without batches need the ackTracker anyway.
func (p *publisher) asAtomicBatch(g *group) func(int, *nats.Msg) {
	g.onReply = func(_ string, ack pubAck) error {
		g.due, g.last = 0, ack.Sequence
		return nil
	}
	id := nuid.Next()
	return func(i int, msg *nats.Msg) {
		last := i == g.size-1
		if i == 0 {
			p.expectLast(msg)
		}
		if last {
			msg.Reply = g.replyPrefix + "all"
		}
		if g.size > 1 {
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

var errDuplicate = errors.New("the stream has seen some of the messages before")

// asPipeline sends a group to a stream without batches, with one acknowledgement for each message. Any message may be lost
// while later ones are stored; their ids keep a retry from adding a second copy.
func (p *publisher) asPipeline(g *group, messages []outgoing) func(int, *nats.Msg) {
	g.due = g.size
	after := p.last
	g.onReply = func(rest string, ack pubAck) error {
		if !ack.Duplicate && ack.Sequence <= after {
			return errors.New("the stream's sequence has gone back")
		}
		g.due--
		if !ack.Duplicate {
			g.last = max(g.last, ack.Sequence)
			return nil
		}
		if i, err := strconv.Atoi(rest); err == nil && 0 <= i && i < g.size {
			p.pending[messagesIn(p.acks.before(g))+i].duplicates++
		}
		// The next scan looks for the copy that the server says it has.
		p.stored.rescanFrom = min(p.stored.rescanFrom, max(ack.Sequence, 1)-1)
		g.err = errDuplicate
		return nil
	}
	// It is enough to count replies until something goes wrong, and a server routes
	// them sooner to a subject that it has just seen.
	shared := g.replyPrefix + "any"
	return func(i int, msg *nats.Msg) {
		msg.Reply = shared
		if messages[i].tried {
			msg.Reply = g.replyPrefix + strconv.Itoa(i)
		}
		p.setMessageID(msg, &messages[i])
	}
}

// setMessageID sets the id by which the server drops duplicates. It includes the sequence of the log's first message, so a
// log that is purged and published again has new ids.
func (p *publisher) setMessageID(msg *nats.Msg, m *outgoing) {
	// The server may remember the id of a message that it does not hold. After two
	// scans that find no such message, it is sent without an id.
	if m.duplicates >= 2 {
		return
	}
	id := make([]byte, 0, 40)
	if p.first > 0 {
		id = strconv.AppendUint(id, p.first, 36)
	} else {
		id = append(id, p.wildcard...)
	}
	id = strconv.AppendInt(append(id, ':'), m.Line, 36)
	if m.Parts > 1 {
		id = append(append(id, ':'), msg.Header.Get(wire.HeaderPart)...)
	}
	msg.Header.Set(jetstream.MsgIDHeader, string(id))
}
