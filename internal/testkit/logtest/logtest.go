// Package logtest gives tests the sample logs, and small logs of their own.
package logtest

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Testdata returns a path under the project's testdata directory.
func Testdata(elements ...string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", "testdata", filepath.Join(elements...))
}

// Samples returns the paths of the logs that real Spark wrote.
func Samples(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(Testdata("logs", "*"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no sample logs: %v", err)
	}
	return paths
}

// Open opens a log until the test ends.
func Open(t testing.TB, path string) *eventlog.Log {
	t.Helper()
	log, err := eventlog.OpenLog(t.Context(), path, nil)
	testkit.Check(t, err)
	t.Cleanup(func() { log.Close() })
	return log
}

// Lines returns a log's whole lines, each with its line ending.
func Lines(t testing.TB, path string) (lines [][]byte) {
	t.Helper()
	reader := Open(t, path).NewLineReader(t.Context())
	defer reader.Close()
	keep := func(line eventlog.StoredLine) error {
		lines = append(lines, bytes.Clone(line.Raw))
		return nil
	}
	err := reader.ForEach(keep, func(p eventlog.Problem) error { return p })
	if !errors.Is(err, eventlog.ErrNoMoreYet) {
		testkit.Check(t, err)
	}
	return lines
}

// Encode returns events as the text of a log.
func Encode(t testing.TB, all ...events.Event) (text []byte) {
	t.Helper()
	for _, e := range all {
		var err error
		text, err = events.Append(text, e)
		testkit.Check(t, err)
		text = append(text, '\n')
	}
	return text
}

// Append adds text to a file, which it makes if need be, and returns its path.
func Append(t testing.TB, path string, text ...[]byte) string {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Check(t, err)
	_, err = file.Write(bytes.Join(text, nil))
	testkit.Check(t, err, file.Close())
	return path
}

// Start returns the first events of an application.
func Start(id string, time int64) []events.Event {
	return []events.Event{
		&events.LogStart{SparkVersion: events.SparkVersion},
		&events.EnvironmentUpdate{SparkProperties: events.Properties{{Key: "spark.app.id", Value: id}}},
		&events.ApplicationStart{AppName: "test", AppID: id, Time: time, User: "analyst"},
	}
}

// Job returns the events of a job whose one stage has the job's id and succeeds.
func Job(id, tasks int, time int64) []events.Event {
	stage := events.StageInfo{StageID: id, Name: "count", NumTasks: tasks, SubmissionTime: events.Some(time)}
	all := []events.Event{&events.JobStart{JobID: id, Time: time, Stages: []events.StageInfo{stage}}, &events.StageSubmitted{Stage: stage}}
	for i := range tasks {
		task := events.TaskInfo{TaskID: int64(id)<<20 + int64(i), Index: i, LaunchTime: time, ExecutorID: "1", Host: "h"}
		all = append(all, &events.TaskStart{StageID: id, Task: task})
		task.FinishTime = time + int64(i) + 1
		all = append(all, &events.TaskEnd{StageID: id, Task: task, Metrics: events.Some(events.TaskMetrics{RunTime: int64(i)})})
	}
	stage.CompletionTime = events.Some(time + int64(tasks))
	return append(all, &events.StageCompleted{Stage: stage}, &events.JobEnd{JobID: id, Time: stage.CompletionTime.Value})
}

// Application returns the text of a finished application with some small jobs.
func Application(t testing.TB, id string, jobs int, time int64) []byte {
	t.Helper()
	all := Start(id, time)
	for job := range jobs {
		all = append(all, Job(job, 2, time+10*int64(job))...)
	}
	return Encode(t, append(all, &events.ApplicationEnd{Time: time + 10*int64(jobs)})...)
}
