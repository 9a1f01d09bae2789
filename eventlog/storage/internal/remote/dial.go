// Package remote holds what every store across a network needs: connections that
// notice a stall, retries, and reads that outlive a connection.
package remote

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	// StallTimeout is half of spark.eventLog.writeTimeout's default, which leaves
	// a writer time to try again.
	StallTimeout = 30 * time.Second

	dialTimeout = 5 * time.Second
)

// A Dialer owns one store's connections. One that moves no byte for
// [StallTimeout] fails, however long the whole transfer may take.
type Dialer struct {
	open  context.Context
	close context.CancelFunc
}

// NewDialer returns a Dialer, which the caller closes.
func NewDialer() *Dialer {
	d := &Dialer{}
	d.open, d.close = context.WithCancel(context.Background())
	return d
}

// Close ends every connection.
func (d *Dialer) Close() error {
	d.close()
	return nil
}

// DialContext is [net.Dialer.DialContext].
func (d *Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if d.open.Err() != nil {
		return nil, net.ErrClosed
	}
	c, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c, unregister: context.AfterFunc(d.open, func() { _ = c.Close() })}, nil
}

// Tune makes t use the Dialer, and keep enough connections for a parallel scan.
func (d *Dialer) Tune(t *http.Transport) {
	t.DialContext = d.DialContext
	t.MaxIdleConnsPerHost = 64
}

// Client returns an HTTP client that uses the Dialer.
func (d *Dialer) Client() *http.Client {
	t := &http.Transport{Proxy: http.ProxyFromEnvironment}
	d.Tune(t)
	return &http.Client{Transport: t}
}

type conn struct {
	net.Conn
	unregister func() bool
}

func (c *conn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(StallTimeout))
	return c.Conn.Read(p)
}

// Write renews the read deadline too, for the read that awaits an upload's answer.
func (c *conn) Write(p []byte) (n int, err error) {
	const step = 256 << 10
	for n < len(p) && err == nil {
		_ = c.SetDeadline(time.Now().Add(StallTimeout))
		var sent int
		sent, err = c.Conn.Write(p[n:min(n+step, len(p))])
		n += sent
	}
	return n, err
}

func (c *conn) Close() error {
	c.unregister()
	return c.Conn.Close()
}
