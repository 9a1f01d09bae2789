// Sparklog serves, reads and analyses the event logs of Apache Spark and of Go applications.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/worker"
	"github.com/sparklog/sparklog/internal/text/printable"
)

// The exit codes.
const (
	exitOK = iota
	exitFault
	exitUsage
)

func main() {
	worker.Main() // for the demo on a cluster
	go postponeCollection()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// postponeCollection lets the heap grow by 40 MiB before it is next collected, by collecting once with that much untouched
// memory in it. Loading a snapshot keeps what it allocates, so early collections free little, and took a fifth of its time.
func postponeCollection() {
	untouched := make([]byte, 40<<20)
	runtime.GC()
	runtime.KeepAlive(untouched)
}

// A session holds the settings, the output and the logger that every subcommand uses.
type session struct {
	conf    *conf.SparkConf
	options *conf.SparkConf // the part of conf that is from --conf and the daemon's variables
	logger  *slog.Logger

	stdout, stderr io.Writer
	asJSON         bool // see withJSONFlag
}

// A usageError is a mistake on the command line that only a subcommand can see.
type usageError struct{ error }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s := &session{logger: slog.New(slog.NewTextHandler(stderr, nil)), stdout: stdout, stderr: stderr}
	root := newRoot(s)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(stderr, "sparklog:", printable.Lines(err.Error()))
	// Settings are loaded only once the command line has been understood.
	if _, usage := errors.AsType[usageError](err); !usage && s.conf != nil {
		return exitFault
	}
	fmt.Fprintf(stderr, "Usage: %s\n", command.UseLine())
	if command.Example != "" {
		fmt.Fprintf(stderr, "For example:\n%s\n", command.Example)
	}
	fmt.Fprintf(stderr, "More with: %s --help\n", command.CommandPath())
	return exitUsage
}

func newRoot(s *session) *cobra.Command {
	var pairs []string
	var propertiesFile string
	root := &cobra.Command{
		Use:   "sparklog COMMAND",
		Short: "Apache Spark's event log and history server, in Go",
		Long: `Apache Spark's event log and history server, in Go.

A LOG is a file, a rolling directory, or a zip of one log. A SOURCE is a LOG, or a directory or zip of many.
Either may be a URL: file:, s3a:, gs:, abfss:, hdfs: or nats:.`,
		Example:       "  sparklog demo\n  sparklog serve /tmp/spark-events",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
				return err
			}
			return s.loadSettings(propertiesFile, pairs)
		},
	}
	root.PersistentFlags().StringArrayVar(&pairs, "conf", nil, "a Spark setting, as `key=value`")
	root.PersistentFlags().StringVar(&propertiesFile, "properties-file", "",
		"a `file` of settings, in place of $SPARK_CONF_DIR/spark-defaults.conf")
	root.AddCommand(
		newDemo(s),
		newServe(s),
		newPublish(s),
		newSubscribe(s),
		newLs(s),
		newCat(s),
		newVerify(s),
		newConvert(s),
		newReport(s),
		newDiff(s),
		newExport(s),
	)
	addCompletions(root)
	return root
}
