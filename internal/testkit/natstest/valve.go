package natstest

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/sparklog/sparklog/internal/testkit"
)

// Valve is a TCP proxy between one client and a node, which stalls what the client sends.
type Valve struct {
	URL  string
	Shut <-chan struct{} // closed once it has let its bytes through
	Open func()          // lets the rest through
}

// NewValve returns a valve that shuts after the client's first n bytes.
func NewValve(t testing.TB, url string, n int64) *Valve {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	shut, opened := make(chan struct{}), make(chan struct{})
	v := &Valve{URL: "nats://" + listener.Addr().String(), Shut: shut, Open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(func() { v.Open(); listener.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		node, err := net.Dial("tcp", strings.TrimPrefix(url, "nats://"))
		if err != nil {
			return
		}
		defer node.Close()
		go io.Copy(client, node) //nolint:errcheck // each copy ends when a side hangs up
		_, _ = io.CopyN(node, client, n)
		close(shut)
		<-opened
		_, _ = io.Copy(node, client)
	}()
	return v
}
