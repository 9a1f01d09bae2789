package eventlog_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

func TestAStuckSinkHarmsNeitherTheFileNorASlowSink(t *testing.T) {
	for _, jobs := range []int{1, 1000} { // within the sink's queue, and beyond it
		synctest.Test(t, func(t *testing.T) {
			dir, release := t.TempDir(), make(chan error)
			defer close(release)
			stuck := &recordingSink{onLine: func(eventlog.Line) error { return <-release }}
			slow := &recordingSink{onLine: func(eventlog.Line) error {
				time.Sleep(14 * time.Second)
				return nil
			}}
			l := startListener(t, loggingTo(dir), eventlog.ListenerConfig{Sinks: []eventlog.Sink{stuck, slow}})
			for range jobs {
				l.OnEvent(&events.JobEnd{})
			}
			if err := l.Stop(t.Context()); err == nil || strings.Count(err.Error(), "recordingSink did not return") != 1 {
				t.Error("Stop returned", err)
			}
			if log := storedAt(t, dir); !log.complete || len(log.lines()) != jobs+1 || len(slow.lines) != jobs+1 {
				t.Errorf("%q hold %d lines, the slow sink %d", log.files, len(log.lines()), len(slow.lines))
			}
		})
	}
}
