package web_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/web"
)

// A container's published port is such an address, although only its host's loopback leads there.
func TestAllowedHostsApplyBeyondLoopback(t *testing.T) {
	local := &net.TCPAddr{IP: net.ParseIP("192.0.2.1"), Port: 18080}
	for _, c := range []struct {
		allowed, host string
		want          int
	}{
		{"", "other.example", http.StatusOK},
		{"*", "other.example", http.StatusOK},
		{"spark.example", "spark.example:18080", http.StatusOK},
		{"spark.example", "localhost:18080", http.StatusOK},
		{"spark.example", "192.0.2.1:18080", http.StatusOK}, // as probes ask
		{"spark.example", "other.example", http.StatusForbidden},
	} {
		middleware, err := web.NewMiddleware(conf.Empty().Set("spark.ui.allowedHosts", c.allowed))
		if err != nil {
			t.Fatal(err)
		}
		ctx, answer := context.WithValue(t.Context(), http.LocalAddrContextKey, local), httptest.NewRecorder()
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.host+"/", nil)
		middleware.Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(answer, request)
		if answer.Code != c.want {
			t.Errorf("%+v: got %d", c, answer.Code)
		}
	}
}
