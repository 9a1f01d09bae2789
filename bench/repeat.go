package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/format"
)

// A counter is a run of numbers that go up through an application's life.
type counter int

const (
	jobIDs counter = iota
	stageIDs
	taskIDs
	rddIDs
	scopeIDs
	accumulatorIDs
	queryIDs
	clock
	counters
)

var counterOfKey = map[string]counter{
	"Job ID": jobIDs, "Stage ID": stageIDs, "Stage IDs": stageIDs, "Parent IDs": stageIDs, "Task ID": taskIDs, "RDD ID": rddIDs,
	`id\`: scopeIDs, // in JSON inside a string
	"ID":  accumulatorIDs, "accumulatorId": accumulatorIDs, "accumUpdates": accumulatorIDs,
	"executionId": queryIDs, "rootExecutionId": queryIDs, "spark.sql.execution.id": queryIDs, "spark.sql.execution.root.id": queryIDs,
	"Timestamp": clock, "time": clock, "Submission Time": clock, "Completion Time": clock, "Launch Time": clock, "Finish Time": clock,
}

// renumber appends Spark's own text to dst, with each id and time changed. Working on the
// text keeps every other byte as Spark wrote it, whatever our encoder would do.
func renumber(dst, text []byte, change func(counter, int64) int64) []byte {
	for {
		colon := bytes.Index(text, []byte(`":`))
		if colon < 0 {
			return append(dst, text...)
		}
		key := text[bytes.LastIndexByte(text[:colon], '"')+1 : colon]
		dst, text = append(dst, text[:colon+2]...), text[colon+2:]
		c, counted := counterOfKey[string(key)]
		if !counted {
			continue
		}
		value := text[:len(text)-len(bytes.TrimLeft(text, `0123456789-[],"\`))]
		if string(key) == "Parent IDs" && bytes.HasPrefix(text[len(value):], []byte("Storage Level")) {
			c = rddIDs
		}
		value = bytes.TrimRight(value, `,"`) // the start of the next key
		text = text[len(value):]
		for start := 0; start < len(value); {
			digits := len(value[start:]) - len(bytes.TrimLeft(value[start:], "0123456789-"))
			n, err := strconv.ParseInt(string(value[start:start+digits]), 10, 64)
			// A time of 0 and an id of -1 mean none. accumUpdates holds pairs of an id and a value.
			if err == nil && (n > 0 || n == 0 && c != clock) && (string(key) != "accumUpdates" || value[start-1] == '[') {
				dst = strconv.AppendInt(dst, change(c, n), 10)
			} else {
				digits = max(digits, 1)
				dst = append(dst, value[start:start+digits]...)
			}
			start += digits
		}
	}
}

var (
	startEvents = []string{
		"SparkListenerLogStart", "SparkListenerResourceProfileAdded", "SparkListenerExecutorAdded",
		"SparkListenerBlockManagerAdded", "SparkListenerEnvironmentUpdate", "SparkListenerApplicationStart",
	}
	// Spark flushes after all other events. That ends a zstd frame, and small frames are slower to read.
	unflushedEvents = []string{"SparkListenerTaskStart", "SparkListenerTaskEnd", "SparkListenerStageSubmitted"}
)

// repeat writes into dir a log in which the named log's application does its work count times.
func (b *bench) repeat(name string, count int64, dir string) error {
	source, err := b.log(name)
	if err != nil {
		return err
	}
	c := conf.Empty().SetPairs("spark.eventLog.dir=" + dir).SetPairs(sparkLogs[name].settings...)
	w, err := eventlog.NewWriter(b.ctx, c, source.Name().Base, "")
	if err != nil {
		return err
	}
	var next [counters]int64 // one more than the highest in the source; round 0 finds them
	var began int64 = math.MaxInt64
	var buf []byte
	for round := int64(0); round < count && err == nil; round++ {
		change := func(c counter, n int64) int64 {
			if round == 0 {
				next[c] = max(next[c], n+1)
			}
			if c == clock {
				began = min(began, n)
				return n + round*(next[c]-began)
			}
			return n + round*next[c]
		}
		err = b.eachLine(source, func(line []byte) error {
			event, err := events.Name(line)
			buf = renumber(buf[:0], line, change)
			if err != nil || round > 0 && slices.Contains(startEvents, event) || round < count-1 && event == "SparkListenerApplicationEnd" {
				return err
			}
			if err := w.WriteLine(buf); err != nil || slices.Contains(unflushedEvents, event) {
				return err
			}
			return w.Flush()
		})
	}
	return errors.Join(err, w.Close())
}

// multiply writes into dir count copies of an uncompressed log, each with its own id and a
// minute older than the last. Each is one zstd frame, so its end cannot be read alone.
func (b *bench) multiply(name string, count int, dir string) error {
	source, err := b.log(name)
	if err != nil {
		return err
	}
	text, readErr := os.ReadFile(source.Path)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	err = cmp.Or(readErr, err)
	var buf []byte
	for i := 0; i < count && err == nil; i++ {
		buf = renumber(buf[:0], text, func(c counter, n int64) int64 {
			if c == clock {
				n -= int64(i) * time.Minute.Milliseconds()
			}
			return n
		})
		id := fmt.Sprintf("app-%06d", i)
		stored := encoder.EncodeAll(bytes.ReplaceAll(buf, []byte(source.Name().Base), []byte(id)), nil)
		err = cmp.Or(os.WriteFile(filepath.Join(dir, id+".zstd"), stored, 0o666), b.ctx.Err())
	}
	return err
}

// work is how much an application did, in figures that outlast Spark's forgetting of old jobs.
type work struct{ tasks, jobs, stages, queries int }

func (w work) times(n int) work {
	return work{n * w.tasks, n * w.jobs, n * w.stages, n * w.queries}
}

func (s *server) work(app string) (w work) {
	for _, e := range list[struct{ CompletedTasks int }](s, apiOf(app)+"/allexecutors") {
		w.tasks += e.CompletedTasks
	}
	for _, job := range list[struct {
		JobID    int
		StageIDs []int
	}](s, apiOf(app)+"/jobs?status=succeeded") {
		w.jobs, w.stages = max(w.jobs, job.JobID+1), max(w.stages, slices.Max(append(job.StageIDs, -1))+1)
	}
	for _, query := range list[struct{ ID int }](s, apiOf(app)+"/sql?details=false&planDescription=false&length=1000000") {
		w.queries = max(w.queries, query.ID+1)
	}
	return w
}

// checkRepeats asks Spark's history server how much work is in a log and in its 10x.
func (b *bench) checkRepeats(name string) error {
	if b.sparkHome == "" {
		return fmt.Errorf("%w, because it needs $SPARK_HOME", errSkipped)
	}
	var found []work
	for _, name := range []string{name, name + "-10x"} {
		dir, err := b.logDir(name)
		if err != nil {
			return err
		}
		s := b.serveSpark(dir, "8g")
		w := s.work(s.onlyApp())
		if err := s.stop(); err != nil {
			return err
		}
		found = append(found, w)
		b.row("What Spark finds in the repeated logs", "Log", name).
			set("Tasks", format.Count(int64(w.tasks))).set("Jobs", format.Count(int64(w.jobs))).
			set("Stages", format.Count(int64(w.stages))).set("Queries", format.Count(int64(w.queries)))
	}
	if found[0].times(10) != found[1] {
		return fmt.Errorf("%+v is not ten times %+v", found[1], found[0])
	}
	return nil
}
