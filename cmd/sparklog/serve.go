package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/historyserver"
)

// shutdownGrace is how long requests under way may take once a signal has come.
const shutdownGrace = 10 * time.Second

// serveOptions is the command line of serve. The zero value listens on loopback.
type serveOptions struct {
	sources        []string
	address        string
	allowAnonymous bool
}

func newServe(s *session) *cobra.Command {
	var options serveOptions
	var store string
	command := &cobra.Command{
		Use:     "serve [SOURCE...]",
		Short:   "Run the history server",
		Example: "  sparklog serve /tmp/spark-events\n  sparklog serve s3a://bucket/logs --listen 127.0.0.1:18080",
		RunE: func(command *cobra.Command, sources []string) error {
			if err := s.checkEnvScript(); err != nil {
				return err
			}
			if store != "" {
				s.conf.Set(conf.HistoryStorePath.Key(), store)
			}
			options.sources = sources
			err := s.serve(command.Context(), options)
			if _, badValue := errors.AsType[*conf.ValueError](err); badValue {
				return usageError{err}
			}
			return err
		},
	}
	flags := command.Flags()
	addListenFlag(command, &options.address)
	flags.StringVar(&store, "store", "", "the `directory` for the catalog and snapshots (default: in the user's cache directory)")
	flags.BoolVar(&options.allowAnonymous, "allow-anonymous", false,
		"listen beyond loopback although nothing says who the user is: anyone who can connect sees every log")
	return command
}

func addListenFlag(command *cobra.Command, address *string) {
	command.Flags().StringVar(address, "listen", "",
		"the `address` to listen on, with or without a port (default: 127.0.0.1 and spark.history.ui.port, so 18080)")
}

// serve runs a history server until ctx ends.
func (s *session) serve(ctx context.Context, options serveOptions) error {
	if cache, err := os.UserCacheDir(); err == nil {
		s.conf.SetIfMissing(conf.HistoryStorePath.Key(), filepath.Join(cache, "sparklog"))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		maxMemory, _ := conf.HistoryMaxMemory.Get(s.conf) // the server reports a bad value
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(goMemoryLimit(maxMemory)))
	}
	sockets, err := s.listen(options)
	if err != nil {
		return err
	}
	defer sockets.close()
	history, err := historyserver.New(ctx, historyserver.Config{Sources: options.sources, Conf: s.conf, Logger: s.logger})
	if err != nil {
		return err
	}
	fmt.Fprintf(s.stderr, "Serving at %s\n", sockets.url())

	server := &http.Server{
		Handler: sockets.redirect(history), TLSConfig: sockets.tls, ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	err = awaitEnd(ctx, history, sockets.serve(server))

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		s.logger.Warn("cutting off requests that are still under way", "after", shutdownGrace)
		err = errors.Join(err, server.Close())
	}
	return errors.Join(err, history.Close())
}

// goMemoryLimit returns the size to which Go holds its own memory, by collecting garbage sooner.
// It leaves the rest of twice maxMemory for the program's code, and for overshooting.
func goMemoryLimit(maxMemory int64) int64 {
	const code, least = 88 << 20, 128 << 20 // below least, a server would do little but collect
	maxMemory = min(maxMemory, math.MaxInt64/3)
	return max(min(maxMemory*3/2, 2*maxMemory-code), least)
}

// awaitEnd waits for a signal, for a listener to fail, or for the news that the only source is no event log.
func awaitEnd(ctx context.Context, history *historyserver.Server, failed <-chan error) error {
	for listed := history.Listed(); ; listed = nil {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		case <-listed:
			if err := history.Err(); err != nil {
				return err
			}
		}
	}
}
