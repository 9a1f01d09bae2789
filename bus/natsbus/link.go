package natsbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

var errWoken = errors.New("there is more to send")

// A link carries a publisher's messages in flights, each of which is confirmed as
// a whole. The library has no calls for either kind of batch.
type link struct {
	conn    *nats.Conn
	inbox   string
	sub     *nats.Subscription
	replies chan *nats.Msg
	ackWait time.Duration

	count   int       // of all flights so far
	flights []*flight // those in the air, oldest first
	fast    fastBatch // that the next flight continues, if it has an id
}

type flight struct {
	size        int
	replyPrefix string // tells its replies from those of others
	// onReply is given the rest of a reply's subject. An error ends all flights.
	onReply func(rest string, ack pubAck) error
	due     int    // how many replies it still needs
	last    uint64 // the highest sequence in them
	err     error  // to return once they have come
}

type pubAck struct {
	Type      string              `json:"type"` // only of a fast batch's reports on its progress
	Error     *jetstream.APIError `json:"error"`
	Sequence  uint64              `json:"seq"`
	Duplicate bool                `json:"duplicate"`
	Count     int                 `json:"count"` // of a batch
}

func (l *link) close() {
	if l.sub != nil {
		_ = l.sub.Unsubscribe() // fails only if the connection is closed
	}
}

func (l *link) startFlight(size int) (_ *flight, err error) {
	if l.sub == nil {
		// There is room for the replies of as many flights again that were abandoned.
		l.inbox, l.replies, l.ackWait = l.conn.NewInbox(), make(chan *nats.Msg, 2*maxFlights*flightMessages), minAckWait
		if l.sub, err = l.conn.ChanSubscribe(l.inbox+".>", l.replies); err != nil {
			return nil, err
		}
	}
	l.count++
	f := &flight{size: size, replyPrefix: l.inbox + "." + strconv.Itoa(l.count) + ".", due: 1}
	l.flights = append(l.flights, f)
	return f, nil
}

// abandon stops waiting for the flights in the air.
func (l *link) abandon() {
	l.flights, l.fast = nil, fastBatch{}
	for len(l.replies) > 0 {
		<-l.replies
	}
}

// ahead returns the flights in the air that were started before f.
func (l *link) ahead(f *flight) []*flight { return l.flights[:slices.Index(l.flights, f)] }

func messagesIn(flights []*flight) (n int) {
	for _, f := range flights {
		n += f.size
	}
	return n
}

// land waits until the oldest flight is confirmed, or gives errWoken if wake comes first.
func (l *link) land(ctx context.Context, wake <-chan struct{}) error {
	timeout := time.NewTimer(l.ackWait)
	defer timeout.Stop()
	f := l.flights[0]
	for f.due > 0 {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-wake:
			return errWoken
		case <-timeout.C:
			l.ackWait = min(2*l.ackWait, maxAckWait)
			return errors.New("the stream did not acknowledge in time")
		case reply := <-l.replies:
			if err := l.dispatch(reply); err != nil {
				return err
			}
		}
	}
	l.flights, l.ackWait = l.flights[1:], max(minAckWait, l.ackWait*9/10)
	return f.err
}

func (l *link) dispatch(reply *nats.Msg) error {
	for _, f := range l.flights {
		rest, ok := strings.CutPrefix(reply.Subject, f.replyPrefix)
		if !ok {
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
		return f.onReply(rest, ack)
	}
	return nil
}
