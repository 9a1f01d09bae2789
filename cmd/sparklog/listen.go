package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/history/access"
)

// listeners are the sockets on which the history server listens.
type listeners struct {
	main  net.Listener
	tls   *tls.Config  // nil for plain HTTP
	plain net.Listener // only redirects to main, as Spark's does under TLS; may be nil
}

func (s *session) listen(options serveOptions) (*listeners, error) {
	tlsConfig, err := access.TLS(s.conf, s.logger)
	if err != nil {
		return nil, err
	}
	policy, err := access.NewPolicy(s.conf)
	if err != nil {
		return nil, err
	}
	address, plainAddress, err := s.addresses(options.address, tlsConfig != nil)
	if err != nil {
		return nil, usageError{err}
	}
	if !address.IP.IsLoopback() {
		if guarded := policy.Identifies() || tlsConfig != nil && tlsConfig.ClientCAs != nil; !guarded && !options.allowAnonymous {
			return nil, usageError{fmt.Errorf("%s is beyond loopback, where anyone could read every log: "+
				"name an authenticating proxy in %s, or pass --allow-anonymous", address, conf.HistoryTrustedProxies.Key())}
		}
		s.conf.SetIfMissing(conf.UIAllowedHosts.Key(), "*") // such a server has names that we cannot know
	}

	l := &listeners{tls: tlsConfig}
	if l.main, err = net.Listen("tcp", address.String()); err != nil {
		return nil, err
	}
	if plainAddress != nil {
		if l.plain, err = net.Listen("tcp", plainAddress.String()); err != nil {
			l.close()
			return nil, err
		}
	}
	return l, nil
}

// addresses returns where to listen. The ports come from the settings unless --listen has one.
func (s *session) addresses(listen string, secure bool) (main, plain *net.TCPAddr, err error) {
	if _, _, err := net.SplitHostPort(listen); err == nil {
		main, err = net.ResolveTCPAddr("tcp", listen)
		return main, nil, err
	}
	if _, err := strconv.Atoi(listen); err == nil {
		return nil, nil, fmt.Errorf("--listen takes an address, such as 127.0.0.1:%s", listen)
	}
	r := s.conf.Reader()
	port, securePort := conf.HistoryPort.Read(r), conf.TLSPort.Read(r)
	main, err = net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(strings.Trim(listen, "[]"), "127.0.0.1"), strconv.Itoa(port)))
	if err = cmp.Or(r.Err(), err); err != nil || !secure {
		return main, nil, err
	}
	plain = new(*main)
	if port != 0 {
		const sparkOffset = 400
		securePort = cmp.Or(securePort, port+sparkOffset)
	}
	main.Port = securePort
	if port != 0 && port == securePort {
		plain = nil
	}
	return main, plain, nil
}

func (l *listeners) url() string {
	if l.tls != nil {
		return fmt.Sprintf("https://%s/", l.main.Addr())
	}
	return fmt.Sprintf("http://%s/", l.main.Addr())
}

// redirect sends plain HTTP requests to the TLS port, if there is one, so that next answers nothing in clear.
func (l *listeners) redirect(next http.Handler) http.Handler {
	if l.tls == nil {
		return next
	}
	port := strconv.Itoa(l.main.Addr().(*net.TCPAddr).Port)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.TLS != nil {
			next.ServeHTTP(w, r)
			return
		}
		target := *r.URL
		target.Scheme, target.Host = "https", net.JoinHostPort((&url.URL{Host: r.Host}).Hostname(), port)
		http.Redirect(w, r, target.String(), http.StatusFound)
	})
}

// serve starts server, and returns a channel for its failure.
func (l *listeners) serve(server *http.Server) <-chan error {
	failed := make(chan error, 2)
	plain := l.main
	if l.tls != nil {
		plain = l.plain
		l.tls.NextProtos = []string{"h2", "http/1.1"} // so that it does not matter which listener starts first
		go func() { failed <- server.ServeTLS(l.main, "", "") }()
	}
	if plain != nil {
		go func() { failed <- server.Serve(plain) }()
	}
	return failed
}

func (l *listeners) close() {
	l.main.Close()
	if l.plain != nil {
		l.plain.Close()
	}
}
