package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

// slowTask is a stage's slowest task, when it is far slower than the median.
type slowTask struct {
	status.Task
	median int64

	dataRatio float64 // by the measure of data in which it stands out most
	data      string  // that measure, in words
}

var dataMeasures = []struct {
	metric status.Metric
	format func(int64) string
	phrase string
}{
	{status.ShuffleReadBytes, format.Size, "read %s of shuffle"},
	{status.ShuffleReadRecords, format.Count, "read %s shuffled records"},
	{status.InputBytes, format.Size, "read %s"},
	{status.InputRecords, format.Count, "read %s records"},
	{status.ShuffleWriteRecords, format.Count, "wrote %s records to a shuffle"},
	{status.OutputRecords, format.Count, "wrote %s records"},
}

// slowTask returns nil for a stage that has none, or that another rule has explained.
func (s *stage) slowTask() *slowTask {
	if s.claimed || s.duration() < slowTaskExcess || len(s.tasks()) < slowTaskPeers {
		return nil
	}
	slowest := slices.MaxFunc(s.tasks(), func(a, b status.TaskRef) int {
		return cmp.Compare(s.app.TaskMetric(a, status.Duration), s.app.TaskMetric(b, status.Duration))
	})
	t := &slowTask{Task: s.app.Task(slowest)}
	if t.Duration < slowTaskExcess {
		return nil
	}
	t.median = s.median(s.tasks(), status.Duration)
	if t.Duration < slowTaskRatio*t.median || t.Duration-t.median < slowTaskExcess {
		return nil
	}
	for _, measure := range dataMeasures {
		own, median := t.Metrics.Get(measure.metric), s.median(s.tasks(), measure.metric)
		if ratio := float64(own) / float64(max(median, 1)); ratio > t.dataRatio {
			t.dataRatio = ratio
			t.data = fmt.Sprintf(measure.phrase+" against a median of %s", measure.format(own), measure.format(median))
		}
	}
	return t
}

func (t *slowTask) timeRatio() float64 { return float64(t.Duration) / float64(max(t.median, 1)) }

func (t *slowTask) explainedByData() bool {
	return t.dataRatio >= skewDataRatio && t.dataRatio >= skewExplained*t.timeRatio()
}

func (t *slowTask) delay(s *stage) float64 { return min(s.tail(), float64(t.Duration-t.median)) }

func (t *slowTask) String() string {
	return fmt.Sprintf("task %d took %s, %.0f times the median of %s", t.ID, millis(t.Duration), t.timeRatio(), millis(t.median))
}
