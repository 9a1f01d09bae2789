package natsbus_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/natsserver/natstest"
)

func into(dir string, pairs ...string) *conf.SparkConf {
	return conf.Empty().Set("spark.eventLog.dir", dir).SetPairs(pairs...)
}

func TestArchivingAgainExtendsACopyAndSparesAnyOtherLog(t *testing.T) {
	t.Parallel()
	client, dir, lines := connect(t, natstest.Start(t).URL), filepath.Join(t.TempDir(), "new"), sampleLines("app", 20)
	lines = append(lines, lines[9]) // a job's end after the application's
	copied := filepath.Join(dir, "eventlog_v2_app")
	for _, n := range []int{5, 5, 20, 21, 21} {
		publish(t, client, writeLog(t, lines[:n]))
		succeed(t, client.Archive(t.Context(), natsbus.Subscription{}, into(dir)))
		sameLines(t, readLog(t, copied), lines[:n])
		if _, err := os.Stat(filepath.Join(copied, "appstatus_app")); (err == nil) != (n >= 20) {
			t.Errorf("the marker of a finished log, after %d lines: %v", n, err)
		}
	}

	upper := sampleLines("APP", 30) // Spark gives both one name
	publish(t, client, writeLog(t, upper))
	if err := client.Archive(t.Context(), natsbus.Subscription{}, into(dir)); err == nil || !strings.Contains(err.Error(), "APP: the log in") {
		t.Errorf("got %v", err)
	}
	sameLines(t, readLog(t, copied), lines)
	succeed(t, client.Archive(t.Context(), natsbus.Subscription{Apps: []string{"APP"}}, into(dir, "spark.eventLog.overwrite=true")))
	sameLines(t, readLog(t, copied), upper)
}

func TestAFollowingArchiveFinishesLogsAndMarksWhatIsMissing(t *testing.T) {
	t.Parallel()
	url, dir, lines := natstest.Start(t).URL, t.TempDir(), sampleLines("app", 8)
	lines[5] = `{"Event":"test.Step","cut`
	plainStream(t, url, 1)
	put(t, natstest.JetStream(t, url), "app", lines, 1, 2, 5, 6, 7, 8)
	client := connect(t, url, "spark.eventLog.nats.gapWait=1ms")
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- client.Archive(ctx, natsbus.Subscription{Follow: true}, into(dir)) }()
	natstest.Await(t, "the finished log", func() error {
		_, err := os.Stat(filepath.Join(dir, "eventlog_v2_app", "appstatus_app"))
		return err
	})
	if stop(); !errors.Is(<-done, context.Canceled) {
		t.Error("it ended for another cause")
	}
	sameLines(t, withGapsNamed(readLog(t, filepath.Join(dir, "eventlog_v2_app"))), slices.Concat(lines[:2], []string{"gap of 2", lines[4], "gap of 1"}, lines[6:]))
}
