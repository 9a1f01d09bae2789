package natsbus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// These bound what is fetched ahead of a slow handler.
const (
	pullBytes    = 8 << 20
	pullHandover = 16 // messages
)

var errQuiet = errors.New("no message came for a tick")

// A pull gives a consumer's messages one by one. The library's own iterator, when
// bounded by bytes, has a channel of a million pointers. Every garbage collection
// of the program would scan it, and delay the events of those milliseconds.
type pull struct {
	consuming jetstream.ConsumeContext
	messages  chan jetstream.Msg
	stopped   chan struct{}
	ended     <-chan struct{}
	quiet     *time.Timer
}

func startPull(consumer jetstream.Consumer, maxPayload int64) (*pull, error) {
	p := &pull{messages: make(chan jetstream.Msg, pullHandover), stopped: make(chan struct{}), quiet: time.NewTimer(tick)}
	// A pull smaller than one message would never be answered.
	limit := jetstream.PullMaxBytes(max(pullBytes, 2*maxPayload))
	var err error
	p.consuming, err = consumer.Consume(func(msg jetstream.Msg) {
		select {
		case p.messages <- msg:
		case <-p.stopped:
		}
	}, limit)
	if err != nil {
		return nil, err
	}
	p.ended = p.consuming.Closed()
	return p, nil
}

func (p *pull) next(ctx context.Context) (jetstream.Msg, error) {
	if len(p.messages) > 0 {
		return <-p.messages, nil
	}
	p.quiet.Reset(tick)
	select {
	case msg := <-p.messages:
		return msg, nil
	case <-p.quiet.C:
		return nil, errQuiet
	case <-p.ended:
		return nil, jetstream.ErrMsgIteratorClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *pull) stop() {
	close(p.stopped)
	p.consuming.Stop()
}
