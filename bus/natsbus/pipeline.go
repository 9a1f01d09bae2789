package natsbus

import (
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var errSeenBefore = errors.New("the stream has seen some of the messages before")

// asPipeline has each message acknowledged. Any of them may be lost while later
// ones are stored; their ids keep a retry from adding a second copy.
func (p *publisher) asPipeline(f *flight, messages []outgoing) func(int, *nats.Msg) {
	f.due = f.size
	after := p.last
	f.onReply = func(rest string, ack pubAck) error {
		if !ack.Duplicate && ack.Sequence <= after {
			return errors.New("the stream has gone back")
		}
		f.due--
		if !ack.Duplicate {
			f.last = max(f.last, ack.Sequence)
			return nil
		}
		var doubted []outgoing
		if i, err := strconv.Atoi(rest); err == nil && 0 <= i && i < f.size {
			i += messagesIn(p.link.ahead(f))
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

// identify names the log by its first message, so that one which was purged and is
// published again has new ids.
func (p *publisher) identify(msg *nats.Msg, m *outgoing) {
	// The server may remember the id of a message that it does not hold. Two scans
	// that find no such message outweigh it.
	if m.doubted >= 2 {
		return
	}
	id := make([]byte, 0, 40)
	if p.origin > 0 {
		id = strconv.AppendUint(id, p.origin, 36)
	} else {
		id = append(id, p.wildcard...)
	}
	id = strconv.AppendInt(append(id, ':'), m.line, 36)
	if m.parts > 1 {
		id = append(append(id, ':'), msg.Header.Get(headerPart)...)
	}
	msg.Header.Set(jetstream.MsgIDHeader, string(id))
}

// doubt makes the next scan look for the copy that the server says it has.
func (p *publisher) doubt(messages []outgoing, ack pubAck) error {
	for i := range messages {
		messages[i].doubted++
	}
	p.held.doubtful = min(p.held.doubtful, max(ack.Sequence, 1)-1)
	return errSeenBefore
}
