package natsbus

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	// progressEvery is after how many messages, at most, a fast batch reports on its progress.
	progressEvery = 100
	// maxFastBatch bounds what must be scanned again after a failure.
	maxFastBatch = 50_000
	maxBatchID   = 64

	codeUnknownBatch jetstream.ErrorCode = 10208
)

// The roles of a fast batch's messages. The last two are not stored.
const roleStart, roleMiddle, roleEnd, roleClose, rolePing = "0", "1", "2", "3", "4"

// A fastBatch spans flights, which can then overlap. A new one would have to wait
// for the sequence at which the last has ended.
type fastBatch struct {
	id   string
	size int // so far
	// trickle says that it reports on each message, and so can stay open for lines still to come.
	trickle bool
}

// replies returns the reply subjects of a flight, which hold the batch's id, how
// seldom to report progress, what to do at a hole, and a message's place and role.
func (b fastBatch) replies(f *flight) func(place int, role string) string {
	every := progressEvery
	if b.trickle {
		every = 1
	}
	common := f.replyPrefix + b.id + "." + strconv.Itoa(every) + ".fail."
	return func(place int, role string) string { return common + strconv.Itoa(place) + "." + role + ".$FI" }
}

// asFastBatch stores the messages up to the first that is lost, and only after the
// log's last message. It is for a stream with one replica, where the server stages
// each atomic batch in files of its own, at a quarter of the speed.
func (p *publisher) asFastBatch(f *flight, more bool) func(int, *nats.Msg) {
	batch := p.link.fast
	if batch.id == "" {
		batch = fastBatch{id: nuid.Next(), trickle: p.live && !more}
	}
	// If the batch goes on, a report must be sure to come that confirms this flight:
	// its own in a trickle, and otherwise one on the next.
	ends := !more || f.size < progressEvery
	if batch.trickle {
		ends = more // a flood needs a batch with fewer reports
	}
	ends = ends || batch.size > maxFastBatch
	p.link.extend(batch, f, ends)
	reply := batch.replies(f)
	return func(i int, msg *nats.Msg) {
		role := roleMiddle
		if batch.size+i == 0 {
			role = roleStart
			p.expectLast(msg)
			msg.Header.Set(headerBatch, batch.id)
		} else if ends && i == f.size-1 {
			role = roleEnd
		}
		msg.Reply = reply(batch.size+i+1, role)
	}
}

// extend adds a flight to a batch, and lets the batch's reports confirm it and those before.
func (l *link) extend(batch fastBatch, f *flight, ends bool) {
	before, after := batch.size, batch.size+f.size
	l.fast, l.fast.size = batch, after
	if ends {
		l.fast = fastBatch{}
	}
	f.onReply = func(_ string, ack pubAck) error {
		switch {
		case ack.Type == "ack" && ack.Sequence >= uint64(before):
			if ack.Sequence >= uint64(after) && !ends {
				f.due = 0
			}
		case ack.Type != "":
			return nil
		case !ends || ack.Count < after:
			return errors.New("the stream got only a part of a batch")
		default:
			f.due, f.last = 0, ack.Sequence
		}
		for _, earlier := range l.ahead(f) {
			earlier.due = 0
		}
		return nil
	}
}

// closeBatch ends a batch that was left open, once all its flights have landed.
func (p *publisher) closeBatch(ctx context.Context) {
	batch := p.link.fast
	f, err := p.link.startFlight(0)
	if err == nil {
		p.link.extend(batch, f, true)
		err = p.signal(batch.replies(f)(batch.size+1, roleClose))
	}
	// Its lines are stored. After a failure, the next attempt learns where they end.
	p.synced = err == nil && p.land(ctx, nil) == nil
	p.link.abandon()
}

// signal sends the stream a message that is all in its reply subject.
func (p *publisher) signal(reply string) error {
	return p.client.conn.PublishRequest(p.log.subject(p.client.prefix, emptyToken), reply, nil)
}

// endHeldBatch makes a hole in the last fast batch that the stream has begun. Its
// publisher may only have stalled, and the rest of it would repeat our lines. An id
// on each message would stop that too, at a tenth of the server's speed.
func (p *publisher) endHeldBatch(ctx context.Context) error {
	f, err := p.link.startFlight(0)
	if err != nil {
		return err
	}
	defer p.link.abandon()
	f.onReply = func(string, pubAck) error {
		f.due = 0
		return nil
	}
	if err = p.signal(fastBatch{id: p.held.batch}.replies(f)(math.MaxInt32, rolePing)); err == nil {
		err = p.link.land(ctx, nil)
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); err == nil || ok && refusal.ErrorCode == codeUnknownBatch {
		p.held.batch, err = "", nil
	}
	return err
}
