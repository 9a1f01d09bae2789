// Command logging counts primes in parallel and records the work as a Spark job,
// with only the listener bus and the event log.
//
//	go run ./examples/logging
//	spark_eventLog_dir=logs spark_eventLog_compression_codec=lz4 go run ./examples/logging
//
// It prints where the log is. sparklog serve and Spark's history server both open it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

func main() {
	if err := run(context.Background(), conf.New(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, c *conf.SparkConf, out io.Writer) error {
	if err := c.SetIfMissing(conf.EventLogEnabled.Key(), "true").Validate(); err != nil {
		return err
	}
	busConfig, err := bus.ConfigFrom(c)
	if err != nil {
		return err
	}
	appID := fmt.Sprint("primes-", now())
	logger, err := eventlog.NewEventLoggingListener(ctx, c, eventlog.ListenerConfig{AppID: appID})
	if err != nil {
		return err
	}

	b := bus.New(busConfig)
	logging, loggerErr := b.Add(bus.EventLogQueue, logger)
	_, printerErr := bus.Subscribe(b, bus.SharedQueue, func(e *events.TaskEnd) {
		fmt.Fprintf(out, "task %d took %d ms\n", e.Task.Index, e.Task.FinishTime-e.Task.LaunchTime)
	})
	if err := errors.Join(loggerErr, printerErr, b.Start()); err != nil {
		return errors.Join(err, logger.Abandon(ctx))
	}

	postApplicationStart(b, c, appID)
	primes := countPrimes(b)
	b.Post(&events.ApplicationEnd{Time: now(), ExitCode: events.Some(0)})

	// The bus drains first. The log is complete if it has every event, even if another listener is stuck.
	err = b.Stop(ctx)
	if !logging.CaughtUp() {
		return errors.Join(err, logger.Abandon(ctx))
	}
	if err := errors.Join(err, logger.Stop(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	fmt.Fprintln(out, primes, "primes")
	if location := logger.Location(); location != "" {
		fmt.Fprintln(out, "log:", location)
	}
	return nil
}

func postApplicationStart(b *bus.LiveListenerBus, c *conf.SparkConf, appID string) {
	var settings events.Properties
	for key, value := range c.All() {
		settings = append(settings, events.Entry[string]{Key: key, Value: value})
	}
	b.Post(&events.ExecutorAdded{Time: now(), ExecutorID: events.DriverID, Info: events.ExecutorInfo{Host: "localhost", TotalCores: tasks}})
	b.Post(&events.EnvironmentUpdate{SparkProperties: settings})
	b.Post(&events.ApplicationStart{AppName: "Primes", AppID: appID, Time: now(), User: os.Getenv("USER")})
}

var began = time.Now()

// now counts on from the start, so that no task's time is negative if the machine's clock steps back.
func now() int64 { return began.Add(time.Since(began)).UnixMilli() }
