package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/nats/supervisor"
)

func newPublish(s *session) *cobra.Command {
	var url string
	var follow, asJSON bool
	command := &cobra.Command{
		Use:     "publish SOURCE --nats URL",
		Short:   "Send logs to NATS JetStream, redacted",
		Long:    "Send logs to NATS JetStream, redacted. Only the lines that the stream lacks are sent, so it is safe to run again.",
		Example: "  sparklog publish /tmp/spark-events --nats nats://127.0.0.1:4222 --follow",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			client, err := s.connectNATS(url)
			if err != nil {
				return err
			}
			defer client.Close()
			source, err := eventlog.OpenSource(command.Context(), args[0], s.conf)
			if err != nil {
				return err
			}
			defer source.Close()
			return supervisor.Run(command.Context(), source, supervisor.Config{
				Client: client, Follow: follow, Logger: s.logger,
				Report: func(result natsbus.Published) error { return printPublished(command.OutOrStdout(), result, asJSON) },
			})
		},
	}
	addNATSFlag(command, &url)
	command.Flags().BoolVar(&follow, "follow", false, "go on as logs grow and new ones appear")
	command.Flags().BoolVar(&asJSON, "json", false, "report each log as a line of JSON")
	return command
}

func addNATSFlag(command *cobra.Command, url *string) {
	command.Flags().StringVar(url, "nats", "", "the NATS servers, as `URL`s separated by commas (default: "+conf.NATSURL.Key()+")")
}

func (s *session) connectNATS(url string) (*natsbus.Client, error) {
	if url != "" {
		s.conf.Set(conf.NATSURL.Key(), url)
	}
	if !conf.NATSURL.IsSet(s.conf) {
		return nil, usageError{errors.New("--nats is required")}
	}
	return natsbus.Connect(s.conf, s.logger)
}

func printPublished(out io.Writer, result natsbus.Published, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(out).Encode(result)
	}
	var expired string
	if result.Expired > 0 {
		expired = fmt.Sprintf("; the first %d were sent before, and have expired", result.Expired)
	}
	_, err := fmt.Fprintf(out, "%s: sent %d of %d lines%s\n", result.Log, result.Sent, result.Lines, expired)
	return err
}
