package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/historyserver"
)

func newServe(s *session) *cobra.Command {
	var address, store string
	command := &cobra.Command{
		Use:     "serve [SOURCE...]",
		Short:   "Run the history server",
		Example: "  sparklog serve /tmp/spark-events\n  sparklog serve s3a://bucket/logs --listen 127.0.0.1:18080",
		RunE: func(command *cobra.Command, sources []string) error {
			if store != "" {
				s.conf.Set(conf.HistoryStorePath.Key(), store)
			}
			return s.serve(command.Context(), command.ErrOrStderr(), address, sources)
		},
	}
	command.Flags().StringVar(&address, "listen", "127.0.0.1:18080", "the `address` to listen on")
	command.Flags().StringVar(&store, "store", "", "the `directory` for the catalog and snapshots (default: in the user's cache directory)")
	return command
}

// serve runs a history server until ctx ends.
func (s *session) serve(ctx context.Context, messages io.Writer, address string, sources []string) error {
	if cache, err := os.UserCacheDir(); err == nil {
		s.conf.SetIfMissing(conf.HistoryStorePath.Key(), filepath.Join(cache, "sparklog"))
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	history, err := historyserver.New(ctx, historyserver.Config{Sources: sources, Conf: s.conf, Logger: s.logger})
	if err != nil {
		return err
	}
	fmt.Fprintf(messages, "Serving at http://%s/\n", listener.Addr())

	server := &http.Server{Handler: history, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		err = server.Shutdown(grace)
	}
	return errors.Join(err, history.Close())
}
