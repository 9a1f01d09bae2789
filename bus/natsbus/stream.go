package natsbus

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
)

// openStream looks the stream up. Its CachedInfo is fresh, and is its leader's.
func (c *Client) openStream(ctx context.Context) (jetstream.Stream, error) {
	if !c.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := c.js.Stream(ctx, c.stream)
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
		return nil, finalError{fmt.Errorf("stream %s deletes messages once they are read; it needs limits retention", c.stream)}
	}
	// A mirror has no subjects of its own.
	if len(info.Config.Subjects) > 0 && !slices.ContainsFunc(info.Config.Subjects, c.coversPrefix) {
		return nil, finalError{fmt.Errorf("stream %s holds %s, not %s.>; set %s or %s",
			c.stream, strings.Join(info.Config.Subjects, " and "), c.prefix, conf.NATSSubjectPrefix.Key(), conf.NATSStream.Key())}
	}
	return stream, nil
}

// sameStream tells a stream from one that was made under its name after it was deleted.
func sameStream(now, before jetstream.Stream) bool {
	return now.CachedInfo().Created.Equal(before.CachedInfo().Created) || predatesItsCreation(now.CachedInfo())
}

// predatesItsCreation reports whether a stream has a message from before its creation, so that this time was only reset.
func predatesItsCreation(info *jetstream.StreamInfo) bool {
	return info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created.Add(-time.Minute))
}

// deleted counts the messages that are missing between a stream's first and its last.
func deleted(state *jetstream.StreamState) uint64 {
	if state.Msgs == 0 {
		return 0
	}
	return state.LastSeq - state.FirstSeq + 1 - state.Msgs
}

// deleteConsumer removes a temporary consumer. If that fails, it expires.
func (c *Client) deleteConsumer(consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.Background(), tick)
	defer cancel()
	_ = c.js.DeleteConsumer(ctx, consumer.CachedInfo().Stream, consumer.CachedInfo().Name)
}

// coversPrefix reports whether a stream's subject takes in every event's.
func (c *Client) coversPrefix(pattern string) bool {
	have, want := strings.Split(pattern, "."), strings.Split(c.prefix+".*.*.*", ".")
	for i, token := range have[:min(len(have), len(want))] {
		if token != "*" && token != want[i] {
			return token == ">"
		}
	}
	return len(have) == len(want)
}

// ensureStream opens the stream, and creates it if it is absent.
func (c *Client) ensureStream(ctx context.Context) (jetstream.Stream, error) {
	stream, err := c.openStream(ctx)
	if !errors.Is(err, ErrNoStream) {
		return stream, err
	}
	config := jetstream.StreamConfig{
		Name:               c.stream,
		Description:        "Spark event logs, one line to a message",
		Subjects:           []string{c.prefix + ".>"},
		MaxAge:             c.maxAge,
		MaxBytes:           c.maxBytes,
		Replicas:           cmp.Or(c.replicas, 1),
		AllowAtomicPublish: natsconn.ServerIsAtLeast(c.conn, 2, 12),
		AllowBatchPublish:  natsconn.ServerIsAtLeast(c.conn, 2, 14),
	}
	if c.replicas == 0 && c.conn.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	createCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err = c.js.CreateStream(createCtx, config)
	// A refusal may mean that another publisher was first, and has reserved the space.
	if stream, openErr := c.openStream(ctx); !errors.Is(openErr, ErrNoStream) {
		return stream, openErr
	}
	if err == nil || errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil, errors.New("the new stream is not ready")
	}
	if isRefusal(err) {
		err = fmt.Errorf("%w with %s=%d and %s=%d: %w",
			errCannotCreate, conf.NATSReplicas.Key(), config.Replicas, conf.NATSMaxBytes.Key(), config.MaxBytes, err)
	}
	return nil, err
}

// lastMessage returns the last message under subject, or one with the sequence 0.
func lastMessage(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return &jetstream.RawStreamMsg{}, nil
	}
	return msg, err
}
