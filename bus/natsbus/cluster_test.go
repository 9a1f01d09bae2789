package natsbus_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// TestMain checks for leaked goroutines. It also runs as the publisher and the consumer that the cluster test kills.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[1] != "publisher" && os.Args[1] != "consumer" {
		os.Exit(cmp.Or(m.Run(), checkLeaks()))
	}
	if err := runAs(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, os.Args[1], err)
		os.Exit(1)
	}
}

func runAs(role, url, path string) error {
	client, err := natsbus.Connect(settings(url, "spark.eventLog.nats.gapWait=5m"), silent)
	if err != nil {
		return err
	}
	defer client.Close()
	if role == "publisher" {
		_, err := tryPublish(context.Background(), client, path, true)
		return err
	}
	seen, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	fmt.Fprintln(seen, "start")
	s := natsbus.Subscription{Durable: "d", Follow: true, OnGap: func(gap natsbus.Gap) error { return errors.New(gap.String()) }}
	return client.Subscribe(context.Background(), s, func(line natsbus.Line) error {
		_, err := fmt.Fprintln(seen, line.Number)
		return err
	})
}

func spawn(t *testing.T, args ...string) (kill func()) {
	process := exec.Command(os.Args[0], args...)
	process.Stderr = os.Stderr
	testkit.Check(t, process.Start())
	kill = func() {
		_ = process.Process.Kill()
		_ = process.Wait() // it reports the kill
	}
	t.Cleanup(kill)
	return kill
}

// Stopped nodes mean waiting for elections, so they are left to the long form,
// which SPARKLOG_TEST_NATS_OUTAGE asks for.
func TestEachLineIsStoredOnceAndConsumedInOrderThroughEveryFault(t *testing.T) {
	t.Parallel()
	outage, err := time.ParseDuration(cmp.Or(os.Getenv("SPARKLOG_TEST_NATS_OUTAGE"), "0s"))
	testkit.Check(t, err)
	cluster := natstest.StartCluster(t)
	js := natstest.JetStream(t, cluster.URL)

	burst, jobs, stepDowns := 300, 50, 1
	if outage > 0 {
		burst, jobs, stepDowns = 4000, 500, 4
	}
	lines := sampleLines("app", (stepDowns+6)*burst)
	log, written := writeFile(t, filepath.Join(t.TempDir(), "app.inprogress"), text(lines[:2])), 2
	seen := writeFile(t, filepath.Join(t.TempDir(), "seen"), "")
	awaitStored := func(n int) {
		t.Helper()
		natstest.Await(t, fmt.Sprint(n, " messages"), func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			stream, err := js.Stream(ctx, streamName)
			if err == nil && stream.CachedInfo().State.Msgs < uint64(n) {
				err = fmt.Errorf("there are %d", stream.CachedInfo().State.Msgs)
			}
			return err
		})
	}
	// midStream adds lines to the log, and returns when the first of them are stored.
	midStream := func() {
		t.Helper()
		appendLines(t, log, lines[written:written+burst])
		awaitStored(written + 1)
		written += burst
	}
	killPublisher, killConsumer := spawn(t, "publisher", cluster.URL, log), spawn(t, "consumer", cluster.URL, seen)
	awaitStored(2)
	live := startApplication(t, withFile(t, cluster.URL,
		"spark.eventLog.nats.stream=LIVE", "spark.eventLog.nats.subjectPrefix=live", "spark.eventLog.nats.stopTimeout=2m"), "live")

	for range stepDowns {
		midStream()
		live.runJobs(jobs)
		cluster.StepDown(streamName)
		cluster.StepDown("LIVE")
	}
	midStream()
	killPublisher()
	spawn(t, "publisher", cluster.URL, log)
	midStream()
	killConsumer()
	spawn(t, "consumer", cluster.URL, seen)

	if outage > 0 {
		leader := cluster.Leader(streamName)
		midStream()
		live.runJobs(jobs)
		leader.Stop()
		midStream()
		leader.Start()

		midStream()
		live.runJobs(jobs)
		for _, node := range cluster.Nodes {
			node.Stop()
		}
		live.runJobs(jobs)
		time.Sleep(outage)
		for _, node := range cluster.Nodes {
			node.Start()
		}
	}
	appendLines(t, log, lines[written:])
	awaitStored(len(lines))
	testkit.Check(t, live.stop())

	checkConsumed(t, seen, len(lines))
	checkOnceInOrder(t, cluster.URL, lines)
	if replicas := openStream(t, cluster.URL).CachedInfo().Config.Replicas; replicas != 3 {
		t.Errorf("the stream has %d replicas", replicas)
	}
	got := subscribe(t, connect(t, cluster.URL,
		"spark.eventLog.nats.stream=LIVE", "spark.eventLog.nats.subjectPrefix=live"), natsbus.Subscription{})
	sameLines(t, got.lines, readLog(t, live.logger.Location()))
}

// checkConsumed expects each run of the consumer to go up by ones, from a line no later than the next.
func checkConsumed(t *testing.T, path string, total int) {
	var seen []string
	natstest.Await(t, "the consumer", func() error {
		content, err := os.ReadFile(path)
		seen = strings.Fields(string(content))
		if err == nil && !strings.HasSuffix(string(content), fmt.Sprintf("\n%d\n", total)) {
			err = fmt.Errorf("it is at %s", seen[max(0, len(seen)-1):])
		}
		return err
	})
	previous, restarted := 0, false
	for _, word := range seen {
		n, err := strconv.Atoi(word)
		if err != nil {
			restarted = true
			continue
		}
		if n != previous+1 && (!restarted || n > previous) {
			t.Fatalf("the consumer went from line %d to %d", previous, n)
		}
		previous, restarted = n, false
	}
	t.Logf("the consumer saw %d lines again", len(seen)-2-total)
}

// checkOnceInOrder asks for order only where the contract promises it.
func checkOnceInOrder(t *testing.T, url string, lines []string) {
	var order []int
	for _, m := range storedMessages(t, url) {
		n := lineNumber(t, m)
		if string(m.Data()) != lines[n-1] {
			t.Fatalf("line %d is %s", n, m.Data())
		}
		order = append(order, n)
	}
	inOrder := slices.IsSorted(order)
	slices.Sort(order)
	if len(order) != len(lines) || len(slices.Compact(order)) != len(lines) {
		t.Errorf("%d messages for %d lines, or some twice", len(order), len(lines))
	}
	config := openStream(t, url).CachedInfo().Config
	t.Logf("atomic batches: %t; in order: %t", config.AllowAtomicPublish, inOrder)
	if config.AllowAtomicPublish && !inOrder {
		t.Error("the lines are out of order")
	}
}

// checkLeaks returns an exit code. The embedded server leaves goroutines of its own when it is stopped during an election.
func checkLeaks() (code int) {
	for _, stack := range strings.Split(fmt.Sprint(goleak.Find()), "Goroutine ")[1:] {
		if !strings.Contains(stack, "created by github.com/nats-io/nats-server/") {
			fmt.Fprintln(os.Stderr, "leaked goroutine", stack)
			code = 1
		}
	}
	return code
}
