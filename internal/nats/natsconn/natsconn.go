// Package natsconn connects to NATS with the credentials and TLS files that the
// spark.nats.* settings name. Nothing that it returns or logs holds a credential.
package natsconn

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
)

// Dialer makes connections to one cluster.
type Dialer struct {
	options nats.Options
	address string
}

// NewDialer checks the comma-separated URLs and the files that c names, and does
// not touch the network. c may be nil. The extra options are applied last.
//
// Its connections reconnect for ever, and tell logger when they do.
func NewDialer(urls string, c *conf.SparkConf, logger *slog.Logger, extra ...nats.Option) (*Dialer, error) {
	d := &Dialer{options: nats.GetDefaultOptions()}
	if err := d.setServers(urls); err != nil {
		return nil, err
	}
	options, err := securityOptions(c)
	if err != nil {
		return nil, err
	}
	logger = logger.With("nats", d.address)
	options = append(options,
		nats.Name("sparklog"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250*time.Millisecond),
		nats.PingInterval(10*time.Second),
		nats.IgnoreAuthErrorAbort(), // a credentials file may be renewed
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				logger.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { logger.Info("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn("NATS reports an error", "error", err)
		}),
	)
	for _, apply := range append(options, extra...) {
		if err := apply(&d.options); err != nil {
			return nil, fmt.Errorf("the settings for %s: %w", d.address, err)
		}
	}
	return d, nil
}

func (d *Dialer) setServers(urls string) error {
	var public []string
	for i, server := range strings.Split(urls, ",") {
		server = strings.TrimSpace(server)
		// With a user, the scheme is needed: it is how redaction knows the URL for a secret.
		if !strings.Contains(server, "://") && !strings.Contains(server, "@") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) ||
			strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			// The parser's message would repeat any credentials.
			return fmt.Errorf("NATS URL %d is not of the form nats://[user:password@]host[:port], "+
				"with any punctuation in the password percent-encoded", i+1)
		}
		d.options.Servers = append(d.options.Servers, u.String())
		public = append(public, u.Scheme+"://"+u.Host)
	}
	d.address = strings.Join(public, ",")
	return nil
}

func securityOptions(c *conf.SparkConf) ([]nats.Option, error) {
	if c == nil {
		return nil, nil
	}
	var options []nats.Option
	r := c.Reader()
	// The library's error would repeat the value, which may be the secret itself.
	for key, file := range map[string]string{
		conf.NATSCredentials.Key(): conf.NATSCredentials.Read(r),
		conf.NATSNKey.Key():        conf.NATSNKey.Read(r),
		conf.NATSTLSKey.Key():      conf.NATSTLSKey.Read(r),
	} {
		if _, err := os.Stat(file); file != "" && err != nil {
			return nil, fmt.Errorf("%s must be the path of a file: %w", key, errors.Unwrap(err))
		}
	}
	if file := conf.NATSCredentials.Read(r); file != "" {
		options = append(options, nats.UserCredentials(file))
	}
	if file := conf.NATSNKey.Read(r); file != "" {
		option, err := nats.NkeyOptionFromSeed(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", conf.NATSNKey.Key(), err)
		}
		options = append(options, option)
	}
	if token := conf.NATSToken.Read(r); token != "" {
		options = append(options, nats.Token(token))
	}
	if user := conf.NATSUser.Read(r); user != "" {
		options = append(options, nats.UserInfo(user, conf.NATSPassword.Read(r)))
	}
	if file := conf.NATSTLSCA.Read(r); file != "" {
		options = append(options, nats.RootCAs(file))
	}
	switch cert, key := conf.NATSTLSCert.Read(r), conf.NATSTLSKey.Read(r); {
	case cert != "" && key != "":
		options = append(options, nats.ClientCert(cert, key))
	case cert != "" || key != "":
		return nil, errors.New(conf.NATSTLSCert.Key() + " and " + conf.NATSTLSKey.Key() + " must be set together")
	}
	return options, r.Err()
}

// Address returns the servers' URLs without credentials.
func (d *Dialer) Address() string { return d.address }

// Dial tries each server once. The caller closes the connection.
func (d *Dialer) Dial() (*nats.Conn, error) {
	conn, err := d.options.Connect()
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", d.address, err)
	}
	return conn, nil
}

// ServerIsAtLeast reports whether conn's server is of the release major.minor or later.
func ServerIsAtLeast(conn *nats.Conn, major, minor int) bool {
	release := make([]int, 2)
	_, err := fmt.Sscanf(conn.ConnectedServerVersion(), "%d.%d", &release[0], &release[1])
	return err == nil && slices.Compare(release, []int{major, minor}) >= 0
}

// JetStream error codes that package jetstream has no name for.
const (
	CodeNoPeers       jetstream.ErrorCode = 10005 // too few servers for the replicas asked for
	codeNotLeader     jetstream.ErrorCode = 10009
	codeStoreFailed   jetstream.ErrorCode = 10077 // the stream is full, for one
	codeStreamOffline jetstream.ErrorCode = 10118
)

// IsTemporary reports whether a request that failed with err may succeed if it is repeated: the server did not answer,
// is overloaded, or is electing a leader. "Stream not found" counts, since a server may not yet know of a new stream.
func IsTemporary(err error) bool {
	answer, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return !errors.Is(err, nats.ErrConnectionClosed)
	}
	switch answer.ErrorCode {
	case codeNotLeader, codeStreamOffline, jetstream.JSErrCodeStreamNotFound:
		return true
	case codeStoreFailed:
		return false
	}
	return answer.Code == http.StatusServiceUnavailable || answer.Code == http.StatusTooManyRequests
}
