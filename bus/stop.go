package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrDiscarded is the cause of an [UndeliveredError] that follows Discard.
var ErrDiscarded = errors.New("discarded")

// UndeliveredError reports the events that were left when a wait ended, the bus was discarded or a listener was stuck.
type UndeliveredError struct {
	// Left has an entry for each queue that was not empty.
	Left []Backlog
	// Cause is the context's error, ErrDiscarded or ErrStuck.
	Cause error
}

// Backlog is what one queue had left.
type Backlog struct {
	Queue    string
	Events   int64  // counts the event in progress
	Listener string // the listener that was being called, if any
}

func (e *UndeliveredError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "listener bus not drained: %v", e.Cause)
	for _, left := range e.Left {
		fmt.Fprintf(&text, "; queue %q has %d left", left.Queue, left.Events)
		if left.Listener != "" {
			fmt.Fprintf(&text, " and is in %s", left.Listener)
		}
	}
	return text.String()
}

func (e *UndeliveredError) Unwrap() error { return e.Cause }

// WaitUntilEmpty waits for a moment at which every posted event has been handled, those that listeners post in
// response too. If ctx ends first it returns an [*UndeliveredError]. A listener must not call it.
func (b *LiveListenerBus) WaitUntilEmpty(ctx context.Context) error {
	b.mu.Lock()
	if b.empty() {
		defer b.mu.Unlock()
		return b.discarded
	}
	if b.emptied == nil {
		b.emptied = make(chan struct{})
	}
	emptied := b.emptied
	b.mu.Unlock()
	return b.await(ctx, emptied)
}

// Stop refuses further posts but listeners' own, and waits until every event is handled. A bus that was never
// started is started first. After a nil result no listener is running, nor will be.
//
// A slow listener is waited for. One that spends [Config.StuckTimeout] in one call is removed, the others get their
// events, and Stop returns an [*UndeliveredError] that names it and holds [ErrStuck].
//
// If ctx ends or [Config.StopTimeout] passes first, Stop returns an [*UndeliveredError] and the drain goes on: call
// Stop again to wait longer, or Discard to give up. A listener must use [Handle.RequestStop] instead.
func (b *LiveListenerBus) Stop(ctx context.Context) error {
	if b.config.StopTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, b.config.StopTimeout)
		defer cancel()
	}
	b.beginStop()
	err := b.await(ctx, b.done)
	if stuck := b.stuckError(); stuck != nil {
		return errors.Join(err, stuck)
	}
	return err
}

// Discard stops the bus at once and throws away what is undelivered, which it reports in an [*UndeliveredError].
// Waiting posters are refused. It does not wait for calls in progress, and does nothing to a bus that has drained.
func (b *LiveListenerBus) Discard() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state != stopped {
		b.discarded = b.undelivered(ErrDiscarded)
		for _, q := range b.queues {
			for _, h := range q.listeners {
				h.missed = !h.caughtUp()
			}
		}
		b.finish()
		b.checkEmpty()
	}
	return b.discarded
}

// Done is closed when the bus has stopped and every call to a listener has returned, except those that were stuck.
func (b *LiveListenerBus) Done() <-chan struct{} { return b.done }

func (b *LiveListenerBus) beginStop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state == created {
		b.start()
	}
	if b.state == running {
		b.state = draining
		b.checkEmpty()
	}
	b.watch()
}

func (b *LiveListenerBus) await(ctx context.Context, reached <-chan struct{}) error {
	var cause error
	select {
	case <-reached:
	case <-ctx.Done():
		cause = ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if cause == nil || b.discarded != nil || b.empty() {
		return b.discarded
	}
	return &UndeliveredError{Left: b.backlogs(), Cause: cause}
}

func (b *LiveListenerBus) undelivered(cause error) error {
	if left := b.backlogs(); len(left) > 0 {
		return &UndeliveredError{Left: left, Cause: cause}
	}
	return nil
}

func (b *LiveListenerBus) backlogs() []Backlog {
	var left []Backlog
	for _, q := range slices.Concat(b.queues, b.retired) {
		backlog := Backlog{Queue: q.name, Events: q.depth()}
		if _, h := q.dispatcher.progress(); h != nil {
			backlog.Listener = h.name
			backlog.Events = max(backlog.Events, 1)
		}
		if backlog.Events > 0 {
			left = append(left, backlog)
		}
	}
	return left
}

func (b *LiveListenerBus) empty() bool { return b.busy == 0 && b.held == 0 && len(b.early) == 0 }

// checkEmpty wakes those who wait for an empty bus, and ends a drain. Call it after every change that can leave the bus empty.
func (b *LiveListenerBus) checkEmpty() {
	if b.emptied != nil && (b.empty() || b.state == stopped) {
		close(b.emptied)
		b.emptied = nil
	}
	if b.state == draining && b.empty() {
		b.finish()
	}
}

func (b *LiveListenerBus) finish() {
	b.state = stopped
	b.early = nil
	for _, q := range b.queues {
		q.close()
	}
	if b.workers == 0 {
		close(b.done)
	}
}

func (b *LiveListenerBus) workerEnded() {
	b.workers--
	if b.workers == 0 && b.state == stopped {
		close(b.done)
	}
}
