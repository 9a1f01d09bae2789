package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestTheDemosLogHoldsEveryStepAndOneRetry(t *testing.T) {
	dir := t.TempDir()
	var results, log strings.Builder
	args := []string{"demo", "--dir", dir, "--no-serve", "--conf", "spark.ui.port=0"}
	if code := run(t.Context(), args, &results, t.Output()); code != exitOK {
		t.Fatal("demo exited with", code)
	}
	logs, _ := filepath.Glob(dir + "/*")
	if code := run(t.Context(), append([]string{"cat"}, logs...), &log, t.Output()); code != exitOK {
		t.Fatal("cat exited with", code)
	}
	steps, failures := strings.Count(log.String(), `"sparklog.StartupStep"`), strings.Count(log.String(), `"ExceptionFailure"`)
	if steps != 30 || failures != 1 || !strings.Contains(results.String(), "Sales in 4 regions") {
		t.Errorf("%d steps, %d failed tasks, and:\n%s", steps, failures, &results)
	}
}
