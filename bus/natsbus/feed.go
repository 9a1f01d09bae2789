package natsbus

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	tick        = time.Second // how long a feed is quiet before it looks at its consumer
	noEnd       = math.MaxUint64
	idleTimeout = time.Minute // after which the server forgets a temporary consumer
)

var (
	errEnd            = errors.New("the end of the feed") // not io.EOF, which a handler or a context may give
	errStreamReplaced = errors.New("the stream was replaced while it was read")
)

// A feed gives the messages under some subjects in the stream's order, without a
// hole, through outages and changes of leader. Unlike the library's ordered
// consumer, it can end at a known sequence and can read through a durable.
type feed struct {
	client      *Client
	stream      jetstream.Stream
	subjects    []string
	headersOnly bool
	durable     string
	patience    time.Duration

	last     uint64 // the stream sequence up to which all was given
	until    uint64 // where next returns errEnd
	caughtUp bool   // the stream had no more when last heard from

	consumer  jetstream.Consumer
	pull      *pull
	delivered uint64 // the consumer's count of what it sent here
	suspect   bool   // the consumer had more to send at the last tick

	// detour reads what the durable has sent elsewhere. The durable would send it
	// again, but only after later messages.
	detour   *feed
	detoured bool
}

// newFeed returns a feed of what follows the sequence after.
func (c *Client) newFeed(stream jetstream.Stream, subjects []string, after uint64) *feed {
	return &feed{client: c, stream: stream, subjects: subjects, last: after, until: noEnd, patience: c.timeout}
}

// lastSequence asks the stream's leader, since a consumer may sit on a replica that lags.
func (f *feed) lastSequence(ctx context.Context) (last uint64, err error) {
	err = f.client.persist(ctx, f.patience, func() error {
		for _, subject := range f.subjects {
			msg, err := lastMessage(ctx, f.stream, subject)
			if err != nil {
				return err
			}
			last = max(last, msg.Sequence)
		}
		return nil
	})
	return last, err
}

// endBy makes the feed end at the sequence limit, or at the stream's present end if that is sooner.
func (f *feed) endBy(ctx context.Context, limit uint64) error {
	last, err := f.lastSequence(ctx)
	if err == nil {
		f.until = min(last, limit)
	}
	return err
}

// each hands over every message up to the feed's end, and closes the feed.
func (f *feed) each(ctx context.Context, handle func(*message) error) error {
	defer f.close()
	for {
		m, err := f.next(ctx)
		if err == nil && m != nil {
			err = handle(m)
		}
		if errors.Is(err, errEnd) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// next returns the next message, or nil at least once a tick while there is none.
// A durable may also repeat an earlier message.
func (f *feed) next(ctx context.Context) (*message, error) {
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case f.last >= f.until:
		return nil, errEnd
	case f.detour != nil:
		return f.nextOnDetour(ctx)
	case f.pull == nil:
		return nil, f.client.persist(ctx, f.patience, func() error { return f.open(ctx) })
	}
	msg, err := f.pull.next(ctx)
	if errors.Is(err, errQuiet) {
		return nil, f.checkQuiet(ctx)
	}
	if err == nil {
		if meta, err := msg.Metadata(); err == nil && meta.Sequence.Consumer == f.delivered+1 {
			return f.accept(msg, meta), nil
		}
	}
	f.close() // messages were lost on the way, or the consumer is gone
	return nil, nil
}

func (f *feed) accept(msg jetstream.Msg, meta *jetstream.MsgMetadata) *message {
	f.delivered, f.suspect, f.caughtUp = f.delivered+1, false, meta.NumPending == 0
	if meta.Sequence.Stream > f.until {
		f.last = f.until
		return nil
	}
	f.last = max(f.last, meta.Sequence.Stream)
	m, err := parseMessage(f.client.prefix, msg, f.headersOnly)
	if err != nil {
		f.client.logger.Warn("skipping a message that is no line of an event log",
			"stream", f.client.stream, "sequence", meta.Sequence.Stream, "error", err)
		if f.durable != "" {
			_ = msg.Ack() // or it is skipped once more
		}
		return nil
	}
	m.seq, m.stored = meta.Sequence.Stream, meta.Timestamp
	if f.durable != "" {
		m.receipt = msg
	}
	return m
}

func (f *feed) nextOnDetour(ctx context.Context) (*message, error) {
	m, err := f.detour.next(ctx)
	f.last = max(f.last, f.detour.last)
	if errors.Is(err, errEnd) {
		f.detour.close()
		f.detour, err = nil, nil
	}
	return m, err
}

// checkQuiet tells a stream with nothing new from a consumer that has stopped sending.
func (f *feed) checkQuiet(ctx context.Context) error {
	info, err := f.consumerInfo(ctx)
	f.caughtUp = err == nil && info.NumPending == 0 && info.Delivered.Consumer == f.delivered
	switch {
	case f.caughtUp && info.NumWaiting > 0:
		f.suspect = false
	case err != nil || f.suspect:
		f.close()
	default:
		f.suspect = true // a message may be on its way
	}
	if f.until == noEnd {
		return nil
	}
	return f.endBy(ctx, f.until) // the message at the end may have expired
}

func (f *feed) consumerInfo(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return f.consumer.Info(ctx)
}

func (f *feed) open(ctx context.Context) (err error) {
	if f.consumer != nil { // this is a new start after trouble
		stream, err := f.client.openStream(ctx)
		if err != nil {
			return err
		}
		if !sameStream(stream, f.stream) {
			return finalError{fmt.Errorf("%s: %w", f.client.stream, errStreamReplaced)}
		}
		if stream.CachedInfo().State.LastSeq < f.last {
			return errors.New("the stream is behind what was read from it")
		}
	}
	consumer, err := f.attach(ctx)
	if err != nil {
		return err
	}
	if info := consumer.CachedInfo(); f.durable != "" && info.Delivered.Stream > f.last {
		detour := f.client.newFeed(f.stream, f.subjects, f.last)
		detour.patience = f.patience
		if err := detour.endBy(ctx, min(info.Delivered.Stream, f.until)); err != nil {
			return err
		}
		f.detour, f.detoured = detour, f.detoured || detour.until > f.last
	}
	pull, err := startPull(consumer, f.client.conn.MaxPayload())
	if err != nil {
		return err
	}
	f.consumer, f.pull = consumer, pull
	f.delivered, f.suspect, f.caughtUp = consumer.CachedInfo().Delivered.Consumer, false, false
	return nil
}

// attach finds the durable, or makes a temporary consumer of what is still to come.
func (f *feed) attach(ctx context.Context) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if f.durable != "" {
		return f.stream.Consumer(ctx, f.durable)
	}
	config := f.consumerConfig()
	config.AckPolicy, config.HeadersOnly = jetstream.AckNonePolicy, f.headersOnly
	config.MemoryStorage, config.Replicas, config.InactiveThreshold = true, 1, idleTimeout
	return f.stream.CreateConsumer(ctx, config)
}

func (f *feed) consumerConfig() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: f.last + 1}
	if len(f.subjects) == 1 {
		config.FilterSubject = f.subjects[0]
	} else {
		config.FilterSubjects = f.subjects
	}
	return config
}

// close lets go of the consumer. A further next takes up where the feed was.
func (f *feed) close() {
	if f.detour != nil {
		f.detour.close()
		f.detour = nil
	}
	if f.pull == nil {
		return
	}
	f.pull.stop()
	f.pull, f.caughtUp = nil, false
	if f.durable == "" {
		f.client.deleteConsumer(f.consumer)
	}
}
