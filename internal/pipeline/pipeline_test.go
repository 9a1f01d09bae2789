package pipeline_test

import (
	"bytes"
	"fmt"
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
	log := logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), "app"), text))
	err := pipeline.Run(t.Context(), log, pipeline.Job{
		Filter: func(line []byte, out *pipeline.Output) { out.Add(line) },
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
		"filter": {Filter: func([]byte, *pipeline.Output) { panic("boom") }},
		"write": {
			Filter: func(line []byte, out *pipeline.Output) { out.Add(line) },
			Write:  func([]byte) error { panic("boom") },
		},
	} {
		err := pipeline.Run(t.Context(), log, job)
		if err == nil || !strings.Contains(err.Error(), "app: internal error: panic: boom (pipeline_test.") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// The log spans several chunks, and each has more problems than a worker holds.
func TestProblemsKeepTheirPlacesAmongTheLines(t *testing.T) {
	var text, want, got []byte
	for line := 1; len(text) < 7<<20; line += 2 {
		good := fmt.Sprintf("{\"Event\":\"%0300d\"}\n", line)
		text = append(text, good+"{\n"...)
		want = fmt.Appendf(want, "%sapp:%d\n", good, line+1)
	}
	log := logtest.Open(t, logtest.Append(t, filepath.Join(t.TempDir(), "app"), text))
	err := pipeline.Run(t.Context(), log, pipeline.Job{
		Filter: func(_ []byte, out *pipeline.Output) {
			if out.Event() != nil {
				out.Keep()
			}
		},
		Report: func(p eventlog.Problem) { got = fmt.Appendf(got, "%s:%d\n", p.File, p.Line) },
		Write: func(lines []byte) error {
			got = append(got, lines...)
			return nil
		},
	})
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("the lines and problems are out of place: %v", err)
	}
}
