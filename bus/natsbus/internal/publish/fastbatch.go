package publish

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
)

const (
	// progressEvery is after how many messages, at most, the server acknowledges a fast batch.
	progressEvery = 100
	// maxFastBatch bounds what must be scanned again after a failure.
	maxFastBatch = 50_000
	maxBatchID   = 64

	codeUnknownBatch jetstream.ErrorCode = 10208
)

// The roles of a fast batch's messages. The last two are not stored.
const roleStart, roleMiddle, roleEnd, roleClose, rolePing = "0", "1", "2", "3", "4"

// A fastBatch is an open fast-ingest batch (NATS 2.14). It spans groups so that they can overlap: a new batch would have
// to wait for the sequence at which the last one ended.
//
// The FastPublisher of orbit.go/jetstreamext v0.4.0 cannot replace this. It hides the batch's id, which abortStoredBatch
// needs to keep a stalled publisher from storing lines twice. Its Add blocks without a context, and it reports
// acknowledgements only through a later Add or a commit, so a sink could not confirm a line and keep the batch open.
type fastBatch struct {
	id   string
	size int // so far
	// ackEach says that the server acknowledges each message, and so can stay open for lines still to come.
	ackEach bool
}

// replySubjects returns a function that makes a group's reply subjects. Each holds the batch's id, how often to
// acknowledge, what to do when a message is missing, and the message's place and role.
func (b fastBatch) replySubjects(g *group) func(place int, role string) string {
	every := progressEvery
	if b.ackEach {
		every = 1
	}
	common := g.replyPrefix + b.id + "." + strconv.Itoa(every) + ".fail."
	return func(place int, role string) string { return common + strconv.Itoa(place) + "." + role + ".$FI" }
}

// asFastBatch sends a group so that it is stored up to the first lost message, and only directly after the log's last
// message. It is for a stream with one replica, where the server stages each atomic batch in files, at a quarter of the
// speed.
func (p *publisher) asFastBatch(g *group, more bool) func(int, *nats.Msg) {
	batch := p.acks.fast
	if batch.id == "" {
		batch = fastBatch{id: nuid.Next(), ackEach: p.live && !more}
	}
	// If the batch goes on, an acknowledgement that covers this group must be sure to come:
	// its own with ackEach, and otherwise one of the next group.
	ends := !more || g.size < progressEvery
	if batch.ackEach {
		ends = more // a burst needs a batch with fewer acknowledgements
	}
	ends = ends || batch.size > maxFastBatch
	p.acks.extendBatch(batch, g, ends)
	reply := batch.replySubjects(g)
	return func(i int, msg *nats.Msg) {
		role := roleMiddle
		if batch.size+i == 0 {
			role = roleStart
			p.expectLast(msg)
			msg.Header.Set(wire.HeaderBatch, batch.id)
		} else if ends && i == g.size-1 {
			role = roleEnd
		}
		msg.Reply = reply(batch.size+i+1, role)
	}
}

// extendBatch adds a group to a fast batch, so that the batch's acknowledgements confirm it and the groups before it.
func (a *ackTracker) extendBatch(batch fastBatch, g *group, ends bool) {
	before, after := batch.size, batch.size+g.size
	a.fast, a.fast.size = batch, after
	if ends {
		a.fast = fastBatch{}
	}
	g.onReply = func(_ string, ack pubAck) error {
		switch {
		case ack.Type == "ack" && ack.Sequence >= uint64(before):
			if ack.Sequence >= uint64(after) && !ends {
				g.due = 0
			}
		case ack.Type != "":
			return nil
		case !ends || ack.Count < after:
			return errors.New("the stream got only a part of a batch")
		default:
			g.due, g.last = 0, ack.Sequence
		}
		for _, earlier := range a.before(g) {
			earlier.due = 0
		}
		return nil
	}
}

// closeBatch ends a batch that was left open. All its groups must be confirmed.
func (p *publisher) closeBatch(ctx context.Context) {
	batch := p.acks.fast
	g, err := p.acks.newGroup(0)
	if err == nil {
		p.acks.extendBatch(batch, g, true)
		err = p.sendControl(batch.replySubjects(g)(batch.size+1, roleClose))
	}
	// Its lines are stored. After a failure, the next attempt learns where they end.
	p.synced = err == nil && p.confirmOldest(ctx, nil) == nil
	p.acks.abandon()
}

// sendControl sends the stream an empty message whose reply subject is the command.
func (p *publisher) sendControl(reply string) error {
	return p.client.Conn.PublishRequest(p.log.Subject(p.client.Prefix, wire.EmptyToken), reply, nil)
}

// abortStoredBatch makes the server abort the last fast batch that the scan found, by sending it an out-of-sequence ping.
// That batch's publisher may only have stalled, and the rest of it would repeat our lines. An id on each message would
// prevent that too, at a tenth of the server's speed.
func (p *publisher) abortStoredBatch(ctx context.Context) error {
	g, err := p.acks.newGroup(0)
	if err != nil {
		return err
	}
	defer p.acks.abandon()
	g.onReply = func(string, pubAck) error {
		g.due = 0
		return nil
	}
	err = p.sendControl(fastBatch{id: p.stored.batch}.replySubjects(g)(math.MaxInt32, rolePing))
	if err == nil {
		err = p.acks.awaitOldest(ctx, nil)
	}
	if answer, ok := errors.AsType[*jetstream.APIError](err); err == nil || ok && answer.ErrorCode == codeUnknownBatch {
		p.stored.batch, err = "", nil
	}
	return err
}
