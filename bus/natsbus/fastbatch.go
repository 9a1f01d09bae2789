package natsbus

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// progressEvery is after how many messages, at most, a fast batch reports on its progress.
const progressEvery = 100

// The roles of a fast batch's messages. A ping is not stored.
const roleStart, roleMiddle, roleEnd, rolePing = "0", "1", "2", "4"

const (
	maxBatchID                           = 64
	codeUnknownBatch jetstream.ErrorCode = 10208
)

// A fastBatch spans flights for as long as there are messages to fill them.
type fastBatch struct {
	id   string
	size int // so far
}

// fastReply returns the reply subjects of a flight, which hold the batch's id, how
// seldom to report progress, what to do at a hole, and a message's place and role.
func fastReply(f *flight, id string) func(place int, role string) string {
	common := f.replyPrefix + id + "." + strconv.Itoa(progressEvery) + ".fail."
	return func(place int, role string) string { return common + strconv.Itoa(place) + "." + role + ".$FI" }
}

// asFastBatch stores the messages up to the first that is lost, and only after the
// log's last message. It is for a stream with one replica, where the server stages
// each atomic batch in files of its own, at a quarter of the speed.
func (p *publisher) asFastBatch(f *flight, more bool) func(int, *nats.Msg) {
	l := &p.link
	id, before := cmp.Or(l.fast.id, nuid.Next()), l.fast.size
	// A report on this flight must be sure to come, and to confirm those before.
	ends := !more || f.size < progressEvery
	if l.fast = (fastBatch{id, before + f.size}); ends {
		l.fast = fastBatch{}
	}
	f.onReply = func(_ string, ack pubAck) error {
		switch {
		case ack.Type == "ack" && ack.Sequence >= uint64(before):
		case ack.Type != "":
			return nil
		case !ends || ack.Count < before+f.size:
			return errors.New("the stream got only a part of a batch")
		default:
			f.due, f.last = 0, ack.Sequence
		}
		for _, earlier := range l.ahead(f) {
			earlier.due = 0
		}
		return nil
	}
	reply := fastReply(f, id)
	return func(i int, msg *nats.Msg) {
		role := roleMiddle
		if before+i == 0 {
			role = roleStart
			p.expectLast(msg)
			msg.Header.Set(headerBatch, id)
		} else if ends && i == f.size-1 {
			role = roleEnd
		}
		msg.Reply = reply(before+i+1, role)
	}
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
	err = p.client.conn.PublishRequest(p.log.subject(p.client.prefix, emptyToken), fastReply(f, p.held.batch)(math.MaxInt32, rolePing), nil)
	if err == nil {
		err = p.link.land(ctx, nil)
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); err == nil || ok && refusal.ErrorCode == codeUnknownBatch {
		p.held.batch, err = "", nil
	}
	return err
}
