package natsbus

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	// maxFlightBytes keeps the parts of a huge line from flooding the server.
	maxFlightBytes = batchBytes
	maxAtomicBatch = 1000 // the server's default limit
)

var errSeenBefore = errors.New("the stream has seen some of the messages before")

// keepsOrder reports whether publishers use batches on the stream.
func keepsOrder(stream jetstream.Stream) bool { return stream.CachedInfo().Config.AllowAtomicPublish }

// transmit sends one flight from the front of messages. It returns the flight's
// length if all of it was stored.
func (p *publisher) transmit(ctx context.Context, messages []outgoing) (int, error) {
	n := 1 // a log's first message goes alone, so that none can overtake it
	for size := len(messages[0].data); p.origin > 0 && n < min(p.window, len(messages)) && size < maxFlightBytes; n++ {
		size += len(messages[n].data)
	}
	send := p.sendAtomic
	switch config := &p.stream.CachedInfo().Config; {
	case !keepsOrder(p.stream):
		send = p.sendPipelined
	case config.Replicas == 1 && config.AllowBatchPublish && n > 1:
		send = p.sendFast
	default:
		n = min(n, maxAtomicBatch)
	}
	if err := p.link.startFlight(); err != nil {
		return 0, err
	}
	if err := send(ctx, messages[:n]); err != nil {
		p.window = max(1, n/2) // the server's limit on a batch may be lower than ours
		return 0, err
	}
	p.window = min(batchLines, p.window+p.window/8+1)
	p.held.scanned, p.origin = p.last, cmp.Or(p.origin, p.last)
	return n, nil
}

// sendAtomic stores all of the messages or none, and only directly after the
// log's last message. So neither a retry nor a rival can repeat or reorder them.
func (p *publisher) sendAtomic(ctx context.Context, messages []outgoing) error {
	id := nuid.Next()
	err := p.publishEach(messages, func(i int, msg *nats.Msg) {
		last := i == len(messages)-1
		if i == 0 {
			p.expectLast(msg)
		}
		if last {
			msg.Reply = p.link.replyPrefix + id
		}
		if len(messages) > 1 {
			msg.Header.Set("Nats-Batch-Id", id)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
			if last {
				msg.Header.Set("Nats-Batch-Commit", "1")
			}
		}
	})
	if err != nil {
		return err
	}
	return p.link.await(ctx, 1, func(_ string, ack pubAck) { p.last = ack.Sequence })
}

// sendFast stores the messages up to the first that is lost, and only after the
// log's last message. It is for a stream with one replica, where the server stages
// each atomic batch in files of its own, at a quarter of the speed.
func (p *publisher) sendFast(ctx context.Context, messages []outgoing) error {
	// The reply subject holds the batch's id, how seldom to report progress, what
	// to do at a hole, and the message's place and role.
	const start, middle, end = ".0.$FI", ".1.$FI", ".2.$FI"
	reply := p.link.replyPrefix + nuid.Next() + ".1000.fail."
	err := p.publishEach(messages, func(i int, msg *nats.Msg) {
		role := middle
		switch i {
		case 0:
			role = start
			p.expectLast(msg)
		case len(messages) - 1:
			role = end
		}
		msg.Reply = reply + strconv.Itoa(i+1) + role
		p.identify(msg, &messages[i]) // a rival can cut in
	})
	if err != nil {
		return err
	}
	var outcome error
	err = p.link.await(ctx, 1, func(_ string, ack pubAck) {
		switch {
		case ack.Duplicate:
			outcome = p.doubt(messages, ack)
		case ack.Count < len(messages):
			outcome = errors.New("the stream got only a part of a batch")
		default:
			p.last = ack.Sequence
		}
	})
	return cmp.Or(err, outcome)
}

// sendPipelined sends the messages without waiting for each. Any of them may be
// lost while later ones are stored; their ids keep a retry from adding a second copy.
func (p *publisher) sendPipelined(ctx context.Context, messages []outgoing) error {
	err := p.publishEach(messages, func(i int, msg *nats.Msg) {
		msg.Reply = p.link.replyPrefix + strconv.Itoa(i)
		p.identify(msg, &messages[i])
	})
	if err != nil {
		return err
	}
	var outcome error
	err = p.link.await(ctx, len(messages), func(index string, ack pubAck) {
		switch i, err := strconv.Atoi(index); {
		case err != nil || i < 0 || i >= len(messages):
			outcome = jetstream.ErrInvalidJSAck
		case ack.Duplicate:
			outcome = p.doubt(messages[i:i+1], ack)
		default:
			messages[i].stored, p.last = true, max(p.last, ack.Sequence)
		}
	})
	return cmp.Or(err, outcome)
}

func (p *publisher) publishEach(messages []outgoing, finish func(int, *nats.Msg)) error {
	msg := &nats.Msg{Header: nats.Header{}}
	for i := range messages {
		m := &messages[i]
		clear(msg.Header)
		m.writeTo(msg.Header)
		msg.Subject, msg.Data, msg.Reply = m.kind.subject, m.data, ""
		finish(i, msg)
		if err := p.client.conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) expectLast(msg *nats.Msg) {
	msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(p.last, 10))
	msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, p.wildcard)
}

// identify names the log by its first message, so that one which was purged and is
// published again has new ids.
func (p *publisher) identify(msg *nats.Msg, m *outgoing) {
	// The server may remember the id of a message that it does not hold. Two scans
	// that find no such message outweigh it.
	if m.doubted >= 2 {
		return
	}
	log := p.wildcard
	if p.origin > 0 {
		log = strconv.FormatUint(p.origin, 10)
	}
	msg.Header.Set(jetstream.MsgIDHeader, log+":"+msg.Header.Get(headerLine)+":"+msg.Header.Get(headerPart))
}

// doubt makes the next scan look for the copy that the server says it has.
func (p *publisher) doubt(messages []outgoing, ack pubAck) error {
	for i := range messages {
		messages[i].doubted++
	}
	p.held.scanned = min(p.held.scanned, max(ack.Sequence, 1)-1)
	return errSeenBefore
}
