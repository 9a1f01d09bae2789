// Alert prints a line for each job that fails, in any application that logs to NATS.
//
//	go run ./examples/alert nats://127.0.0.1:4222
//
// It is durable: after a restart it reports the failures that it was away for.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: alert NATS_URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := alert(ctx, os.Args[1], os.Stdout); ctx.Err() == nil {
		log.Fatal(err)
	}
}

func alert(ctx context.Context, url string, out io.Writer) error {
	client, err := natsbus.Connect(conf.New().Set("spark.eventLog.nats.url", url), nil)
	if err != nil {
		return err
	}
	defer client.Close()

	jobEnds := natsbus.Subscription{Events: []string{"SparkListenerJobEnd"}, Durable: "failed-jobs", Follow: true}
	return client.Listen(ctx, jobEnds, func(app natsbus.LogID) events.Listener {
		return events.ListenerFunc(func(e events.Event) {
			switch e := e.(type) {
			case *events.JobEnd:
				if e.Result.Result != events.JobSucceeded {
					cause, _, _ := strings.Cut(e.Result.Exception.Message.Or("no cause is given"), "\n")
					fmt.Fprintf(out, "%s: job %d failed: %q\n", app, e.JobID, cause)
				}
			case *events.Gap:
				who := app.String()
				if app == (natsbus.LogID{}) {
					who = "some application"
				}
				fmt.Fprintf(out, "%s: events are missing, so a failure may have gone unseen\n", who)
			}
		})
	})
}
