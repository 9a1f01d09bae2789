package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"testing"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func TestOnlyAFailedJobRaisesAnAlert(t *testing.T) {
	url := natstest.Start(t).URL
	ctx, stop := context.WithCancel(t.Context())
	alerts, out := io.Pipe()
	go func() { out.CloseWithError(alert(ctx, url, out)) }()

	c := conf.Empty().Set("spark.eventLog.nats.url", url)
	sink, err := natsbus.NewSink(c, natsbus.LogID{App: "etl"}, nil)
	testkit.Check(t, err)
	logger, err := eventlog.NewEventLoggingListener(ctx, c, eventlog.ListenerConfig{Sinks: []eventlog.Sink{sink}})
	testkit.Check(t, err)
	logger.OnEvent(&events.JobEnd{JobID: 1})
	logger.OnEvent(&events.JobEnd{JobID: 2, Result: events.JobResult{
		Result: events.JobFailed, Exception: events.Exception{Message: events.Some("disk full\nat write")},
	}})
	testkit.Check(t, logger.Stop(ctx))

	lines := bufio.NewScanner(alerts)
	lines.Scan()
	if lines.Text() != `etl: job 2 failed: "disk full"` {
		t.Errorf("got %q, %v", lines.Text(), lines.Err())
	}
	stop()
	if lines.Scan() || !errors.Is(lines.Err(), context.Canceled) {
		t.Errorf("then %q, %v", lines.Text(), lines.Err())
	}
}
