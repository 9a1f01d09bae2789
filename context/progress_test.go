package context

import (
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/context/internal/scheduler"
)

func TestTheProgressBarDrawsOnlyStagesThatLast(t *testing.T) {
	var out strings.Builder
	p := progress{out: &out, clock: scheduler.NewClock(time.Now)}
	p.countJobs(1)
	stages := []StageInfo{
		{ID: 3, Tasks: 8, CompletedTasks: 2, SubmissionTime: time.Now().Add(-time.Second).UnixMilli()},
		{ID: 4, Tasks: 9, SubmissionTime: time.Now().Add(time.Hour).UnixMilli()},
	}
	p.draw(stages)
	if got := out.String(); !strings.Contains(got, "[Stage 3.0]") || !strings.Contains(got, "(2/8)") || strings.Contains(got, "Stage 4") {
		t.Errorf("drew %q", got)
	}
	p.countJobs(-1)
	p.draw(stages)
	if !strings.HasSuffix(out.String(), " \r") {
		t.Errorf("the line was not cleared: %q", out.String())
	}
}
