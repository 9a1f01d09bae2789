package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/binenc"
	"github.com/sparklog/sparklog/internal/retry"
)

// A message on a link is one of these bytes, its number, and its body.
const (
	lastPiece = iota
	morePieces
	closing // the body is why
	workerStopped

	headerSize = 1 + 8
)

var errWorkerStopped = errors.New("its worker was stopped")

// probeInterval is how often an idle link finds out whether the other end is still connected.
const probeInterval = time.Second

// link is one end of the traffic between a driver and an executor. NATS loses what is in
// flight when a server dies, so each batch is a request that is repeated until it is
// answered, with a number by which the other end recognizes a duplicate.
type link[Out, In any] struct {
	linkConfig
	inbox *nats.Subscription
	ctx   context.Context
	close context.CancelCauseFunc // does not wait; the other end is told the cause

	outbox *scheduler.Queue[Out]
}

type linkConfig struct {
	conn          *nats.Conn
	own, peer     string // subjects
	peerName      string
	reconnectWait time.Duration // for a peer that NATS does not know
	retryLimit    time.Duration // for one that does not answer
}

// openLink starts to listen. The caller must call run.
func openLink[Out, In any](ctx context.Context, config linkConfig) (*link[Out, In], error) {
	inbox, err := config.conn.SubscribeSync(config.own)
	if err != nil {
		return nil, err
	}
	l := &link[Out, In]{linkConfig: config, inbox: inbox, outbox: scheduler.NewQueue[Out]()}
	l.ctx, l.close = context.WithCancelCause(ctx)
	return l, nil
}

// send queues a message, and never waits.
func (l *link[Out, In]) send(message Out) { l.outbox.Add(message) }

// run gives handle each message once and in order, and returns why the link has ended.
func (l *link[Out, In]) run(handle func(In)) error {
	var sending sync.WaitGroup
	sending.Go(func() { l.close(l.transmit()) })
	l.close(l.receive(handle))
	sending.Wait()
	cause := context.Cause(l.ctx)
	// If either fails, the other end finds out by itself.
	_ = l.inbox.Unsubscribe()
	kind := byte(closing)
	if errors.Is(cause, errWorkerStopped) {
		kind = workerStopped
	}
	_ = l.conn.Publish(l.peer, frame(kind, 0, []byte(cause.Error())))
	return cause
}

func frame(kind byte, number uint64, body []byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(make([]byte, 0, headerSize+len(body)), kind), number), body...)
}

func (l *link[Out, In]) receive(handle func(In)) error {
	var expected uint64
	var encoded []byte
	for {
		m, err := l.inbox.NextMsgWithContext(l.ctx)
		if err != nil {
			return err
		}
		if len(m.Data) < headerSize {
			continue
		}
		kind, number, body := m.Data[0], binary.BigEndian.Uint64(m.Data[1:]), m.Data[headerSize:]
		switch kind {
		case closing:
			return errors.New(string(body))
		case workerStopped:
			return errWorkerStopped
		}
		_ = m.Respond(nil) // or else it comes again
		if number != expected {
			continue
		}
		expected++
		encoded = append(encoded, body...)
		if kind == morePieces {
			continue
		}
		batch, err := binenc.Unmarshal[[]In](encoded)
		if err != nil {
			return fmt.Errorf("a message from %s: %w", l.peerName, err)
		}
		encoded = nil
		for _, message := range batch {
			handle(message)
		}
	}
}

func (l *link[Out, In]) transmit() error {
	probe := time.NewTicker(min(probeInterval, l.reconnectWait))
	defer probe.Stop()
	var number uint64
	for {
		select {
		case <-l.outbox.Ready:
		case <-probe.C:
		case <-l.ctx.Done():
			return nil
		}
		encoded, err := binenc.Marshal(l.outbox.Take())
		for ; err == nil && len(encoded) > 0; number++ {
			kind, size := byte(lastPiece), min(len(encoded), chunkSize)
			if size < len(encoded) {
				kind = morePieces
			}
			err, encoded = l.deliver(frame(kind, number, encoded[:size])), encoded[size:]
		}
		if err != nil {
			return err
		}
	}
}

func (l *link[Out, In]) deliver(message []byte) error {
	var absentSince time.Time
	err := request(l.ctx, l.retryLimit, func(ctx context.Context) error {
		_, err := l.conn.RequestWithContext(ctx, l.peer, message)
		switch {
		case !errors.Is(err, nats.ErrNoResponders):
			absentSince = time.Time{}
		case absentSince.IsZero():
			absentSince = time.Now()
		case time.Since(absentSince) > l.reconnectWait:
			return retry.Permanent(err)
		}
		return err
	})
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("%s is gone: it has no connection to NATS", l.peerName)
	case err != nil:
		return fmt.Errorf("%s has not answered for %v: %w", l.peerName, l.retryLimit, err)
	}
	return nil
}
