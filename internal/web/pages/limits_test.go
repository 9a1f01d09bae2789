package pages_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

const maxWeight = 500_000

// joins returns a plan that joins two to the power of depth scans.
func joins(depth int, name string) events.PlanNode {
	if depth == 0 {
		return events.PlanNode{Name: "Scan " + name, SimpleString: strings.Repeat("column, ", 500)}
	}
	return events.PlanNode{Name: "Join " + name, SimpleString: strings.Repeat("key, ", 50),
		Children: []events.PlanNode{joins(depth-1, name+"l"), joins(depth-1, name+"r")}}
}

// hugeStory has very many of everything, and very long texts.
func hugeStory() []events.Event {
	random, s := rand.New(rand.NewPCG(1, 2)), newStory("huge")
	long := strings.Repeat("a very long text ", 20_000)
	var settings events.Properties
	for i := range 1000 {
		s.executor(fmt.Sprint(i + 1))
		settings = append(settings, events.Entry[string]{Key: fmt.Sprint("spark.setting.", i), Value: long[:5000]})
	}
	s.add(&events.EnvironmentUpdate{
		SparkProperties: settings, HadoopProperties: settings, SystemProperties: settings, ClasspathEntries: settings,
	})
	durations := make([]int64, 30_000)
	for i := range durations {
		durations[i] = 1 + random.Int64N(100)
	}
	s.job(0, 1000, durations...)
	for id := 1; id < 3000; id++ {
		s.add(&events.SQLExecutionStart{ExecutionID: int64(id), Description: long, Time: s.now, Plan: joins(0, "")}).job(id, 2, 5, 9)
		s.add(&events.SQLExecutionEnd{ExecutionID: int64(id), Time: s.now, ErrorMessage: events.Some("")})
		s.add(&events.QueryProgress{Progress: events.BatchProgress{RunID: "run", BatchID: int64(id), BatchDuration: random.Int64N(900),
			Timestamp: time.UnixMilli(s.now).UTC().Format(time.RFC3339Nano)}})
	}
	s.add(&events.SQLExecutionStart{Description: long, Details: long, PlanText: events.TextOf(long), Time: s.now, Plan: joins(11, "")},
		&events.SQLExecutionEnd{Time: s.now, ErrorMessage: events.Some(long)})
	return s.end()
}

func TestAPageDoesNotGrowWithTheLog(t *testing.T) {
	t.Parallel()
	h := providerOf(hugeStory()...).handler()
	for _, path := range []string{
		"", "jobs/", "jobs/job/?id=0", "stages/", "stages/stage/?id=0&metrics=all", "executors/", "environment/",
		"SQL/", "SQL/execution/?id=0", "StreamingQuery/statistics/?id=run",
	} {
		if weight := open(t, h, "/history/huge/"+path).Body.Len(); weight > maxWeight {
			t.Errorf("%s weighs %d bytes", path, weight)
		}
	}

	// Any operator of a plan that is too large to draw can still be drawn.
	d := open(t, h, "/history/huge/SQL/execution/?id=0&node=4094")
	d.says(t, "too large to draw whole")
	if chosen := d.withClass("chosen"); len(chosen) != 1 || !strings.HasPrefix(chosen[0], "Scan rrrrrrrrrrr") {
		t.Errorf("the chosen boxes are %q", chosen)
	}
}

// scramble replaces a few of the numbers in a decoded line.
func scramble(random *rand.Rand, value any) any {
	switch v := value.(type) {
	case map[string]any:
		changed := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			changed[key] = scramble(random, v[key])
		}
		return changed
	case []any:
		changed := make([]any, len(v))
		for i := range v {
			changed[i] = scramble(random, v[i])
		}
		return changed
	case json.Number:
		if odd := []int64{0, -1, 1, 3, 1 << 31, 1<<63 - 1, -1 << 63}; random.IntN(25) == 0 {
			return odd[random.IntN(len(odd))]
		}
	}
	return value
}

func TestPagesOpenWhateverEventsAreLostOrWrong(t *testing.T) {
	t.Parallel()
	for i, name := range variedSamples {
		lines := sampleLines(t, name)
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				random, dir := rand.New(rand.NewPCG(seed, uint64(i))), t.TempDir()
				var log strings.Builder
				for _, line := range lines {
					if line["Event"] == "SparkListenerApplicationStart" || random.IntN(10) > 0 {
						testkit.Check(t, json.NewEncoder(&log).Encode(scramble(random, line)))
					}
				}
				testkit.Check(t, os.WriteFile(filepath.Join(dir, "log"), []byte(log.String()), 0o600))
				s, err := replayed(dir)
				testkit.Check(t, err)
				for _, address := range everyPage(s) {
					d := get(t, s.handler(), address)
					if d.Code != http.StatusOK || d.Body.Len() > maxWeight || strings.Contains(d.Body.String(), "NaN") {
						t.Errorf("%s: status %d, %d bytes: %.300s", address, d.Code, d.Body.Len(), textOf(d.root))
					}
				}
			})
		}
	}
}
