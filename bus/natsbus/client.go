package natsbus

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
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
	ledger *ledger // as publishers use it

	turns, recentTurns chan struct{} // of the logs being published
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
	client := &Client{logger: cmp.Or(logger, slog.Default()), settings: settings{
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
	client.turns, client.recentTurns = make(chan struct{}, publishAtOnce), make(chan struct{}, publishAtOnce)
	client.ledger = &ledger{client: client, writes: true}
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
