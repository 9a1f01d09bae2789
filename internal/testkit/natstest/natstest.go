// Package natstest gives tests real NATS servers and clusters on loopback, which
// end with the test.
//
// The servers are embedded, unless SPARKLOG_TEST_NATS_SERVER names a nats-server
// program. Then each is a process of that program, and stopping one kills it.
package natstest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/internal/nats/natsserver"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Node is one server. It keeps its port and its storage when it is stopped.
type Node struct {
	Name     string
	URL      string
	StoreDir string

	t          testing.TB
	configFile string
	stop       func()
}

// Start runs a single server. config is more lines for its configuration file.
func Start(t testing.TB, config ...string) *Node {
	t.Helper()
	n := newNode(t, "n0", config...)
	n.Start()
	return n
}

func newNode(t testing.TB, name string, config ...string) *Node {
	t.Helper()
	dir, address := t.TempDir(), freeAddress(t)
	n := &Node{Name: name, URL: "nats://" + address, StoreDir: filepath.Join(dir, "store"), t: t}
	n.configFile = filepath.Join(dir, "server.conf")
	// The server does not check the limit against the disk, which lets streams be created on a small disk.
	text := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream { store_dir: %q, max_file_store: 1TB }\n%s\n",
		name, address, n.StoreDir, strings.Join(config, "\n"))
	testkit.Check(t, os.WriteFile(n.configFile, []byte(text), 0o600))
	t.Cleanup(n.Stop)
	return n
}

// Start runs a stopped node again.
func (n *Node) Start() {
	n.t.Helper()
	start := n.startEmbedded
	if program := os.Getenv("SPARKLOG_TEST_NATS_SERVER"); program != "" {
		start = func() error { return n.startProcess(program) }
	}
	testkit.Check(n.t, start())
	Await(n.t, n.Name+" to listen", func() error {
		conn, err := net.Dial("tcp", strings.TrimPrefix(n.URL, "nats://"))
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (n *Node) startEmbedded() error {
	options, err := server.ProcessConfigFile(n.configFile)
	if err != nil {
		return err
	}
	options.NoSigs = true
	s, err := natsserver.Start("", func(o *server.Options) { *o = *options })
	if err == nil {
		n.stop = s.Close
	}
	return err
}

func (n *Node) startProcess(program string) error {
	process := exec.Command(program, "-c", n.configFile)
	if err := process.Start(); err != nil {
		return err
	}
	n.stop = func() {
		_ = process.Process.Kill()
		_ = process.Wait() // it reports the kill
	}
	return nil
}

// Stop ends the node, if it is running.
func (n *Node) Stop() {
	if n.stop != nil {
		n.stop()
		n.stop = nil
	}
}

// Cluster is three nodes.
type Cluster struct {
	Nodes []*Node
	URL   string // of all nodes, separated by commas

	t  testing.TB
	js jetstream.JetStream
}

// StartCluster returns once the cluster can place a stream on all three nodes.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	routes := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	var urls []string
	for i, route := range routes {
		n := newNode(t, fmt.Sprint("n", i),
			fmt.Sprintf(`cluster { name: test, listen: %q, routes: ["nats://%s"] }`, route, strings.Join(routes, `", "nats://`)))
		n.Start()
		c.Nodes, urls = append(c.Nodes, n), append(urls, n.URL)
	}
	c.URL = strings.Join(urls, ",")
	c.js = JetStream(t, c.URL)
	c.await("the cluster to form", func(ctx context.Context) error {
		_, err := c.js.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: len(c.Nodes), Storage: jetstream.MemoryStorage})
		if err != nil {
			return err
		}
		return c.js.DeleteStream(ctx, "PROBE")
	})
	return c
}

// Leader waits until the stream has a leader, and returns it.
func (c *Cluster) Leader(stream string) (leader *Node) {
	c.t.Helper()
	c.await("a leader of "+stream, func(ctx context.Context) error {
		s, err := c.js.Stream(ctx, stream)
		if err != nil {
			return err
		}
		for _, n := range c.Nodes {
			if info := s.CachedInfo().Cluster; info != nil && info.Leader == n.Name {
				leader = n
				return nil
			}
		}
		return nats.ErrNoResponders
	})
	return leader
}

// StepDown makes the stream's leader hand over to another node.
func (c *Cluster) StepDown(stream string) {
	c.t.Helper()
	c.await("the leader of "+stream+" to step down", func(ctx context.Context) error {
		reply, err := c.js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+stream, nil)
		if err == nil && !strings.Contains(string(reply.Data), `"success":true`) {
			err = fmt.Errorf("%s", reply.Data)
		}
		return err
	})
}

func (c *Cluster) await(what string, try func(context.Context) error) {
	c.t.Helper()
	Await(c.t, what, func() error {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		return try(ctx)
	})
}

// JetStream returns a plain client of the servers at url.
func JetStream(t testing.TB, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	testkit.Check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	testkit.Check(t, err)
	return js
}

// Await calls try until it succeeds, and fails the test if that takes two minutes.
func Await(t testing.TB, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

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
