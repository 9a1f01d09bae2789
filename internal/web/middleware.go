package web

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/apps"
)

// Middleware sits in front of a history server or a live UI.
// It checks the Host header, handles a proxy's path prefix, and compresses answers.
type Middleware struct {
	hosts    []string
	basePath string
	hsts     string
	compress func(http.Handler) http.HandlerFunc
}

// plainPath matches the prefixes that cannot turn a link into one to another host.
var plainPath = regexp.MustCompile(`^(/[\w.~%@:=+-]+)*$`)

// NewMiddleware reads the spark.ui settings of c.
func NewMiddleware(c *conf.SparkConf) (*Middleware, error) {
	r := c.Reader()
	m := &Middleware{hosts: conf.UIAllowedHosts.Read(r), hsts: conf.UIStrictTransportSecurity.Read(r)}
	base := cmp.Or(conf.UIProxyBase.Read(r), os.Getenv("APPLICATION_WEB_PROXY_BASE"))
	if r.Err() != nil {
		return nil, r.Err()
	}
	if m.basePath = strings.TrimRight("/"+strings.TrimPrefix(base, "/"), "/"); !plainPath.MatchString(m.basePath) {
		return nil, &conf.ValueError{Key: conf.UIProxyBase.Key(), Value: base, Accepts: "a path, such as /spark"}
	}
	var err error
	m.compress, err = gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false),
		gzhttp.ExceptContentTypes([]string{"application/octet-stream"}))
	return m, err
}

// Wrap returns next behind the middleware.
func (m *Middleware) Wrap(next http.Handler) http.Handler {
	next = m.compress(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if m.hsts != "" {
			w.Header().Set("Strict-Transport-Security", m.hsts)
		}
		if host := (&url.URL{Host: r.Host}).Hostname(); !m.allowsHost(r, host) {
			http.Error(w, fmt.Sprintf("this server does not answer to the name %q; if that is its proxy's, add it to %s",
				host, conf.UIAllowedHosts.Key()), http.StatusForbidden)
			return
		}
		base := m.basePath
		if announced := strings.TrimRight(r.Header.Get("X-Forwarded-Context"), "/"); announced != "" && plainPath.MatchString(announced) {
			base = announced // as Apache Knox sends it
		}
		next.ServeHTTP(w, stripBasePath(base, r))
	})
}

// allowsHost reports whether a request may name host. Beyond loopback any name will do unless some are listed. So will the
// address that the request came to, which is how probes and scrapes ask.
func (m *Middleware) allowsHost(r *http.Request, host string) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if overLoopback := ok && local.IP.IsLoopback(); !overLoopback && len(m.hosts) == 0 {
		return true
	}
	return m.isKnownHost(host) || ok && local.IP.Equal(net.ParseIP(host))
}

// isKnownHost reports whether host is loopback or is listed. This prevents DNS rebinding.
func (m *Middleware) isKnownHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() {
		return true
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "localhost" || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(m.hosts, func(allowed string) bool {
			return allowed == "*" || strings.EqualFold((&url.URL{Host: allowed}).Hostname(), host)
		})
}

// stripBasePath records the prefix for links, and takes it off the path if the proxy has not.
func stripBasePath(base string, r *http.Request) *http.Request {
	if base == "" {
		return r
	}
	r = r.WithContext(apps.WithBasePath(r.Context(), base))
	// These two also begin paths of our own, so they are the proxy's to take off, as for Spark.
	if base == "/history" || base == "/api" {
		return r
	}
	if rest, ok := strings.CutPrefix(r.URL.EscapedPath()+"/", base+"/"); ok {
		inner := *r.URL
		inner.RawPath = "/" + strings.TrimSuffix(rest, "/")
		inner.Path, _ = url.PathUnescape(inner.RawPath) // EscapedPath is valid
		r.URL = &inner
	}
	return r
}
