package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

// recordingSink notes each line, and in trace its event's short name, with "!" for a flush.
type recordingSink struct {
	lines  []string
	trace  string
	onLine func(eventlog.Line) error
}

func (s *recordingSink) WriteLine(line eventlog.Line) error {
	s.lines = append(s.lines, string(line.JSON))
	s.trace += " " + strings.TrimPrefix(line.Event, "SparkListener")
	if line.Number != int64(len(s.lines)) {
		return fmt.Errorf("line %d is numbered %d", len(s.lines), line.Number)
	}
	if s.onLine != nil {
		return s.onLine(line)
	}
	return nil
}

func (s *recordingSink) Flush() error {
	s.trace += "!"
	return nil
}

func (s *recordingSink) Close(_ context.Context, complete bool) error {
	s.trace += map[bool]string{true: " (complete)", false: " (incomplete)"}[complete]
	return nil
}

func (s *recordingSink) config() eventlog.ListenerConfig {
	return eventlog.ListenerConfig{Sinks: []eventlog.Sink{s}}
}

// sendToSink gives the events to a listener that has no file.
func sendToSink(t *testing.T, settings string, all ...events.Event) *recordingSink {
	t.Helper()
	sink := &recordingSink{}
	l := startListener(t, conf.Empty().SetPairs(strings.Fields(settings)...), sink.config())
	for _, e := range all {
		l.OnEvent(e)
	}
	testkit.Check(t, l.Stop(t.Context()))
	return sink
}

type ownEvent struct {
	Value any
	quiet bool
}

func (*ownEvent) EventName() string { return "Own" }
func (e *ownEvent) LogEvent() bool  { return !e.quiet }

func TestListenerWritesAndFlushesWhatSparkDoes(t *testing.T) {
	posted := []events.Event{
		&events.LogStart{SparkVersion: "2.4.6"}, &events.EnvironmentUpdate{}, &events.ApplicationStart{},
		&events.JobStart{}, &events.StageSubmitted{}, &events.TaskStart{}, &events.SpeculativeTaskSubmitted{},
		&events.UnschedulableTaskSetAdded{}, &events.UnschedulableTaskSetRemoved{},
		&events.BlockUpdated{Block: events.BlockInfo{BlockID: "rdd_4_0"}},
		&events.ExecutorMetricsUpdate{ExecutorID: "1"}, &events.ExecutorMetricsUpdate{ExecutorID: "driver"},
		&events.TaskGettingResult{}, &events.TaskEnd{}, &events.StageCompleted{}, &events.JobEnd{},
		&ownEvent{quiet: true}, &ownEvent{}, &events.Unknown{Name: "Odd", JSON: []byte(`{"Event":"Odd"}`)},
	}
	const head = " LogStart! EnvironmentUpdate ApplicationStart! JobStart! StageSubmitted"
	const tail = " StageCompleted! JobEnd! Own! Odd! (complete)"
	for settings, want := range map[string]string{
		"": " TaskStart TaskGettingResult TaskEnd",
		"spark.eventLog.logBlockUpdates.enabled=true": " TaskStart BlockUpdated! TaskGettingResult TaskEnd",
		"spark.eventLog.logStageExecutorMetrics=true": " TaskStart ExecutorMetricsUpdate TaskGettingResult TaskEnd StageExecutorMetrics",

		"spark.eventLog.excludedPatterns=SparkListenerTaskStart,SparkListenerTask.*,SparkListenerJob": " TaskGettingResult TaskEnd",
	} {
		sink := sendToSink(t, settings, posted...)
		if sink.trace != head+want+tail || sink.lines[0] != `{"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}` {
			t.Errorf("%s:\ngot %s\nwant%s\nfirst line %s", settings, sink.trace, head+want+tail, sink.lines[0])
		}
	}
}

func TestStageExecutorMetricsArePeaksDuringTheAttempt(t *testing.T) {
	stage := func(id, attempt int) events.StageInfo { return events.StageInfo{StageID: id, AttemptID: attempt} }
	used := func(heap, gc int64) events.ExecutorMetrics {
		return events.ExecutorMetrics{JVMHeapMemory: heap, TotalGCTime: gc}
	}
	beat := func(executor string, id, attempt int, m events.ExecutorMetrics) events.Event {
		return &events.ExecutorMetricsUpdate{
			ExecutorID: executor, Stages: []events.StageMetrics{{StageID: id, StageAttemptID: attempt, Metrics: m}},
		}
	}
	sink := sendToSink(t, "spark.eventLog.logStageExecutorMetrics=true",
		beat("driver", -1, -1, used(99, 99)),
		&events.StageSubmitted{Stage: stage(1, 0)}, &events.StageSubmitted{Stage: stage(2, 0)}, &events.StageSubmitted{Stage: stage(2, 1)},
		beat("driver", -1, -1, used(5, 6)), beat("a", 1, 0, used(10, 1)), beat("b", 2, 1, used(7, 7)),
		&events.TaskEnd{StageID: 1, Task: events.TaskInfo{ExecutorID: "a"}, ExecutorMetrics: used(3, 4)},
		&events.StageCompleted{Stage: stage(1, 0)},
		&events.StageExecutorMetrics{ExecutorID: "b", StageID: 2, StageAttemptID: 1, Metrics: used(8, 8)},
		&events.StageCompleted{Stage: stage(2, 1)}, &events.StageCompleted{Stage: stage(2, 0)},
	)
	var got []string
	for _, line := range sink.lines {
		e, err := events.Decode([]byte(line))
		testkit.Check(t, err)
		if m, ok := e.(*events.StageExecutorMetrics); ok {
			got = append(got, fmt.Sprintf("%d.%d %s %d %d", m.StageID, m.StageAttemptID, m.ExecutorID, m.Metrics.JVMHeapMemory,
				m.Metrics.TotalGCTime))
		}
	}
	if diff := cmp.Diff([]string{"1.0 a 10 4", "1.0 driver 5 6", "2.1 b 8 8", "2.1 driver 5 6"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTrimmingAndRedactionLeavePostedEventsAlone(t *testing.T) {
	build := func() []events.Event {
		accumulables := []events.Accumulable{{ID: 1, Name: events.Some("internal.metrics.resultSize")}, {ID: 2, Name: events.Some("rows")}}
		task, stage := events.TaskInfo{Accumulables: accumulables}, events.StageInfo{Accumulables: accumulables}
		secret := events.Properties{{Key: "password", Value: "hunter2"}}
		return []events.Event{
			&events.EnvironmentUpdate{
				JVMInformation: secret, SparkProperties: secret, HadoopProperties: secret, SystemProperties: secret,
				MetricsProperties: secret,
			},
			&events.JobStart{Properties: secret}, &events.SQLExecutionStart{ModifiedConfigs: secret},
			&events.StageSubmitted{Stage: stage, Properties: secret}, &events.TaskStart{Task: task},
			&events.TaskEnd{Task: task}, &events.StageCompleted{Stage: stage},
		}
	}
	for include, metrics := range map[string]int{"true": 2, "false": 0} {
		posted := build()
		log := strings.Join(sendToSink(t, "spark.eventLog.includeTaskMetricsAccumulators="+include, posted...).lines, "\n")
		for text, want := range map[string]int{"hunter2": 0, conf.Redacted: 8, `"rows"`: 2, "internal.metrics.": metrics} {
			if got := strings.Count(log, text); got != want {
				t.Errorf("including task metrics %s: %s occurs %d times, want %d", include, text, got, want)
			}
		}
		if diff := cmp.Diff(build(), posted); diff != "" {
			t.Error(diff)
		}
	}
}

func TestNothingIsWrittenUnlessLoggingIsEnabled(t *testing.T) {
	store := storagetest.NewMemory(t)
	l := startListener(t, loggingTo(store.Location("/logs")).Remove("spark.eventLog.enabled"), eventlog.ListenerConfig{})
	l.OnEvent(&events.JobStart{})
	testkit.Check(t, l.Stop(t.Context()))
	if store.Operations() != 0 || l.Location() != "" {
		t.Errorf("%d operations on %q", store.Operations(), l.Location())
	}
}

func TestAFailingSinkHarmsNeitherTheFileNorOtherSinks(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	failing := &recordingSink{onLine: func(eventlog.Line) error { return broken }}
	panicking := &recordingSink{onLine: func(eventlog.Line) error { panic("oops") }}
	sound := &recordingSink{}
	l := startListener(t, loggingTo(dir), eventlog.ListenerConfig{Sinks: []eventlog.Sink{failing, panicking, sound}})
	l.OnEvent(&events.JobStart{Properties: events.Properties{{Key: "token", Value: "x"}}})
	if err := l.Stop(t.Context()); !errors.Is(err, broken) || !strings.Contains(err.Error(), "oops") {
		t.Errorf("got %v", err)
	}
	l.OnEvent(&events.JobEnd{})
	if log := storedAt(t, dir); !log.complete || len(sound.lines) != 2 || !slices.Equal(log.lines(), sound.lines) {
		t.Errorf("%q hold %q, the sink %q", log.files, log.lines(), sound.lines)
	}
	if failing.trace != " LogStart (complete)" {
		t.Errorf("the failing sink saw%s", failing.trace)
	}
}

func TestAFailedWriteIsReportedAtOnceAndAgainByStop(t *testing.T) {
	for cause, inject := range map[error]func(*storagetest.Memory) (release func()){
		storagetest.ErrInjected: func(m *storagetest.Memory) func() { m.Fail(m.Operations() + 1); return func() {} },
		os.ErrDeadlineExceeded:  func(m *storagetest.Memory) func() { return m.Hang(m.Operations() + 1) },
	} {
		synctest.Test(t, func(t *testing.T) {
			store, sink, reports := storagetest.NewMemory(t), &recordingSink{}, make(chan error, 9)
			var logged strings.Builder
			config := sink.config()
			config.OnError, config.Logger = func(err error) { reports <- err }, slog.New(slog.NewTextHandler(&logged, nil))
			l := startListener(t, loggingTo(store.Location("/logs"), "spark.eventLog.writeTimeout=5s"), config)
			defer inject(store)()

			start := time.Now()
			l.OnEvent(&events.TaskStart{}) // the timed flush meets the fault, with no further event
			if err := <-reports; !errors.Is(err, cause) || !errors.Is(l.Err(), cause) {
				t.Errorf("got %v, want %v", err, cause)
			}
			for range 100 {
				l.OnEvent(&events.JobEnd{})
			}
			err := l.Stop(t.Context())
			synctest.Wait()
			if !errors.Is(err, cause) || len(reports) > 0 || strings.Count(logged.String(), "level=ERROR") != 1 {
				t.Errorf("Stop gave %v, with %d more reports and the messages %s", err, len(reports), &logged)
			}
			if log := storedAt(t, l.Location()); log.complete || len(sink.lines) != 102 || time.Since(start) > 6*time.Second {
				t.Errorf("after %v: files %q, and %d lines in the other sink", time.Since(start), log.files, len(sink.lines))
			}
		})
	}
}

type panickingValue struct{}

func (panickingValue) MarshalJSON() ([]byte, error) { panic("oops") }

func TestAnEventThatCannotBeEncodedLeavesAGap(t *testing.T) {
	sink := &recordingSink{}
	l := startListener(t, conf.Empty(), sink.config())
	for _, e := range []events.Event{
		&ownEvent{Value: func() {}}, &ownEvent{Value: panickingValue{}}, (*events.TaskEnd)(nil), &events.JobEnd{},
	} {
		l.OnEvent(e)
	}
	err := l.Stop(t.Context())
	if err == nil || !strings.Contains(err.Error(), `line 2 of the event log is a gap: cannot encode event "Own"`) ||
		!strings.Contains(err.Error(), "3 events") {
		t.Errorf("got %v", err)
	}
	if want := " LogStart!" + strings.Repeat(" sparklog.Gap!", 3) + " JobEnd! (complete)"; sink.trace != want {
		t.Errorf("got%s", sink.trace)
	}
}

func TestALogIsLeftInProgressIfTheBusMayNotHaveDrained(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, stop := range map[string]func(*eventlog.EventLoggingListener) bool{
		"Abandon":                    func(l *eventlog.EventLoggingListener) bool { return l.Abandon(t.Context()) == nil },
		"Stop with an ended context": func(l *eventlog.EventLoggingListener) bool { return errors.Is(l.Stop(ended), context.Canceled) },
	} {
		sink := &recordingSink{}
		l := startListener(t, loggingTo(t.TempDir()), sink.config())
		l.OnEvent(&events.TaskStart{})
		asExpected := stop(l)
		err := l.Stop(t.Context())
		if log := storedAt(t, l.Location()); !asExpected || log.complete || len(log.lines()) != 2 ||
			!strings.HasSuffix(sink.trace, "(incomplete)") {
			t.Errorf("%s: %v; files %q; the sink saw%s", name, err, log.files, sink.trace)
		}
	}
}

func TestStopWaitsForHungStorageNoLongerThanItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storagetest.NewMemory(t)
		l := startListener(t, loggingTo(store.Location("/logs")), eventlog.ListenerConfig{})
		release := store.Hang(store.Operations() + 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := l.Stop(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		release()
		testkit.Check(t, l.Stop(t.Context()))
		if log := storedAt(t, l.Location()); !log.complete {
			t.Errorf("got %q", log.files)
		}
	})
}
