package remotetest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/sparklog/sparklog/internal/testkit"
)

// A Fault stands between a request and the server, which is next.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy counts the requests to a server, and makes them fail on request.
type Proxy struct {
	URL string

	mu       sync.Mutex
	requests int
	fault    Fault
}

// NewProxy runs a proxy until the test ends. It keeps the Host header, which
// signatures cover.
func NewProxy(t testing.TB, server string) *Proxy {
	target, err := url.Parse(server)
	testkit.Check(t, err)
	transport := &http.Transport{DisableCompression: true}
	next := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	}
	p := &Proxy{}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests++
		fault := p.fault
		p.mu.Unlock()
		if fault == nil {
			next.ServeHTTP(w, r)
			return
		}
		fault(w, r, next)
	}))
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(front.Close)
	p.URL = front.URL
	return p
}

// Set applies a fault, or none, to all later requests, and returns how many
// requests there were since the last call.
func (p *Proxy) Set(fault Fault) (requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests, p.requests, p.fault = p.requests, 0, fault
	return requests
}

// cutAfter breaks the connection after n bytes of an answer's body.
func cutAfter(n int) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&cutWriter{w, n}, r)
	}
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if n < len(p) {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// failEveryOther answers every other request that changes something, or else
// every other one that does not, with a 503. With carryOut, it does so after the
// server has done what was asked.
func failEveryOther(changes, carryOut bool) Fault {
	var mu sync.Mutex
	var fail bool
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		if reads != changes {
			fail = !fail
		}
		if reads == changes || !fail {
			next.ServeHTTP(w, r)
			return
		}
		if carryOut {
			next.ServeHTTP(httptest.NewRecorder(), r)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}
