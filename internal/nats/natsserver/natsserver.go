// Package natsserver runs a NATS server with JetStream inside this process. It
// adds much to a binary, so only commands, tests and packages that a program
// imports on purpose may import it.
package natsserver

import (
	"cmp"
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
	failure := make(fatalLogger, 1)
	s.SetLogger(failure, false, false)
	s.Start()
	for deadline := time.Now().Add(30 * time.Second); !s.ReadyForConnections(100 * time.Millisecond); {
		if err = failure.err(); err != nil || time.Now().After(deadline) {
			s.Shutdown()
			return nil, fmt.Errorf("starting the embedded NATS server: %w", cmp.Or(err, errors.New("it accepts no connections")))
		}
	}
	return &Server{s}, nil
}

// Close stops the server and waits until it has.
func (s *Server) Close() {
	s.Shutdown()
	s.WaitForShutdown()
}

// fatalLogger keeps why a server could not start, which it tells only its logger.
type fatalLogger chan error

func (l fatalLogger) Fatalf(format string, v ...any) {
	select {
	case l <- fmt.Errorf(format, v...):
	default:
	}
}

func (l fatalLogger) err() error {
	select {
	case err := <-l:
		return err
	default:
		return nil
	}
}

func (fatalLogger) Noticef(string, ...any) {}
func (fatalLogger) Warnf(string, ...any)   {}
func (fatalLogger) Errorf(string, ...any)  {}
func (fatalLogger) Debugf(string, ...any)  {}
func (fatalLogger) Tracef(string, ...any)  {}
