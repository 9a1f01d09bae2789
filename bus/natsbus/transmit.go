package natsbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

const (
	minAckWait = 2 * time.Second
	maxAckWait = time.Minute
	// maxFlightBytes keeps the parts of a huge line from flooding the server.
	maxFlightBytes = 4 << 20
)

// link is a publisher's way to the server, and what it has learnt of it.
type link struct {
	inbox   string
	sub     *nats.Subscription
	replies chan *nats.Msg
	flight  int // counts the flights, which tells late replies from current ones

	window  int // messages to a flight; it shrinks to suit a server with a lower batch limit
	ackWait time.Duration
}

func newLink() link { return link{window: batchLines, ackWait: minAckWait} }

func (l *link) close() {
	if l.sub != nil {
		_ = l.sub.Unsubscribe() // fails only if the connection is closed
	}
}

// takeOff starts a flight, and returns the start of its reply subjects.
func (l *link) takeOff(conn *nats.Conn) (_ string, err error) {
	if l.sub == nil {
		l.inbox, l.replies = conn.NewInbox(), make(chan *nats.Msg, 2*batchLines)
		if l.sub, err = conn.ChanSubscribe(l.inbox+".>", l.replies); err != nil {
			return "", err
		}
	}
	l.flight++
	return l.inbox + "." + strconv.Itoa(l.flight) + ".", nil
}

type pubAck struct {
	Error     *jetstream.APIError `json:"error"`
	Sequence  uint64              `json:"seq"`
	Duplicate bool                `json:"duplicate"`
}

// await hands over count replies to the current flight, each with the index in its
// subject. It stops at the first error.
func (l *link) await(ctx context.Context, replyPrefix string, count int, handle func(int, pubAck)) error {
	timeout := time.NewTimer(l.ackWait)
	defer timeout.Stop()
	for count > 0 {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-timeout.C:
			l.ackWait = min(2*l.ackWait, maxAckWait)
			return errors.New("the stream did not acknowledge in time")
		case reply := <-l.replies:
			index, err := strconv.Atoi(strings.TrimPrefix(reply.Subject, replyPrefix))
			if err != nil {
				continue
			}
			if len(reply.Data) == 0 {
				return jetstream.ErrNoStreamResponse
			}
			var ack pubAck
			if err := json.Unmarshal(reply.Data, &ack); err != nil {
				return fmt.Errorf("%w: %w", jetstream.ErrInvalidJSAck, err)
			}
			if ack.Error != nil {
				return ack.Error
			}
			handle(index, ack)
			count--
		}
	}
	l.ackWait = max(minAckWait, l.ackWait*9/10)
	return nil
}

// transmit sends one flight from the front of messages. It returns the flight's
// length if all of it was stored.
func (p *publisher) transmit(ctx context.Context, messages []outgoing) (int, error) {
	send, window := p.sendPipelined, p.link.window
	if keepsOrder(p.stream) {
		send = p.sendAtomic
	} else if p.last == 0 {
		window = 1 // see sync
	}
	n := 0
	for size := 0; n < min(window, len(messages)) && size < maxFlightBytes; n++ {
		size += len(messages[n].data)
	}
	replyPrefix, err := p.link.takeOff(p.client.conn)
	if err != nil {
		return 0, err
	}
	if err := send(ctx, messages[:n], replyPrefix); err != nil {
		p.link.window = max(1, n/2)
		return 0, err
	}
	p.link.window = min(batchLines, p.link.window+p.link.window/8+1)
	p.held.scanned = p.last
	return n, nil
}

// sendAtomic stores all of the messages or none, and only directly after the
// log's last message. So neither a retry nor a rival can repeat or reorder them.
func (p *publisher) sendAtomic(ctx context.Context, messages []outgoing, replyPrefix string) error {
	id := nuid.Next()
	for i := range messages {
		m := &messages[i]
		msg := &nats.Msg{Subject: m.kind.subject, Header: m.header(), Data: m.data}
		if i == 0 {
			msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(p.last, 10))
			msg.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, p.wildcard)
		}
		if len(messages) > 1 {
			msg.Header.Set("Nats-Batch-Id", id)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
			if i == len(messages)-1 {
				msg.Header.Set("Nats-Batch-Commit", "1")
			}
		}
		if i == len(messages)-1 {
			msg.Reply = replyPrefix + "0"
		}
		if err := p.client.conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	return p.link.await(ctx, replyPrefix, 1, func(_ int, ack pubAck) { p.last = ack.Sequence })
}

// sendPipelined sends the messages without waiting for each. Any of them may be
// lost while later ones are stored; their ids keep a retry from adding a second copy.
func (p *publisher) sendPipelined(ctx context.Context, messages []outgoing, replyPrefix string) error {
	idPrefix := strings.TrimSuffix(p.wildcard, "*")
	for i := range messages {
		m := &messages[i]
		msg := &nats.Msg{Subject: m.kind.subject, Reply: replyPrefix + strconv.Itoa(i), Header: m.header(), Data: m.data}
		// The server remembers the id of a message that was purged, or never stored.
		// Scans that find no such message outweigh it.
		if m.doubted < 2 {
			msg.Header.Set(jetstream.MsgIDHeader, idPrefix+msg.Header.Get(headerLine)+"."+msg.Header.Get(headerPart))
		}
		if err := p.client.conn.PublishMsg(msg); err != nil {
			return err
		}
	}
	var doubt error
	err := p.link.await(ctx, replyPrefix, len(messages), func(i int, ack pubAck) {
		switch {
		case i < 0 || i >= len(messages):
			doubt = jetstream.ErrInvalidJSAck
		case ack.Duplicate:
			messages[i].doubted++
			p.held.scanned = min(p.held.scanned, max(ack.Sequence, 1)-1)
			doubt = errors.New("the stream has seen some of the messages before")
		default:
			messages[i].stored, p.last = true, max(p.last, ack.Sequence)
		}
	})
	return cmp.Or(err, doubt)
}
