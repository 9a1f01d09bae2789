package main

import (
	"cmp"
	"os"
	"time"

	"github.com/sparklog/sparklog/codec"
)

const targetsTitle = "Beside Spark"

// A line is a row of a table that sets sparklog beside Spark.
type line struct {
	*row
	spark, ours float64
}

func (b *bench) line(title, work string, u unit, spark, ours float64) line {
	r := b.row(title, "Work", work).set("Spark", u.of(spark)).set("sparklog", u.of(ours))
	return line{r.set("Ratio", ""), spark, ours}
}

func (l line) sooner() { l.ratio(l.spark / l.ours) }
func (l line) faster() { l.ratio(l.ours / l.spark) }

func (l line) ratio(ratio float64) {
	if l.spark > 0 {
		l.set("Ratio", times(ratio))
	}
}

// openingLines races on a log, and adds the rows that every log has.
func (b *bench) openingLines(title, name string) (add func(work, figure string) line, err error) {
	l, spark, ours, err := b.race(name)
	if err != nil {
		return nil, err
	}
	size, err := b.textSize(l)
	add = func(work, figure string) line {
		return b.line(title, name+": "+work, seconds, spark[figure], ours[figure])
	}
	add("open "+megabytes(size), firstAnswer).sooner()
	b.line(title, name+": peak memory", mebibytes, spark[peakMemory], ours[peakMemory])
	add("open after a restart", afterRestart).sooner()
	add("100 slowest tasks", slowestTasks).sooner()
	add("20 queries", someQueries).sooner()
	return add, err
}

func (b *bench) openTargets(name string) error {
	add, err := b.openingLines(targetsTitle, name)
	if err != nil {
		return err
	}
	add("task quantiles, the first time", firstQuantiles).sooner()
	add("task quantiles, later", laterQuantiles).sooner()
	return nil
}

// fresh races on a log of a workload that sparklog was not tuned on.
func (b *bench) fresh(release string) error {
	_, err := b.openingLines("Fresh logs", "fresh-"+release)
	return err
}

func (b *bench) listTargets() error {
	dir, err := b.logDir("many")
	if err != nil {
		return err
	}
	count := b.shrunk(manyApps)
	var spark cost
	if b.sparkHome != "" {
		s := b.serveSpark(dir, "1g", "spark.history.fs.numReplayThreads=2")
		s.awaitApps(0, "?limit=1", 5*time.Millisecond)
		started := time.Now()
		s.awaitApps(count, "", time.Second) // asking more often would slow it
		spark = cost{since(started), s.peakBytes()}
		if err := s.stop(); err != nil {
			return err
		}
	}
	s := b.serveSparklog("", dir)
	s.awaitApps(0, "?limit=1", 5*time.Millisecond)
	s.awaitApps(count, "", 250*time.Millisecond)
	ours := cost{since(s.launched), s.peakBytes()}
	if err := s.stop(); err != nil {
		return err
	}
	work := "List " + digits(float64(count)) + " applications"
	b.line(targetsTitle, work, seconds, spark.seconds, ours.seconds).sooner()
	b.line(targetsTitle, work+": peak memory", mebibytes, spark.peakBytes, ours.peakBytes)
	return nil
}

func (b *bench) busTargets() error {
	l, err := b.log("tasks")
	if err != nil {
		return err
	}
	file, err := os.Open(l.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := codec.NewReader(file, codec.None)
	defer text.Close()
	spark, err := b.runSparkSide("bus", text)
	if err != nil {
		return err
	}
	idle, err := b.goBenchmark("bus", "TwoQueues$", "-count", "5")
	if err != nil {
		return err
	}
	b.line(targetsTitle, "Bus: events to two idle queues", perSecond, spark["idle"], idle.median("TwoQueues", "events/s")).faster()
	allocations := idle.median("TwoQueues", "allocs/op")
	b.row(targetsTitle, "Work", "Bus: allocations for a post").set("sparklog", digits(allocations))

	logged, err := b.goBenchmark("eventlog", "BusToLog/(zstd|lz4)$", "-count", "5", "-events", l.Path)
	if err != nil {
		return err
	}
	for _, c := range []string{"zstd", "lz4"} {
		b.line(targetsTitle, "Bus: events to a log in "+c, perSecond, spark[c], logged.median("BusToLog/"+c, "events/s")).faster()
	}
	return cmp.Or(idle.err, logged.err)
}

func (b *bench) natsTargets() error {
	r, err := b.goBenchmark("bus/natsbus", "(Publish|Latency)$/server$", "-benchtime", "10x")
	if err != nil {
		return err
	}
	bare, ratio := r.median("Publish/server", "bare-msgs/s"), r.median("Publish/server", "of-bare")
	publish := b.line(targetsTitle, "NATS: messages to JetStream, beside a bare loop", perSecond, bare,
		r.median("Publish/server", "sink-msgs/s"))
	publish.set("Spark", "bare loop: "+perSecond(bare))
	publish.ratio(ratio)
	latency := b.line(targetsTitle, "NATS: post to consumer at 10,000/s, p99", seconds, 0, r.median("Latency/server", "p99-ms")/1e3)
	latency.set("Spark", "bare loop: "+seconds(r.median("Latency/server", "bare-p99-ms")/1e3))
	return r.err
}

func (b *bench) contextTargets() error {
	spark, err := b.runSparkSide("context", nil)
	if err != nil {
		return err
	}
	start, err := b.goBenchmark("context", "Start$", "-benchtime", "1x") // only a process's first start counts
	if err != nil {
		return err
	}
	tasks, err := b.goBenchmark("context", "EmptyTasks$", "-count", "3")
	if err != nil {
		return err
	}
	b.line(targetsTitle, "Start a context with UI and event log", seconds, spark["start"], start.median("Start", "ns/op")/1e9).sooner()
	b.line(targetsTitle, "Empty tasks on `local[2]`", perSecond, spark["tasks"], tasks.median("EmptyTasks", "tasks/s")).faster()
	return cmp.Or(start.err, tasks.err)
}
