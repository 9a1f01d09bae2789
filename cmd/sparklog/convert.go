package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/output/convert"
)

// codecNames are those that a log can be written in.
var codecNames = []string{"zstd", "lz4", "lzf", "snappy", "none"}

func newConvert(s *session) *cobra.Command {
	var codecName string
	var redact bool
	command := &cobra.Command{
		Use:   "convert LOG DIR",
		Short: "Write a log that Spark opens, from any log that sparklog can read",
		Example: "  sparklog convert databricks.json.gz /tmp/spark-events\n" +
			"  sparklog convert app-1.zstd shared --codec none --redact --conf spark.eventLog.rolling.enabled=false",
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) (err error) {
			options := convert.Options{Conf: s.conf.Clone().Set(conf.EventLogDir.Key(), args[1])}
			if err := chooseCodec(options.Conf, codecName); err != nil {
				return err
			}
			if options.Redactor, err = s.redactorIf(redact); err != nil {
				return err
			}
			log, err := eventlog.OpenLog(command.Context(), args[0], s.conf)
			if err != nil {
				return err
			}
			defer log.Close()

			var result struct {
				convert.Result
				problemList
			}
			bar := newProgress(s.stderr, "Converting")
			options.Progress, options.Report = bar.set, s.reportTo(&result.problemList, s.stderr, bar)
			result.Result, err = convert.Log(command.Context(), log, options)
			bar.clear()
			switch {
			case err != nil:
				return err
			case s.asJSON:
				return printJSON(s.stdout, result)
			}
			bar.println(s.stdout, result.Log)
			return nil
		},
	}
	command.Flags().StringVar(&codecName, "codec", "",
		"the `name` of the new log's codec: "+strings.Join(codecNames, ", ")+" (default: as spark.eventLog.* says, so zstd)")
	command.Flags().BoolVar(&redact, "redact", false, "hide secrets")
	return s.withJSONFlag(command)
}

func chooseCodec(c *conf.SparkConf, name string) error {
	if name == "" {
		return nil
	}
	chosen, err := codec.Parse(name)
	if err != nil || chosen == codec.Gzip {
		return usageError{fmt.Errorf("--codec is %q, but must be one of %s", name, strings.Join(codecNames, ", "))}
	}
	c.Set(conf.EventLogCompress.Key(), strconv.FormatBool(chosen != codec.None))
	if chosen != codec.None {
		c.Set(conf.EventLogCodec.Key(), chosen.String())
	}
	return nil
}
