package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

const (
	natsSampleApp = "local-1798896085886"
	natsSampleLog = "../../testdata/logs/" + natsSampleApp
)

// runForExit runs a command line, and returns what it printed.
func runForExit(t *testing.T, want int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, messages strings.Builder
	if code := run(t.Context(), args, &out, &messages); code != want {
		t.Fatalf("%q: exit %d, want %d: %s", args, code, want, &messages)
	}
	return out.String(), messages.String()
}

func TestNATSGivesBackWhatWasPublishedOnce(t *testing.T) {
	url, dir := natstest.Start(t).URL, t.TempDir()
	runForExit(t, exitOK, "publish", "../../testdata/logs", "--nats", url)
	again, _ := runForExit(t, exitOK, "publish", "../../testdata/logs", "--nats", url)
	if logs := strings.Count(again, "\n"); logs < 10 || strings.Count(again, ": sent 0 of ") != logs {
		t.Errorf("the second time:\n%s", again)
	}
	want, _ := runForExit(t, exitOK, "cat", "--redact", natsSampleLog)
	runForExit(t, exitOK, "subscribe", "--nats", url, "--app", natsSampleApp, "--to", dir)
	for _, args := range [][]string{
		{"subscribe", "--nats", url, "--app", natsSampleApp},
		{"subscribe", "--nats", url, "--app", natsSampleApp, "--durable", "d"},
		{"cat", url + "/" + natsSampleApp},
		{"cat", filepath.Join(dir, "eventlog_v2_"+natsSampleApp)},
	} {
		if got, _ := runForExit(t, exitOK, args...); got != want {
			t.Errorf("%q gave %d bytes that are not the log's %d", args, len(got), len(want))
		}
	}
	if got, _ := runForExit(t, exitOK, "subscribe", "--nats", url, "--app", natsSampleApp, "--durable", "d"); got != "" {
		t.Errorf("the durable gave %d bytes again", len(got))
	}
	want, _ = runForExit(t, exitOK, "cat", "--redact", natsSampleLog, "--event", "jobend,SQLExecutionStart")
	got, _ := runForExit(t, exitOK, "subscribe", "--nats", url, "--app", natsSampleApp, "--event", "jobend,SQLExecutionStart")
	if got != want || got == "" {
		t.Errorf("by event: %d bytes, want %d", len(got), len(want))
	}
	if got, _ := runForExit(t, exitOK, "ls", url); !strings.Contains(got, natsSampleApp) {
		t.Errorf("ls gave %s", got)
	}
}

func TestNATSGapsAndMistakesSetTheExitCode(t *testing.T) {
	url := natstest.Start(t).URL
	runForExit(t, exitUsage, "subscribe")
	runForExit(t, exitUsage, "subscribe", "--nats", url, "--to", t.TempDir(), "--durable", "d")
	if _, said := runForExit(t, exitFault, "subscribe", "--nats", url); !strings.Contains(said, "SPARK_EVENTS: there is no such stream") {
		t.Error(said)
	}
	runForExit(t, exitOK, "publish", natsSampleLog, "--nats", url, "--follow")
	stream, err := natstest.JetStream(t, url).Stream(t.Context(), "SPARK_EVENTS")
	if err != nil || stream.DeleteMsg(t.Context(), 30) != nil {
		t.Fatal("cannot delete a message", err)
	}
	_, said := runForExit(t, exitFault, "subscribe", "--nats", url)
	if !strings.Contains(said, natsSampleApp+": the stream lacks lines 30 to 30") {
		t.Error(said)
	}
	if said, _ := runForExit(t, exitFault, "verify", url+"/"+natsSampleApp); !strings.Contains(said, "line 30") {
		t.Error(said)
	}
}

func TestNATSLossOfUnknownSizeIsNotCountedAsNone(t *testing.T) {
	url, damaged := natstest.Start(t).URL, filepath.Join(t.TempDir(), natsSampleApp)
	log, _ := runForExit(t, exitOK, "cat", natsSampleLog)
	testkit.Check(t, os.WriteFile(damaged, []byte(strings.Replace(log, "\n", "\nnot an event\n", 1)), 0o600))
	runForExit(t, exitFault, "publish", damaged, "--nats", url)
	said, _ := runForExit(t, exitFault, "verify", url+"/"+natsSampleApp)
	if !strings.Contains(said, "dropped an unknown number of events") {
		t.Error(said)
	}
}

func TestNATSFollowersPickUpANewLogAndEndCleanly(t *testing.T) {
	url, from, to := natstest.Start(t).URL, t.TempDir(), t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	codes := make(chan int)
	for _, args := range [][]string{{"publish", from}, {"subscribe", "--to", to}} {
		go func() { codes <- run(ctx, append(args, "--nats", url, "--follow"), t.Output(), t.Output()) }()
	}
	log, err := os.ReadFile(natsSampleLog)
	inProgress := filepath.Join(from, natsSampleApp+".inprogress")
	if err = errors.Join(err, os.WriteFile(inProgress, log, 0o600)); err != nil {
		t.Error(err)
	}
	natstest.Await(t, "the finished copy", func() error {
		_, err := os.Stat(filepath.Join(to, "eventlog_v2_"+natsSampleApp, "appstatus_"+natsSampleApp))
		return err
	})
	interrupt()
	if <-codes+<-codes != exitOK {
		t.Error("a follower failed")
	}
}

func TestDemoShowsANATSConsumerAtWork(t *testing.T) {
	dir := t.TempDir()
	_, said := runForExit(t, exitOK, "demo", "--dir", dir, "--no-serve", "--conf", "spark.ui.enabled=false")
	ends, _ := runForExit(t, exitOK, "cat", dir, "--event", "JobEnd")
	if jobs := strings.Count(ends, "\n"); jobs == 0 || strings.Count(said, "a NATS consumer saw a job end") != jobs {
		t.Errorf("for %d jobs:\n%s", jobs, said)
	}
}

func natsLog(app, user string, steps int) []string {
	lines := []string{
		`{"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}` + "\n",
		fmt.Sprintf(`{"Event":"SparkListenerApplicationStart","App Name":"n","App ID":%q,"Timestamp":1,"User":%q}`+"\n", app, user),
	}
	for i := range steps {
		lines = append(lines, fmt.Sprintf(`{"Event":"test.Step","app":%q,"n":%d}`+"\n", app, i))
	}
	return append(lines, `{"Event":"SparkListenerApplicationEnd","Timestamp":2}`+"\n")
}

func writeNATSLog(t *testing.T, path string, lines ...string) {
	t.Helper()
	testkit.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(strings.Join(lines, "")), 0o600)))
}

func awaitNATSLog(t *testing.T, url, app string, lines []string) {
	t.Helper()
	natstest.Await(t, app, func() error {
		var out strings.Builder
		run(t.Context(), []string{"subscribe", "--nats", url, "--app", app}, &out, io.Discard)
		if out.String() != strings.Join(lines, "") {
			return fmt.Errorf("got %s", &out)
		}
		return nil
	})
}

func TestNATSPublishFollowsEveryLogThatGrowsAndANewStream(t *testing.T) {
	url, dir, yesterday := natstest.Start(t).URL, t.TempDir(), time.Now().Add(-24*time.Hour)
	at := func(name string) string { return filepath.Join(dir, name) }
	logs := map[string][]string{}
	for _, app := range []string{"copied", "old", "empty", "dbx", "parts", "before", "after"} {
		logs[app] = natsLog(app, "u", 6)
	}
	writeNATSLog(t, at("copied"), strings.Join(logs["copied"][:4], ""), logs["copied"][4][:9])
	writeNATSLog(t, at("old"), logs["old"][:4]...)
	writeNATSLog(t, at("empty"))
	writeNATSLog(t, at("dbx/eventlog"), logs["dbx"][:4]...)
	writeNATSLog(t, at("eventlog_v2_parts/appstatus_parts"))
	writeNATSLog(t, at("eventlog_v2_parts/events_1_parts"), logs["parts"][:4]...)
	writeNATSLog(t, at("replaced"), logs["before"]...)
	testkit.Check(t, os.Chtimes(at("old"), yesterday, yesterday))
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	code := make(chan int, 1)
	go func() { code <- run(ctx, []string{"publish", dir, "--nats", url, "--follow"}, t.Output(), t.Output()) }()
	for _, app := range []string{"copied", "old", "dbx", "parts"} {
		awaitNATSLog(t, url, app, logs[app][:4])
	}
	awaitNATSLog(t, url, "before", logs["before"])
	delete(logs, "before")

	for _, app := range []string{"copied", "old", "empty"} {
		writeNATSLog(t, at(app), logs[app]...)
	}
	testkit.Check(t, os.Rename(at("dbx/eventlog"), at("dbx/eventlog-2027-01-02--10-00")))
	writeNATSLog(t, at("dbx/eventlog"), logs["dbx"][4:]...)
	writeNATSLog(t, at("eventlog_v2_parts/events_2_parts"), logs["parts"][4:]...)
	writeNATSLog(t, at("replaced"), logs["after"]...)
	for app, lines := range logs {
		awaitNATSLog(t, url, app, lines)
	}
	testkit.Check(t, natstest.JetStream(t, url).DeleteStream(t.Context(), "SPARK_EVENTS"))
	for app, lines := range logs {
		awaitNATSLog(t, url, app, lines)
	}
	interrupt()
	if got := <-code; got != exitOK {
		t.Errorf("exit %d", got)
	}
}

func TestNATSGetsTheCopyThatAServerShows(t *testing.T) {
	url, dir, lines := natstest.Start(t).URL, t.TempDir(), natsLog("app", "alice", 6)
	writeNATSLog(t, filepath.Join(dir, "a-cut-copy"), slices.Delete(slices.Clone(lines), 3, 5)...)
	writeNATSLog(t, filepath.Join(dir, "app"), lines...)
	if _, said := runForExit(t, exitOK, "publish", dir, "--nats", url); !strings.Contains(said, "a-cut-copy") {
		t.Error(said)
	}
	writeNATSLog(t, filepath.Join(dir, "a-log-of-bobs"), natsLog("app", "bob", 9)...)
	if _, said := runForExit(t, exitFault, "publish", dir, "--nats", url); !strings.Contains(said, "a-log-of-bobs") {
		t.Error(said)
	}
	awaitNATSLog(t, url, "app", lines)
}
