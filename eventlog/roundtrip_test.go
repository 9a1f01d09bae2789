package eventlog_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

const sampleLogs = "../testdata/logs"

var keepRewritten = flag.String("rewritten", "", "keep the rewritten sample logs in `DIR`/<codec>-<layout>/logs, for Spark to open")

func decodeLines(t testing.TB, lines []string) (all []events.Event) {
	t.Helper()
	for _, line := range lines {
		e, err := events.Decode([]byte(line))
		testkit.Check(t, err)
		all = append(all, e)
	}
	return all
}

func busToLog(t testing.TB, c *conf.SparkConf, appID string) (*bus.LiveListenerBus, *eventlog.EventLoggingListener) {
	t.Helper()
	b, l := bus.New(bus.Config{IgnoreSlowEvents: true}), startListener(t, c, eventlog.ListenerConfig{AppID: appID})
	_, err := b.Add(bus.EventLogQueue, l)
	testkit.Check(t, err, b.Start())
	return b, l
}

func TestSparksLogsComeBackThroughTheBus(t *testing.T) {
	entries, err := os.ReadDir(sampleLogs)
	testkit.Check(t, err)
	redactor, compared := redactorOf(t), 0
	root := *keepRewritten
	if root == "" {
		root = t.TempDir()
	}
	for _, entry := range entries {
		original := storedAt(t, filepath.Join(sampleLogs, entry.Name()))
		lines := original.lines()
		posted := decodeLines(t, lines)
		if posted[0].(*events.LogStart).SparkVersion == events.SparkVersion {
			compared++
			for i, line := range lines {
				lines[i] = string(eventlog.RedactLine([]byte(line), redactor))
			}
		} else {
			lines = nil // older releases wrote other keys
		}
		t.Run(entry.Name(), func(t *testing.T) {
			forEachForm(t, func(t *testing.T, form string, settings ...string) {
				c := loggingTo(filepath.Join(root, form, "logs"), settings...).SetPairs("spark.eventLog.rolling.maxFileSize=2m",
					"spark.eventLog.logBlockUpdates.enabled=true", "spark.eventLog.logStageExecutorMetrics=true")
				log := rewrite(t, c, eventlog.ParseName(entry.Name()).Base, posted, original.complete)
				wantEvents(t, log.lines(), posted, lines)
			})
		})
	}
	if compared == 0 {
		t.Error("no sample log is from the release that we write")
	}
}

func rewrite(t *testing.T, c *conf.SparkConf, appID string, posted []events.Event, complete bool) storedLog {
	// The listener would add the stages' peaks to a log that was written without them.
	if !slices.ContainsFunc(posted, func(e events.Event) bool {
		return strings.HasSuffix(e.EventName(), "ExecutorMetrics") || strings.HasSuffix(e.EventName(), "ExecutorMetricsUpdate")
	}) {
		c.Remove("spark.eventLog.logStageExecutorMetrics")
	}
	b, l := busToLog(t, c, appID)
	for _, e := range posted {
		b.Post(e)
	}
	stop := l.Stop
	if !complete {
		stop = l.Abandon
	}
	testkit.Check(t, b.Stop(t.Context()), stop(t.Context()))
	log := storedAt(t, l.Location())
	if len(log.files) == 0 {
		log = storedAt(t, l.Location()+".inprogress")
	}
	if log.complete != complete || log.cut != nil {
		t.Errorf("%q: complete is %v: %v", log.files, log.complete, log.cut)
	}
	return log
}

func wantEvents(t *testing.T, got []string, posted []events.Event, exactly []string) {
	if len(got) != len(posted) {
		t.Fatalf("got %d lines, want %d", len(got), len(posted))
	}
	for i, line := range got {
		if !strings.HasPrefix(line, `{"Event":"`+posted[i].EventName()+`"`) || exactly != nil && line != exactly[i] {
			t.Fatalf("line %d, a %s, came back as %.2000s", i+1, posted[i].EventName(), line)
		}
	}
}

var burstSize = 500_000

func TestABurstReachesTheLogAndASlowListenerInOrder(t *testing.T) {
	const posters = 8
	each := burstSize / posters
	b, l := busToLog(t, loggingTo(t.TempDir()), "burst")
	var heard []*events.TaskStart
	burstOver := make(chan struct{})
	_, err := bus.Subscribe(b, bus.SharedQueue, func(e *events.TaskStart) {
		<-burstOver // as slow as can be: it must not hold the posters back
		if heard = append(heard, e); len(heard)%5000 == 0 {
			time.Sleep(time.Millisecond)
		}
	})
	testkit.Check(t, err)

	var wg sync.WaitGroup
	for poster := range posters {
		wg.Go(func() {
			for n := range each {
				b.Post(&events.TaskStart{StageID: poster, StageAttemptID: n})
			}
		})
	}
	wg.Wait()
	close(burstOver)
	testkit.Check(t, b.Stop(t.Context()), l.Stop(t.Context()))

	logged := storedAt(t, l.Location()).lines()[1:]
	if len(logged) != burstSize || len(heard) != burstSize {
		t.Fatalf("%d events were logged and %d heard, want %d", len(logged), len(heard), burstSize)
	}
	var next [posters]int
	for i, e := range heard {
		want := fmt.Sprintf(`{"Event":"SparkListenerTaskStart","Stage ID":%d,"Stage Attempt ID":%d,`, e.StageID, next[e.StageID])
		if e.StageAttemptID != next[e.StageID] || !strings.HasPrefix(logged[i], want) {
			t.Fatalf("event %d: heard %d of poster %d, logged %s, want %s", i, e.StageAttemptID, e.StageID, logged[i], want)
		}
		next[e.StageID]++
	}
}
