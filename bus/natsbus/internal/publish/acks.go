package publish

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

// An ackTracker matches the server's replies to the groups in flight.
type ackTracker struct {
	conn    *nats.Conn
	inbox   string
	sub     *nats.Subscription
	replies chan *nats.Msg
	ackWait time.Duration

	count    int       // of groups so far
	inFlight []*group  // oldest first
	fast     fastBatch // that the next group continues, if it has an id
}

// A group is consecutive messages that are sent together and confirmed as a whole.
type group struct {
	size        int
	replyPrefix string // tells its replies from those of others
	// onReply is given the rest of a reply's subject. An error ends all groups.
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

func (a *ackTracker) close() {
	if a.sub != nil {
		_ = a.sub.Unsubscribe() // fails only if the connection is closed
	}
}

func (a *ackTracker) newGroup(size int) (_ *group, err error) {
	if a.sub == nil {
		// The channel has room for late replies to abandoned groups too.
		a.inbox, a.replies, a.ackWait = a.conn.NewInbox(), make(chan *nats.Msg, 2*maxInFlight*groupMessages), minAckWait
		a.sub, err = a.conn.ChanSubscribe(a.inbox+".>", a.replies)
		if err != nil {
			return nil, err
		}
	}
	a.count++
	g := &group{size: size, replyPrefix: a.inbox + "." + strconv.Itoa(a.count) + ".", due: 1}
	a.inFlight = append(a.inFlight, g)
	return g, nil
}

// abandon stops waiting for the groups in flight.
func (a *ackTracker) abandon() {
	a.inFlight, a.fast = nil, fastBatch{}
	for len(a.replies) > 0 {
		<-a.replies
	}
}

// before returns the groups in flight that were sent before g.
func (a *ackTracker) before(g *group) []*group { return a.inFlight[:slices.Index(a.inFlight, g)] }

func messagesIn(groups []*group) (n int) {
	for _, g := range groups {
		n += g.size
	}
	return n
}

// awaitOldest waits until the oldest group is confirmed, or returns errWoken if wake comes first.
func (a *ackTracker) awaitOldest(ctx context.Context, wake <-chan struct{}) error {
	timeout := time.NewTimer(a.ackWait)
	defer timeout.Stop()
	g := a.inFlight[0]
	for g.due > 0 {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-wake:
			return errWoken
		case <-timeout.C:
			a.ackWait = min(2*a.ackWait, maxAckWait)
			return errors.New("the stream did not acknowledge in time")
		case reply := <-a.replies:
			if err := a.dispatch(reply); err != nil {
				return err
			}
		}
	}
	a.inFlight, a.ackWait = a.inFlight[1:], max(minAckWait, a.ackWait*9/10)
	return g.err
}

func (a *ackTracker) dispatch(reply *nats.Msg) error {
	for _, g := range a.inFlight {
		rest, ok := strings.CutPrefix(reply.Subject, g.replyPrefix)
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
		return g.onReply(rest, ack)
	}
	return nil
}
