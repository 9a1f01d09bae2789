package natsbus_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/nats/natsserver"
)

func startExampleServer() (url string, stop func()) {
	dir, err := os.MkdirTemp("", "natsbus")
	if err != nil {
		log.Fatal(err)
	}
	server, err := natsserver.Start(dir)
	if err != nil {
		log.Fatal(err)
	}
	return server.ClientURL(), func() {
		server.Close()
		os.RemoveAll(dir)
	}
}

// An application logs to NATS alone, and another program listens for the ends of its jobs.
func Example() {
	url, stop := startExampleServer()
	defer stop()
	ctx := context.Background()
	c := conf.Empty().Set("spark.eventLog.nats.url", url).Set("spark.eventLog.nats.maxBytes", "10m")

	sink, err := natsbus.NewSink(c, natsbus.LogID{App: "nightly-7"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	logger, err := eventlog.NewEventLoggingListener(ctx, c, eventlog.ListenerConfig{Sinks: []eventlog.Sink{sink}})
	if err != nil {
		log.Fatal(err)
	}
	logger.OnEvent(&events.JobStart{JobID: 1})
	logger.OnEvent(&events.JobEnd{JobID: 1})
	if err := logger.Stop(ctx); err != nil {
		log.Fatal(err)
	}

	client, err := natsbus.Connect(c, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	err = client.Listen(ctx, natsbus.Subscription{Events: []string{"SparkListenerJobEnd"}}, func(id natsbus.LogID) events.Listener {
		return events.ListenerFunc(func(e events.Event) {
			if end, ok := e.(*events.JobEnd); ok {
				fmt.Println(id.App, "job", end.JobID, end.Result.Result)
			}
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: nightly-7 job 1 JobSucceeded
}
