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

// An entrance is where the history server listens.
type entrance struct {
	main  net.Listener
	tls   *tls.Config  // nil for plain HTTP
	plain net.Listener // only redirects to main, as Spark's does under TLS; may be nil
}

func (s *session) listen(options serveOptions) (*entrance, error) {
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
			return nil, usageError{fmt.Errorf("%s is beyond loopback, where anyone could read every log: name an authenticating proxy in %s, or pass --allow-anonymous",
				address, conf.HistoryTrustedProxies.Key())}
		}
		s.conf.SetIfMissing(conf.UIAllowedHosts.Key(), "*") // such a server has names that we cannot know
	}

	e := &entrance{tls: tlsConfig}
	if e.main, err = net.Listen("tcp", address.String()); err != nil {
		return nil, err
	}
	if plainAddress != nil {
		if e.plain, err = net.Listen("tcp", plainAddress.String()); err != nil {
			e.close()
			return nil, err
		}
	}
	return e, nil
}

// addresses takes the ports from the settings unless --listen has one.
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
	if plain = new(*main); port != 0 {
		const sparkOffset = 400
		securePort = cmp.Or(securePort, port+sparkOffset)
	}
	if main.Port = securePort; port != 0 && port == securePort {
		plain = nil
	}
	return main, plain, nil
}

func (e *entrance) url() string {
	if e.tls != nil {
		return fmt.Sprintf("https://%s/", e.main.Addr())
	}
	return fmt.Sprintf("http://%s/", e.main.Addr())
}

// redirect keeps next from answering anything in clear once there is TLS.
func (e *entrance) redirect(next http.Handler) http.Handler {
	if e.tls == nil {
		return next
	}
	port := strconv.Itoa(e.main.Addr().(*net.TCPAddr).Port)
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

// serve starts server, and returns where its failure will be told.
func (e *entrance) serve(server *http.Server) <-chan error {
	failed := make(chan error, 2)
	plain := e.main
	if e.tls != nil {
		plain = e.plain
		e.tls.NextProtos = []string{"h2", "http/1.1"} // so that it does not matter which listener starts first
		go func() { failed <- server.ServeTLS(e.main, "", "") }()
	}
	if plain != nil {
		go func() { failed <- server.Serve(plain) }()
	}
	return failed
}

func (e *entrance) close() {
	e.main.Close()
	if e.plain != nil {
		e.plain.Close()
	}
}
