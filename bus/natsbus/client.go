package natsbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/natsconn"
)

const (
	requestTimeout = 5 * time.Second
	forever        = time.Duration(0) // as a patience
)

var (
	// ErrUnavailable means that NATS refused, or failed for all of spark.eventLog.nats.timeout.
	ErrUnavailable = errors.New("cannot use NATS")
	// ErrNoStream means that nothing has been published yet, or that
	// spark.eventLog.nats.stream names the wrong stream.
	ErrNoStream = errors.New("there is no such stream")
)

// Client is a connection to the stream of events. It is safe for concurrent use.
type Client struct {
	settings
	dialer *natsconn.Dialer
	logger *slog.Logger
	conn   *nats.Conn
	js     jetstream.JetStream
	turns  chan struct{} // of the logs being published
	ledger ledger
}

type settings struct {
	stream, prefix string
	replicas       int
	maxAge         time.Duration
	maxBytes       int64
	backlog        int64
	stopTimeout    time.Duration
	timeout        time.Duration
	gapWait        time.Duration
	redactor       *conf.Redactor
}

// Connect connects to spark.eventLog.nats.url, with the other settings of c. It
// fails if no server answers now; later outages are waited out. logger may be nil.
func Connect(c *conf.SparkConf, logger *slog.Logger) (*Client, error) {
	client, err := newClient(c, logger)
	if err != nil {
		return nil, err
	}
	if err := client.dial(); err != nil {
		return nil, err
	}
	return client, nil
}

func newClient(c *conf.SparkConf, logger *slog.Logger) (*Client, error) {
	r := c.Reader()
	client := &Client{logger: cmp.Or(logger, slog.Default()), turns: make(chan struct{}, publishAtOnce), settings: settings{
		stream:      conf.NATSStream.Read(r),
		prefix:      conf.NATSSubjectPrefix.Read(r),
		replicas:    conf.NATSReplicas.Read(r),
		maxAge:      conf.NATSMaxAge.Read(r),
		maxBytes:    conf.NATSMaxBytes.Read(r),
		backlog:     conf.NATSBacklog.Read(r),
		stopTimeout: conf.NATSStopTimeout.Read(r),
		timeout:     conf.NATSTimeout.Read(r),
		gapWait:     conf.NATSGapWait.Read(r),
		redactor:    conf.RedactionRegex.Read(r),
	}}
	urls := conf.NATSURL.Read(r)
	if r.Err() != nil {
		return nil, r.Err()
	}
	if urls == "" {
		return nil, errors.New(conf.NATSURL.Key() + " is not set")
	}
	var err error
	// Messages kept through an outage would overtake those that it lost.
	client.dialer, err = natsconn.NewDialer(urls, c, client.logger, nats.ReconnectBufSize(-1))
	return client, err
}

func (c *Client) dial() (err error) {
	if c.conn, err = c.dialer.Dial(); err != nil {
		return err
	}
	c.js, err = jetstream.New(c.conn)
	return err
}

// Close ends the connection. Call it when the client's other calls have returned.
func (c *Client) Close() {
	if c.conn != nil {
		c.conn.Close()
	}
}

func (c *Client) patience(follow bool) time.Duration {
	if follow {
		return forever
	}
	return c.timeout
}

// finalError is one that trying again cannot mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// persist calls try until it succeeds, or has failed for the length of patience.
func (c *Client) persist(ctx context.Context, patience time.Duration, try func() error) error {
	start, pause := time.Now(), 10*time.Millisecond
	warnAt := start.Add(time.Second) // most elections are over sooner
	for {
		err := try()
		if _, final := errors.AsType[finalError](err); err == nil || final {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = c.withDenial(err)
		if patience != forever && errors.Is(err, ErrUnavailable) { // try has persisted itself
			return err
		}
		if patience != forever && (time.Since(start) > patience || needsAnOperator(err)) {
			return fmt.Errorf("%w at %s: stream %s: %w", ErrUnavailable, c.dialer.Address(), c.stream, err)
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(30 * time.Second)
			c.logger.Warn("NATS is not available; still trying", "nats", c.dialer.Address(), "stream", c.stream, "error", err)
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("%w; before that: %w", context.Cause(ctx), err)
		}
		pause = min(2*pause, time.Second)
	}
}

// withDenial adds the likely cause to err. The server answers a forbidden request
// with silence, and says why apart.
func (c *Client) withDenial(err error) error {
	if c.conn != nil && errors.Is(c.conn.LastError(), nats.ErrPermissionViolation) {
		return fmt.Errorf("%w, after %w", err, c.conn.LastError())
	}
	return err
}

// isRefusal tells a server's considered answer from a passing fault.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.Code != 503
}

// errCannotCreate marks a server's considered refusal to create the stream.
var errCannotCreate = errors.New("cannot create the stream")

func needsAnOperator(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, errCannotCreate) || errors.Is(err, ErrNoStream)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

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

// sameStream tells a stream from one that was made under its name after it was deleted. A
// stream with a message from before its creation has only had that time reset.
func sameStream(now, before jetstream.Stream) bool {
	info := now.CachedInfo()
	return info.Created.Equal(before.CachedInfo().Created) || info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created.Add(-time.Minute))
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
		err = fmt.Errorf("%w with %s=%d and %s=%d: %w", errCannotCreate, conf.NATSReplicas.Key(), config.Replicas, conf.NATSMaxBytes.Key(), config.MaxBytes, err)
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
