package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
	"github.com/sparklog/sparklog/internal/retry"
)

// OpenStream looks the stream up and checks its configuration. The result's CachedInfo is fresh, and comes from the
// stream's leader.
func (c *Client) OpenStream(ctx context.Context) (jetstream.Stream, error) {
	if !c.Conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, c.StreamName)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, ErrNoStream
	case errors.Is(err, nats.ErrNoResponders):
		return nil, fmt.Errorf("%w: is JetStream enabled?", err)
	case err != nil:
		return nil, err
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && info.Cluster.Name != "" && info.Cluster.Leader == "" {
		return nil, errors.New("the stream has no leader")
	}
	if info.Config.Retention != jetstream.LimitsPolicy {
		return nil, retry.Permanent(fmt.Errorf("stream %s deletes messages once they are read; it needs limits retention", c.StreamName))
	}
	// A mirror has no subjects of its own.
	if len(info.Config.Subjects) > 0 && !slices.ContainsFunc(info.Config.Subjects, c.coversPrefix) {
		return nil, retry.Permanent(fmt.Errorf("stream %s holds %s, not %s.>; set %s or %s",
			c.StreamName, strings.Join(info.Config.Subjects, " and "), c.Prefix, conf.NATSSubjectPrefix.Key(), conf.NATSStream.Key()))
	}
	return stream, nil
}

// SameStream reports whether two lookups found the same stream, and not one that was deleted and created again.
func SameStream(now, before jetstream.Stream) bool {
	return now.CachedInfo().Created.Equal(before.CachedInfo().Created) || creationTimeWasReset(now.CachedInfo())
}

// creationTimeWasReset reports whether a stream holds a message from before its creation time, which means that only that
// time changed.
func creationTimeWasReset(info *jetstream.StreamInfo) bool {
	return info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created.Add(-time.Minute))
}

// DeletedCount counts the messages that are missing between a stream's first and its last.
func DeletedCount(state *jetstream.StreamState) uint64 {
	if state.Msgs == 0 {
		return 0
	}
	return state.LastSeq - state.FirstSeq + 1 - state.Msgs
}

// DeleteConsumer removes a temporary consumer. If that fails, it expires.
func (c *Client) DeleteConsumer(consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.Background(), PollInterval)
	defer cancel()
	_ = c.js.DeleteConsumer(ctx, consumer.CachedInfo().Stream, consumer.CachedInfo().Name)
}

// coversPrefix reports whether a stream's subject matches every event's.
func (c *Client) coversPrefix(pattern string) bool {
	have, want := strings.Split(pattern, "."), strings.Split(c.Prefix+".*.*.*", ".")
	for i, token := range have[:min(len(have), len(want))] {
		if token != "*" && token != want[i] {
			return token == ">"
		}
	}
	return len(have) == len(want)
}

// errCannotCreate means that the server refused to create the stream.
var errCannotCreate = errors.New("cannot create the stream")

// EnsureStream opens the stream, and creates it if it is absent.
func (c *Client) EnsureStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := c.OpenStream(ctx)
	if !errors.Is(err, ErrNoStream) {
		return stream, err
	}
	config := jetstream.StreamConfig{
		Name:               c.StreamName,
		Description:        "Spark event logs, one line to a message",
		Subjects:           []string{c.Prefix + ".>"},
		MaxAge:             c.maxAge,
		MaxBytes:           c.maxBytes,
		Replicas:           cmp.Or(c.replicas, 1),
		AllowAtomicPublish: natsconn.ServerIsAtLeast(c.Conn, 2, 12),
		AllowBatchPublish:  natsconn.ServerIsAtLeast(c.Conn, 2, 14),
	}
	if c.replicas == 0 && c.Conn.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	createCtx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	_, err = c.js.CreateStream(createCtx, config)
	// A refusal may mean that another publisher was first, and has reserved the space.
	if stream, openErr := c.OpenStream(ctx); !errors.Is(openErr, ErrNoStream) {
		return stream, openErr
	}
	if err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, errors.New("the new stream is not ready")
	}
	if !natsconn.IsTemporary(err) {
		err = fmt.Errorf("%w with %s=%d and %s=%d: %w",
			errCannotCreate, conf.NATSReplicas.Key(), config.Replicas, conf.NATSMaxBytes.Key(), config.MaxBytes, err)
	}
	return nil, err
}

// LastMessage returns the last message under subject, or one with the sequence 0.
func LastMessage(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &jetstream.RawStreamMsg{}, nil
	}
	return msg, err
}

// KeepsOrder reports whether the stream allows atomic batches, so that each log's lines are stored in order.
func KeepsOrder(stream jetstream.Stream) bool { return stream.CachedInfo().Config.AllowAtomicPublish }

// AwaitStream opens the stream, with retries, and reports whether it was absent at first. It leaves creating the stream to
// a publisher, which knows the limits.
func (c *Client) AwaitStream(ctx context.Context, follow bool) (stream jetstream.Stream, waited bool, err error) {
	err = c.Retry(ctx, c.RetryTimeout(follow), func() (err error) {
		stream, err = c.OpenStream(ctx)
		waited = waited || errors.Is(err, ErrNoStream)
		return err
	})
	return stream, waited, err
}

// Reopen looks up a stream again, and fails permanently if it was replaced.
func (c *Client) Reopen(ctx context.Context, before jetstream.Stream) (jetstream.Stream, error) {
	stream, err := c.OpenStream(ctx)
	if err == nil && !SameStream(stream, before) {
		return nil, retry.Permanent(fmt.Errorf("%s: %w", c.StreamName, ErrStreamReplaced))
	}
	return stream, err
}
