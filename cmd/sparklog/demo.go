package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	_ "github.com/sparklog/sparklog/context/localcluster"
	"github.com/sparklog/sparklog/examples/demo"
)

func newDemo(s *session) *cobra.Command {
	var dir, address string
	var noServe bool
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Run a Go job with event logging on, then serve its log",
		Example: "  sparklog demo\n  sparklog demo --dir logs --no-serve\n  sparklog demo --conf 'spark.master=local-cluster[3,1,512]'",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if dir == "" && conf.EventLogDir.IsSet(s.conf) {
				dir, err = conf.EventLogDir.Get(s.conf)
			} else if dir == "" {
				dir, err = os.MkdirTemp("", "sparklog-demo-")
			}
			if err != nil {
				return err
			}
			stopNATS, err := s.startDemoNATS()
			if err != nil {
				return err
			}
			defer stopNATS()
			if err := s.runDemo(command.Context(), dir); err != nil || noServe {
				return err
			}
			s.conf.Set(conf.HistoryCleanerEnabled.Key(), "false") // dir may be a cluster's, and the settings its server's
			return s.serve(command.Context(), serveOptions{sources: []string{dir}, address: address})
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "the `directory` for the log (default: a new temporary one)")
	command.Flags().BoolVar(&noServe, "no-serve", false, "end once the log is written")
	addListenFlag(command, &address)
	return command
}

func (s *session) runDemo(ctx context.Context, dir string) error {
	c := s.conf.Clone().Set(conf.EventLogEnabled.Key(), "true").Set(conf.EventLogDir.Key(), dir).
		SetIfMissing(conf.AppName.Key(), "sparklog demo").
		SetIfMissing(conf.Master.Key(), "local[4]").
		SetIfMissing(conf.TaskMaxFailures.Key(), "4").
		SetIfMissing(conf.EventLogBlockUpdates.Key(), "true").
		SetIfMissing(conf.EventLogStageExecutorMetrics.Key(), "true")
	watching, stopWatching := context.WithCancel(ctx)
	var consumer errgroup.Group
	defer func() {
		stopWatching()
		_ = consumer.Wait() // only a run that has already failed has not seen its result
	}()
	var location string
	err := appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) error {
		location = sc.EventLogLocation()
		consumer.Go(func() error { return s.watchJobs(watching, c, sc.ApplicationID()) })
		return demo.Run(ctx, sc, demo.Orders, s.stdout)
	}, appctx.WithLogger(s.logger))
	if err != nil {
		return err
	}
	if err := consumer.Wait(); err != nil {
		return err
	}
	fmt.Fprintln(s.stderr, "Wrote", location)
	return nil
}
