package remote

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyAStallEndsASlowTransfer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer far.Close()
		c := &conn{Conn: near, unregister: func() bool { return true }}
		defer c.Close()
		const pieces, piece = 8, 256 << 10
		go func() {
			for range pieces {
				time.Sleep(StallTimeout - time.Second)
				_, _ = far.Read(make([]byte, piece))
			}
		}()
		if _, err := c.Write(make([]byte, pieces*piece)); err != nil {
			t.Errorf("a slow upload gave %v", err)
		}
		start := time.Now()
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) != StallTimeout {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
