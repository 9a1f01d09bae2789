// Package natsserver runs a NATS server with JetStream inside this process. It
// adds much to a binary, so only commands, tests and packages that a program
// imports on purpose may import it.
package natsserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Server is a running server.
type Server struct{ *server.Server }

// Start runs a server on a free loopback port, with its streams in dir. adjust
// may change its options first.
func Start(dir string, adjust ...func(*server.Options)) (*Server, error) {
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true}
	for _, f := range adjust {
		f(options)
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded NATS server: %w", err)
	}
	starting, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	s.SetLogger(fatalLogger(fail), false, false)
	s.Start()
	starting, cancel := context.WithTimeoutCause(starting, 30*time.Second, errors.New("it accepts no connections"))
	defer cancel()
	for !s.ReadyForConnections(100 * time.Millisecond) {
		if err := context.Cause(starting); err != nil {
			s.Shutdown()
			return nil, fmt.Errorf("starting the embedded NATS server: %w", err)
		}
	}
	return &Server{s}, nil
}

// Close stops the server and waits until it has.
func (s *Server) Close() {
	s.Shutdown()
	s.WaitForShutdown()
}

// fatalLogger passes on why a server could not start, which it tells only its logger.
type fatalLogger func(error)

func (l fatalLogger) Fatalf(format string, v ...any) { l(fmt.Errorf(format, v...)) }

func (fatalLogger) Noticef(string, ...any) {}
func (fatalLogger) Warnf(string, ...any)   {}
func (fatalLogger) Errorf(string, ...any)  {}
func (fatalLogger) Debugf(string, ...any)  {}
func (fatalLogger) Tracef(string, ...any)  {}
