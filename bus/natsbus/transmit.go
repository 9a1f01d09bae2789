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
	flightBytes    = 4 << 20
)

// progressEvery is after how many messages, at most, a fast batch reports on its progress.
const progressEvery = 100

var errSeenBefore = errors.New("the stream has seen some of the messages before")

// keepsOrder reports whether publishers use batches on the stream.
func keepsOrder(stream jetstream.Stream) bool { return stream.CachedInfo().Config.AllowAtomicPublish }

// waiting returns the pending messages that are not in flight.
func (p *publisher) waiting() []outgoing { return p.pending[p.link.inFlight():] }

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
// a second can follow the first at once, the server is never left idle.
func (p *publisher) advance(ctx context.Context) error {
	allowed := 1 // since the next must name the sequence at which this one ends
	if p.link.fast.id != "" || !keepsOrder(p.stream) && p.origin > 0 {
		allowed = 2
	}
	switch n := p.nextFlight(); {
	case n > 0 && len(p.link.flights) < allowed:
		return p.launch(n)
	case len(p.link.flights) > 0:
		return p.land(ctx)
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
	case p.link.fast.id != "" || config.Replicas == 1 && config.AllowBatchPublish && n > 1:
		finish = p.asFastBatch(f, messages, more)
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

func (p *publisher) land(ctx context.Context) error {
	f := p.link.flights[0]
	if err := p.link.land(ctx); err != nil {
		p.window = max(1, f.size/2) // the server's limit on a batch may be lower than ours
		return err
	}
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

// A fastBatch spans flights for as long as there are messages to fill them.
type fastBatch struct {
	id   string
	size int // so far
}

// asFastBatch stores the messages up to the first that is lost, and only after the
// log's last message. It is for a stream with one replica, where the server stages
// each atomic batch in files of its own, at a quarter of the speed.
func (p *publisher) asFastBatch(f *flight, messages []outgoing, more bool) func(int, *nats.Msg) {
	l := &p.link
	id, before := cmp.Or(l.fast.id, nuid.Next()), l.fast.size
	// A report on this flight must be sure to come, and to confirm the one before.
	ends := !more || f.size < progressEvery
	if l.fast = (fastBatch{id, before + f.size}); ends {
		l.fast = fastBatch{}
	}
	f.onReply = func(_ string, ack pubAck) error {
		switch {
		case ack.Type == "ack" && before > 0 && ack.Sequence >= uint64(before):
			if earlier := l.flights[0]; earlier != f {
				earlier.due = 0
			}
		case ack.Type != "":
		case ack.Duplicate:
			return p.doubt(p.pending[:l.inFlight()], ack)
		case !ends || ack.Count < before+f.size:
			return errors.New("the stream got only a part of a batch")
		default:
			l.flights[0].due, f.due, f.last = 0, 0, ack.Sequence
		}
		return nil
	}
	// The reply subject holds the batch's id, how seldom to report progress, what
	// to do at a hole, and the message's place and role.
	const start, middle, end = ".0.$FI", ".1.$FI", ".2.$FI"
	reply := f.replyPrefix + id + "." + strconv.Itoa(progressEvery) + ".fail."
	return func(i int, msg *nats.Msg) {
		role := middle
		if before+i == 0 {
			role = start
			p.expectLast(msg)
		} else if ends && i == f.size-1 {
			role = end
		}
		msg.Reply = reply + strconv.Itoa(before+i+1) + role
		p.identify(msg, &messages[i]) // a rival can cut in
	}
}

// asPipeline has each message acknowledged. Any of them may be lost while later
// ones are stored; their ids keep a retry from adding a second copy.
func (p *publisher) asPipeline(f *flight, messages []outgoing) func(int, *nats.Msg) {
	f.due = f.size
	f.onReply = func(rest string, ack pubAck) error {
		if f.due--; !ack.Duplicate {
			f.last = max(f.last, ack.Sequence)
			return nil
		}
		var doubted []outgoing
		if i, err := strconv.Atoi(rest); err == nil && 0 <= i && i < f.size {
			if p.link.flights[0] != f {
				i += p.link.flights[0].size
			}
			doubted = p.pending[i : i+1]
		}
		f.err = p.doubt(doubted, ack)
		return nil
	}
	// It is enough to count replies until something goes wrong, and a server routes
	// them sooner to a subject that it has just seen.
	shared := f.replyPrefix + "any"
	return func(i int, msg *nats.Msg) {
		if msg.Reply = shared; messages[i].tried {
			msg.Reply = f.replyPrefix + strconv.Itoa(i)
		}
		p.identify(msg, &messages[i])
	}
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
	p.held.doubtful = min(p.held.doubtful, max(ack.Sequence, 1)-1)
	return errSeenBefore
}
