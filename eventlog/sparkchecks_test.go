package eventlog_test

import (
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

func TestNoValueThatSparkRejectsIsWritten(t *testing.T) {
	const gap = `"Event":"sparklog.Gap"`
	fetchFailed := events.TaskEndReason{Reason: events.FetchFailed, BlockManager: events.Some(events.BlockManagerID{})}
	for _, test := range []struct {
		event       events.Event
		line, fault string
	}{
		{&events.ApplicationStart{}, `"App ID":"app-1","Timestamp":0,"User":"","App Attempt ID":"2"`, ""},
		{&events.BlockManagerAdded{ID: events.BlockManagerID{Host: "::1"}}, `"Host":"[::1]","Port":1}`, ""},
		{&events.BlockManagerRemoved{}, `"Port":1}`, ""},
		{&events.BlockUpdated{Block: events.BlockInfo{BlockID: "rdd_4_0"}}, `"Port":1}`, ""},
		{&events.TaskEnd{Reason: fetchFailed}, `"Port":1}`, ""},
		{&events.BlockUpdated{}, gap, `block id ""`},
		{&events.TaskStart{Task: events.TaskInfo{Locality: "local"}}, gap, `locality "local"`},
		{&events.TaskEnd{Reason: events.TaskEndReason{Reason: "boom"}}, gap, `reason "boom"`},
		{&events.JobEnd{Result: events.JobResult{Result: "failed"}}, gap, `result "failed"`},
		{&events.QueryStarted{ID: "clicks"}, gap, `id "clicks"`},
	} {
		dir := t.TempDir()
		c := conf.Empty().SetPairs("spark.eventLog.enabled=true", "spark.eventLog.dir="+dir, "spark.eventLog.logBlockUpdates.enabled=true")
		l := startListener(t, c, eventlog.ListenerConfig{AppID: "app-1", AttemptID: "2"})
		before, _ := events.Append(nil, test.event)
		l.OnEvent(test.event)
		if err := l.Stop(t.Context()); (err == nil) != (test.fault == "") || err != nil && !strings.Contains(err.Error(), test.fault) {
			t.Errorf("%T: Stop gave %v, want %q", test.event, err, test.fault)
		}
		if lines := storedAt(t, dir).lines(); len(lines) != 2 || !strings.Contains(lines[1], test.line) {
			t.Errorf("%T: wrote %q, want %s", test.event, lines, test.line)
		}
		if after, _ := events.Append(nil, test.event); string(after) != string(before) {
			t.Errorf("the posted %T was changed", test.event)
		}
	}
}
