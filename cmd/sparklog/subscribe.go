package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/text/printable"
)

func newSubscribe(s *session) *cobra.Command {
	var url, dir string
	var names []string
	var subscription natsbus.Subscription
	command := &cobra.Command{
		Use:   "subscribe --nats URL",
		Short: "Print the events in NATS JetStream as JSON lines, or write them as logs",
		Example: "  sparklog subscribe --nats nats://127.0.0.1:4222 --event JobEnd --follow\n" +
			"  sparklog subscribe --nats nats://127.0.0.1:4222 --to /tmp/spark-events",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			client, err := s.connectNATS(url)
			if err != nil {
				return err
			}
			defer client.Close()
			subscription.Events = fullEventNames(names)
			var gaps int64
			subscription.OnGap = func(gap natsbus.Gap) error {
				gaps++
				_, err := fmt.Fprintln(command.ErrOrStderr(), gap)
				return err
			}
			ctx := command.Context()
			if dir != "" {
				err = client.Archive(ctx, subscription, s.conf.Set(conf.EventLogDir.Key(), dir))
			} else {
				err = printLines(ctx, client, subscription, command.OutOrStdout())
			}
			if subscription.Follow && ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
				err = nil // a signal is how following ends
			}
			if gaps > 0 {
				err = errors.Join(err, fmt.Errorf("events are missing in %s", format.Counted(gaps, "place")))
			}
			return err
		},
	}
	flags := command.Flags()
	addNATSFlag(command, &url)
	flags.StringArrayVar(&subscription.Apps, "app", nil, "only the application with this `id`; may be repeated")
	flags.StringSliceVar(&names, "event", nil, "only events of this `name`, such as JobEnd or SparkListenerJobEnd; may be repeated")
	flags.StringVar(&subscription.Durable, "durable", "", "keep the position in JetStream under this `name`, and go on from it")
	flags.BoolVar(&subscription.Follow, "follow", false, "wait for more events")
	flags.BoolVar(&subscription.FromNow, "from-now", false, "leave out what the stream already holds")
	flags.StringVar(&dir, "to", "", "write logs that Spark opens into this `directory`; running it again extends them")
	for _, partial := range []string{"event", "durable", "from-now"} {
		command.MarkFlagsMutuallyExclusive("to", partial)
	}
	return command
}

// fullEventNames expands short names, since a subject holds the full one.
func fullEventNames(names []string) (full []string) {
	for _, name := range names {
		known := slices.DeleteFunc(events.Names(), func(event string) bool { return !isNamed(event, name) })
		if len(known) == 0 {
			known = []string{name}
		}
		full = append(full, known...)
	}
	return full
}

func printLines(ctx context.Context, client *natsbus.Client, s natsbus.Subscription, stdout io.Writer) error {
	out, terminal := bufio.NewWriterSize(stdout, 1<<16), isTerminal(stdout)
	err := client.Subscribe(ctx, s, func(line natsbus.Line) error {
		if terminal {
			line.JSON = printable.Append(nil, line.JSON)
		}
		_, err := out.Write(append(line.JSON, '\n'))
		if err == nil && (s.Follow || s.Durable != "") { // a line is out before it is acknowledged
			err = out.Flush()
		}
		return err
	})
	return cmp.Or(out.Flush(), err)
}
