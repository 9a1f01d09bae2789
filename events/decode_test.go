package events

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestABadLineSaysWhatIsWrong(t *testing.T) {
	for line, want := range map[string]string{
		`WARN disk is nearly full`:                                 "not JSON at byte 0",
		`{"Event":"SparkListenerTaskEnd","Stage ID":0,"Task In`:    "not JSON at byte 53: unexpected EOF",
		`{"Event":"com.example.Custom","a":}`:                      "not JSON at byte",
		`[1]`:                                                      "want an object",
		`{"Job ID":1}`:                                             `missing key "Event"`,
		`{"Event":"SparkListenerStageCompleted"}`:                  `SparkListenerStageCompleted: missing key "Stage Info"`,
		`{"Event":"SparkListenerStageCompleted","Stage Info":{}}`:  `missing key "Stage ID"`,
		`{"Event":"SparkListenerUnpersistRDD","RDD ID":"7"}`:       `key "RDD ID": want int, found string`,
		`{"Event":"SparkListenerUnpersistRDD","RDD ID":7} trailer`: "not JSON at byte 49",
		planOfDepth(5100):                                          "exceeded max depth",
	} {
		if _, err := Decode([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %.200v, want %q", line, err, want)
		}
	}
}

func planOfDepth(depth int) string {
	return `{"Event":"org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart","executionId":1,"sparkPlanInfo":` +
		strings.Repeat(`{"nodeName":"Project","children":[`, depth) + strings.Repeat("]}", depth) + "}"
}

func TestDeepPlansAreRead(t *testing.T) {
	for _, want := range []int{600, 4900} {
		e, err := Decode([]byte(planOfDepth(want)))
		if err != nil {
			t.Fatal(err)
		}
		got := 1
		for node := e.(*SQLExecutionStart).Plan; len(node.Children) == 1 && node.Name == "Project"; node = node.Children[0] {
			got++
		}
		if got != want {
			t.Errorf("a plan of %d levels has %d", want, got)
		}
	}
}

func TestOddFormsOfALineGiveTheSameEvent(t *testing.T) {
	want := &ExecutorRemoved{Time: 5, ExecutorID: "1", Reason: "caf\uFFFD"}
	for _, line := range []string{
		`{"Event":"SparkListenerExecutorRemoved","Timestamp":5,"Executor ID":"1","Removed Reason":"caf\uFFFD"}` + "\r\n",
		`{"Event":"SparkListenerExecutorRemoved","Timestamp":5,"Executor ID":"1","Removed Reason":"caf` + "\xe9" + `"}`,
		` { "Executor ID": "1", "Removed Reason": "caf\ufffd", "Time\u0073tamp": 5, "Huge": 1e999, ` +
			`"Event": "SparkListenerExecutorRemoved" } `,
	} {
		if got, err := Decode([]byte(line)); err != nil || !cmp.Equal(got, Event(want)) {
			t.Errorf("%s: got %+v, %v", line, got, err)
		}
	}
}

func TestOldReleasesGetSparksDefaults(t *testing.T) {
	e, err := Decode([]byte(`{"Event":"SparkListenerJobStart","Job ID":1,"Stage IDs":[4]}`))
	want := &JobStart{JobID: 1, Time: -1, StageIDs: []int{4}, Stages: []StageInfo{{StageID: 4, Name: "unknown", Details: "unknown"}}}
	if diff := cmp.Diff(Event(want), e); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAnUnknownEventKeepsItsBytes(t *testing.T) {
	line := []byte(`{"rate": 1.50, "Event": "com.example.Custom", "text":"caf` + "\xe9" + `"}`)
	e, err := Decode(line)
	if err != nil || e.EventName() != "com.example.Custom" || !bytes.Equal(mustAppend(t, e), line) {
		t.Errorf("got %+v, %v", e, err)
	}
	if got := mustAppend(t, &Unknown{JSON: []byte("{\n\"Event\": \"x\"}")}); string(got) != `{"Event":"x"}` {
		t.Errorf("a line break was kept: %q", got)
	}
	if _, err := Append(nil, &Unknown{Name: "x", JSON: []byte("{")}); err == nil {
		t.Error("bytes that are not JSON were written")
	}
}

func TestDecodedEventsOutliveTheirLineAndDecoder(t *testing.T) {
	var decoded []Event
	d, lines := NewDecoder(), linesOf(t, sampleLog)
	for _, row := range []string{"[1]", "[2]"} {
		lines = append(lines, mustAppend(t, &QueryProgress{BatchProgress{ObservedMetrics: Map[json.RawMessage]{{"m", []byte(row)}}}}))
	}
	for _, line := range lines {
		scratch := bytes.Clone(line)
		e, _ := d.Decode(scratch)
		decoded = append(decoded, e)
		clear(scratch)
		d.Release()
	}
	for i, e := range decoded {
		if !bytes.Equal(mustAppend(t, e), lines[i]) {
			t.Fatalf("line %d has changed", i+1)
		}
	}
}

func TestATaskIsBorrowedAndWrittenWithoutAllocating(t *testing.T) {
	lines, d := linesOf(t, sampleLog), NewBorrowingDecoder()
	var line, buffer []byte
	for _, line = range lines {
		if bytes.Contains(line, []byte("SparkListenerTaskEnd")) {
			break
		}
	}
	roundTrip := func() {
		d.Release()
		e, _ := d.Decode(line)
		buffer, _ = Append(buffer[:0], e)
	}
	for range 20 {
		roundTrip()
	}
	if n := testing.AllocsPerRun(100, roundTrip); n != 0 || !bytes.Equal(buffer, line) {
		t.Errorf("%v allocations for %s", n, buffer)
	}
}

type clash struct{}

func (*clash) EventName() string { return "SparkListenerJobEnd" }

func TestRegisterRefusesANameThatIsTaken(t *testing.T) {
	defer func() {
		if recover() == nil || Registered(&clash{}) {
			t.Error("a built-in name was registered")
		}
	}()
	Register[clash]()
}
