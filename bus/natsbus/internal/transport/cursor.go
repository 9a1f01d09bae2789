package transport

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
)

const (
	PollInterval = time.Second // how long a cursor is idle before it checks its consumer
	NoEnd        = math.MaxUint64
	idleTimeout  = time.Minute // after which the server forgets a temporary consumer
)

var (
	ErrEnd            = errors.New("the end of the cursor") // not io.EOF, which a handler or a context may give
	ErrStreamReplaced = errors.New("the stream was replaced while it was read")
)

// A Cursor reads the messages under some subjects in stream order, skipping none, through outages and changes of leader.
// Unlike the library's ordered consumer, it can end at a known sequence and can read through a durable consumer.
type Cursor struct {
	client       *Client
	Stream       jetstream.Stream
	Subjects     []string
	HeadersOnly  bool
	Durable      string
	RetryTimeout time.Duration

	Last     uint64 // the stream sequence up to which all was returned
	Until    uint64 // where Next returns ErrEnd
	CaughtUp bool   // the stream had no more when last heard from

	consumer   jetstream.Consumer
	pull       *puller
	delivered  uint64 // the consumer's count of what it sent here
	maybeStuck bool   // the consumer had more to send at the last check

	// backfill reads what the durable has sent elsewhere. The durable would send it
	// again, but only after later messages.
	backfill   *Cursor
	Backfilled bool
}

// NewCursor returns a cursor of what follows the sequence after.
func (c *Client) NewCursor(stream jetstream.Stream, subjects []string, after uint64) *Cursor {
	return &Cursor{client: c, Stream: stream, Subjects: subjects, Last: after, Until: NoEnd, RetryTimeout: c.Timeout}
}

// EndBy makes the cursor end at the sequence limit, or at the last of its messages if that is sooner.
// It asks the stream's leader, since a consumer may be on a replica that lags.
func (c *Cursor) EndBy(ctx context.Context, limit uint64) error {
	return c.client.Retry(ctx, c.RetryTimeout, func() error {
		var last uint64
		for _, subject := range c.Subjects {
			msg, err := LastMessage(ctx, c.Stream, subject)
			if err != nil {
				return err
			}
			last = max(last, msg.Sequence)
		}
		c.Until = min(last, limit)
		return nil
	})
}

// ScanHeaders calls handle for each message that is stored now, up to the sequence limit, without its payload.
// It closes the cursor.
func (c *Cursor) ScanHeaders(ctx context.Context, limit uint64, handle func(*wire.Message) error) error {
	defer c.Close()
	c.HeadersOnly = true
	err := c.EndBy(ctx, limit)
	for err == nil {
		var m *wire.Message
		m, err = c.Next(ctx)
		if err == nil && m != nil {
			err = handle(m)
		}
	}
	if errors.Is(err, ErrEnd) {
		return nil
	}
	return err
}

// Next returns the next message. While there is none, it returns nil at least once every PollInterval. A durable may also
// repeat an earlier message.
func (c *Cursor) Next(ctx context.Context) (*wire.Message, error) {
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case c.Last >= c.Until:
		return nil, ErrEnd
	case c.backfill != nil:
		return c.nextBackfilled(ctx)
	case c.pull == nil:
		return nil, c.client.Retry(ctx, c.RetryTimeout, func() error { return c.open(ctx) })
	}
	msg, err := c.pull.next(ctx)
	if errors.Is(err, errIdle) {
		return nil, c.checkIdle(ctx)
	}
	if err == nil {
		if meta, err := msg.Metadata(); err == nil && meta.Sequence.Consumer == c.delivered+1 {
			return c.accept(msg, meta), nil
		}
	}
	c.Close() // messages were lost on the way, or the consumer is gone
	return nil, nil
}

func (c *Cursor) accept(msg jetstream.Msg, meta *jetstream.MsgMetadata) *wire.Message {
	c.delivered, c.maybeStuck, c.CaughtUp = c.delivered+1, false, meta.NumPending == 0
	if meta.Sequence.Stream > c.Until {
		c.Last = c.Until
		return nil
	}
	c.Last = max(c.Last, meta.Sequence.Stream)
	m, err := wire.ParseMessage(c.client.Prefix, msg, c.HeadersOnly)
	if err != nil {
		c.client.Logger.Warn("skipping a message that is no line of an event log",
			"stream", c.client.StreamName, "sequence", meta.Sequence.Stream, "error", err)
		if c.Durable != "" {
			_ = msg.Ack() // or it is skipped once more
		}
		return nil
	}
	m.Seq, m.Stored = meta.Sequence.Stream, meta.Timestamp
	if c.Durable != "" {
		m.Delivery = msg
	}
	return m
}

func (c *Cursor) nextBackfilled(ctx context.Context) (*wire.Message, error) {
	m, err := c.backfill.Next(ctx)
	c.Last = max(c.Last, c.backfill.Last)
	if errors.Is(err, ErrEnd) {
		c.backfill.Close()
		c.backfill, err = nil, nil
	}
	return m, err
}

// checkIdle finds out whether the stream has nothing new or the consumer has stopped sending, and closes a stopped one.
func (c *Cursor) checkIdle(ctx context.Context) error {
	info, err := c.ConsumerInfo(ctx)
	c.CaughtUp = err == nil && info.NumPending == 0 && info.Delivered.Consumer == c.delivered
	switch {
	case c.CaughtUp && info.NumWaiting > 0:
		c.maybeStuck = false
	case err != nil || c.maybeStuck:
		c.Close()
	default:
		c.maybeStuck = true // a message may be on its way
	}
	if c.Until == NoEnd {
		return nil
	}
	return c.EndBy(ctx, c.Until) // the message at the end may have expired
}

// ConsumerInfo asks the server for the consumer's state.
func (c *Cursor) ConsumerInfo(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return c.consumer.Info(ctx)
}

func (c *Cursor) open(ctx context.Context) (err error) {
	if c.consumer != nil { // the last consumer failed
		stream, err := c.client.Reopen(ctx, c.Stream)
		if err != nil {
			return err
		}
		if stream.CachedInfo().State.LastSeq < c.Last {
			return errors.New("the stream is behind what was read from it")
		}
	}
	consumer, err := c.Attach(ctx)
	if err != nil {
		return err
	}
	if info := consumer.CachedInfo(); c.Durable != "" && info.Delivered.Stream > c.Last {
		backfill := c.client.NewCursor(c.Stream, c.Subjects, c.Last)
		backfill.RetryTimeout = c.RetryTimeout
		if err := backfill.EndBy(ctx, min(info.Delivered.Stream, c.Until)); err != nil {
			return err
		}
		c.backfill, c.Backfilled = backfill, c.Backfilled || backfill.Until > c.Last
	}
	pull, err := newPuller(consumer, c.client.Conn.MaxPayload())
	if err != nil {
		return err
	}
	c.consumer, c.pull = consumer, pull
	c.delivered, c.maybeStuck, c.CaughtUp = consumer.CachedInfo().Delivered.Consumer, false, false
	return nil
}

// Attach finds the durable, or makes a temporary consumer of what is still to come.
func (c *Cursor) Attach(ctx context.Context) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	if c.Durable != "" {
		return c.Stream.Consumer(ctx, c.Durable)
	}
	config := c.ConsumerConfig()
	config.AckPolicy, config.HeadersOnly = jetstream.AckNonePolicy, c.HeadersOnly
	config.MemoryStorage, config.Replicas, config.InactiveThreshold = true, 1, idleTimeout
	return c.Stream.CreateConsumer(ctx, config)
}

// ConsumerConfig returns the configuration of a consumer that starts where the cursor is.
func (c *Cursor) ConsumerConfig() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: c.Last + 1}
	if len(c.Subjects) == 1 {
		config.FilterSubject = c.Subjects[0]
	} else {
		config.FilterSubjects = c.Subjects
	}
	return config
}

// Close releases the consumer. A later Next goes on from where the cursor was.
func (c *Cursor) Close() {
	if c.backfill != nil {
		c.backfill.Close()
		c.backfill = nil
	}
	if c.pull == nil {
		return
	}
	c.pull.stop()
	c.pull, c.CaughtUp = nil, false
	if c.Durable == "" {
		c.client.DeleteConsumer(c.consumer)
	}
}

// These bound what is fetched ahead of a slow handler.
const (
	pullBytes  = 8 << 20
	pullBuffer = 16 // messages
)

var errIdle = errors.New("no message came in time")

// A puller returns a consumer's messages one by one. It replaces the library's iterator, which has a channel of a million
// pointers when it is bounded by bytes. Every garbage collection would scan that channel and delay events.
type puller struct {
	consuming jetstream.ConsumeContext
	messages  chan jetstream.Msg
	stopped   chan struct{}
	ended     <-chan struct{}
	quiet     *time.Timer
}

func newPuller(consumer jetstream.Consumer, maxPayload int64) (*puller, error) {
	p := &puller{messages: make(chan jetstream.Msg, pullBuffer), stopped: make(chan struct{}), quiet: time.NewTimer(PollInterval)}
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

func (p *puller) next(ctx context.Context) (jetstream.Msg, error) {
	if len(p.messages) > 0 {
		return <-p.messages, nil
	}
	p.quiet.Reset(PollInterval)
	select {
	case msg := <-p.messages:
		return msg, nil
	case <-p.quiet.C:
		return nil, errIdle
	case <-p.ended:
		return nil, jetstream.ErrMsgIteratorClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (p *puller) stop() {
	close(p.stopped)
	p.consuming.Stop()
}
