package natstest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// freeAddress finds a loopback port that stays free while its node is stopped.
// It is below those that the system gives to outgoing connections, and a UDP
// socket of the same number claims it against tests in other processes.
func freeAddress(t testing.TB) (address string) {
	t.Helper()
	Await(t, "a free port", func() error {
		address = fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			return err
		}
		t.Cleanup(func() { claim.Close() })
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	return address
}
