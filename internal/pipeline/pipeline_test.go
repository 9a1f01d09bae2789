package pipeline_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/pipeline"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

func TestHugeLinesKeepTheirBytesAndTheirPlaces(t *testing.T) {
	var text []byte
	for i, size := range []int{1, 17 << 20, 17 << 20, 1, 600 << 10, 17 << 20, 1} {
		text = append(text, `{"Event":"`+strings.Repeat(string(rune('a'+i)), size)+"\"}\n"...)
	}
	rest := text
	err := pipeline.Run(t.Context(), logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), "app"), text)), pipeline.Job{
		Filter: func(line eventlog.StoredLine, out *pipeline.Output) { out.Add(line.Text) },
		Report: func(p eventlog.Problem) { t.Error(p) },
		Write: func(lines []byte) error {
			rest = bytes.TrimPrefix(rest, lines)
			return nil
		},
	})
	if err != nil || len(rest) > 0 {
		t.Errorf("%d bytes of %d did not come in their place: %v", len(rest), len(text), err)
	}
}

func TestAPanicIsAnErrorThatNamesTheLog(t *testing.T) {
	log := logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), "app"), logtest.Application(t, "app", 500, 1)))
	for name, job := range map[string]pipeline.Job{
		"filter": {Filter: func(eventlog.StoredLine, *pipeline.Output) { panic("boom") }},
		"write": {
			Filter: func(line eventlog.StoredLine, out *pipeline.Output) { out.Add(line.Text) },
			Write:  func([]byte) error { panic("boom") },
		},
	} {
		err := pipeline.Run(t.Context(), log, job)
		if err == nil || !strings.Contains(err.Error(), "app: internal error: panic: boom (sift_test.") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
