package natsbus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	minAckWait = 2 * time.Second
	maxAckWait = time.Minute
)

// A link carries a publisher's messages in flights: each is sent whole, and then
// its replies are awaited. The library has no calls for either kind of batch.
type link struct {
	conn    *nats.Conn
	inbox   string
	sub     *nats.Subscription
	replies chan *nats.Msg

	flight      int
	replyPrefix string // of the current flight, which tells its replies from late ones
	ackWait     time.Duration
}

func (l *link) close() {
	if l.sub != nil {
		_ = l.sub.Unsubscribe() // fails only if the connection is closed
	}
}

func (l *link) startFlight() (err error) {
	if l.sub == nil {
		l.inbox, l.replies, l.ackWait = l.conn.NewInbox(), make(chan *nats.Msg, 2*batchLines), minAckWait
		if l.sub, err = l.conn.ChanSubscribe(l.inbox+".>", l.replies); err != nil {
			return err
		}
	}
	for len(l.replies) > 0 {
		<-l.replies
	}
	l.flight++
	l.replyPrefix = l.inbox + "." + strconv.Itoa(l.flight) + "."
	return nil
}

type pubAck struct {
	Type      string              `json:"type"` // only of a fast batch's reports on its progress
	Error     *jetstream.APIError `json:"error"`
	Sequence  uint64              `json:"seq"`
	Duplicate bool                `json:"duplicate"`
	Count     int                 `json:"count"` // of a batch
}

// await hands over count acknowledgements of the current flight, each with the rest
// of its subject. It stops at the first error.
func (l *link) await(ctx context.Context, count int, handle func(string, pubAck)) error {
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
			rest, current := strings.CutPrefix(reply.Subject, l.replyPrefix)
			if !current {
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
			if ack.Type == "" {
				handle(rest, ack)
				count--
			}
		}
	}
	l.ackWait = max(minAckWait, l.ackWait*9/10)
	return nil
}
