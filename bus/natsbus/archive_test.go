package natsbus_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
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
		testkit.Check(t, client.Archive(t.Context(), natsbus.Subscription{}, into(dir)))
		sameLines(t, readLog(t, copied), lines[:n])
		if _, err := os.Stat(filepath.Join(copied, "appstatus_app")); (err == nil) != (n >= 20) {
			t.Errorf("the marker of a finished log, after %d lines: %v", n, err)
		}
	}

	upper := sampleLines("APP", 30) // Spark gives both one name
	publish(t, client, writeLog(t, upper))
	err := client.Archive(t.Context(), natsbus.Subscription{}, into(dir))
	if err == nil || !strings.Contains(err.Error(), "APP: the log in") {
		t.Errorf("got %v", err)
	}
	sameLines(t, readLog(t, copied), lines)
	testkit.Check(t, client.Archive(t.Context(), natsbus.Subscription{Apps: []string{"APP"}}, into(dir, "spark.eventLog.overwrite=true")))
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
	stop()
	if !errors.Is(<-done, context.Canceled) {
		t.Error("it ended for another cause")
	}
	sameLines(t, withGapsNamed(readLog(t, filepath.Join(dir, "eventlog_v2_app"))),
		slices.Concat(lines[:2], []string{"gap of 2", lines[4], "gap of 1"}, lines[6:]))
}

// archived runs an archive, and returns the gaps that it reported.
func archived(t *testing.T, client *natsbus.Client, dir string, pairs ...string) (gaps string) {
	t.Helper()
	testkit.Check(t, client.Archive(t.Context(), natsbus.Subscription{OnGap: func(gap natsbus.Gap) error {
		gaps += fmt.Sprintf("%s[%d+%d]", gap.Log.App, gap.First, gap.Count)
		return nil
	}}, into(dir, pairs...)))
	return gaps
}

func TestACopyIsExtendedAfterTheStreamHasLostItsStart(t *testing.T) {
	onEachStream(t, func(t *testing.T, url string) {
		client, dir, lines := connect(t, url), t.TempDir(), sampleLines("app", 30)
		withGap := slices.Concat(lines[:15], []string{"gap of 2"}, lines[17:])
		for _, c := range []struct {
			published, firstHeld int
			gaps                 string
			want                 []string
		}{
			{5, 1, "", lines[:5]},
			{10, 4, "", lines[:10]},
			{15, 11, "", lines[:15]},
			{20, 18, "app[16+2]", withGap[:19]},
			{20, 19, "", withGap[:19]},
			{30, 21, "", withGap},
		} {
			publish(t, client, writeLog(t, lines[:c.published]))
			if c.firstHeld > 1 {
				purge(t, url, jetstream.WithPurgeSequence(uint64(c.firstHeld)))
			}
			if gaps := archived(t, client, dir); gaps != c.gaps {
				t.Errorf("%d lines: got the gaps %q", c.published, gaps)
			}
			sameLines(t, withGapsNamed(readLog(t, filepath.Join(dir, "eventlog_v2_app"))), c.want)
		}
		testkit.Must(os.Stat(filepath.Join(dir, "eventlog_v2_app", "appstatus_app")))
		if left := testkit.Must(os.ReadDir(dir)); len(left) != 1 {
			t.Errorf("the directory holds %v", left)
		}
	})
}

func TestAnArchiveDeclaresWhatLeftTheStreamBetweenItsRuns(t *testing.T) {
	t.Parallel()
	url, dir, lines := natstest.Start(t).URL, t.TempDir(), sampleLines("app", 9)
	client := connect(t, url)
	publish(t, client, writeLog(t, sampleLines("before", 4)))
	purge(t, url)
	publish(t, client, writeLog(t, lines[:5]))
	first := archived(t, client, dir)
	publish(t, client, writeLog(t, lines))
	publish(t, client, writeLog(t, sampleLines("whole", 4)))
	purge(t, url)
	tomorrow := time.Now().Add(24 * time.Hour) // as if the archive had been behind when it last wrote
	for _, part := range testkit.Must(filepath.Glob(filepath.Join(dir, "*", "events_*"))) {
		testkit.Check(t, os.Chtimes(part, tomorrow, tomorrow))
	}
	if second, third := archived(t, client, dir), archived(t, client, dir); first != "" || second != "app[6+4]whole[1+4]" || third != "" {
		t.Errorf("got %q, %q and %q", first, second, third)
	}
	sameLines(t, withGapsNamed(readLog(t, filepath.Join(dir, "eventlog_v2_app"))), append(lines[:5:5], "gap of 4"))
}

func TestAnArchiveThatWasKilledWhileExtendingLosesNothing(t *testing.T) {
	t.Parallel()
	url, dir, lines := natstest.Start(t).URL, t.TempDir(), sampleLines("app", 9)
	client := connect(t, url)
	writeFile(t, filepath.Join(dir, ".extending", "app"), text(lines[:6]))
	writeFile(t, filepath.Join(dir, "app.inprogress"), text(lines[:2]))
	publish(t, client, writeLog(t, lines))
	purge(t, url, jetstream.WithPurgeSequence(7))
	if gaps := archived(t, client, dir, "spark.eventLog.rolling.enabled=false", "spark.eventLog.compress=false"); gaps != "" {
		t.Errorf("got the gaps %s", gaps)
	}
	sameLines(t, readLog(t, dir), lines)
}

func TestOneLogThatCannotBeArchivedCostsOnlyItself(t *testing.T) {
	t.Parallel()
	url, dir := natstest.Start(t).URL, t.TempDir()
	client, rerun := connect(t, url), sampleLines("rerun", 9)
	publish(t, client, writeLog(t, rerun[:4]))
	archived(t, client, dir)
	purge(t, url)
	rerun[1] = strings.Replace(rerun[1], `"User":"u"`, `"User":"bob"`, 1)
	publish(t, client, writeLog(t, rerun))
	purge(t, url, jetstream.WithPurgeKeep(5)) // so that no line is left to compare
	publish(t, client, writeLog(t, sampleLines(strings.Repeat("x", 255), 3)))
	publish(t, client, writeLog(t, sampleLines("good", 3)))
	err := client.Archive(t.Context(), natsbus.Subscription{}, into(dir))
	if err == nil || !strings.Contains(err.Error(), "rerun: the log in") || !strings.Contains(err.Error(), "xxx") {
		t.Errorf("got %v", err)
	}
	sameLines(t, readLog(t, filepath.Join(dir, "eventlog_v2_good")), sampleLines("good", 3))
	sameLines(t, readLog(t, filepath.Join(dir, "eventlog_v2_rerun")), sampleLines("rerun", 9)[:4])
}
