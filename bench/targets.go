package main

import (
	"cmp"
	"os"
	"time"

	"github.com/sparklog/sparklog/codec"
)

const targetsTitle = "Beside Spark"

// line adds a row to a table that sets sparklog beside Spark.
func (b *bench) line(title, work string, u unit, spark, ours float64) *row {
	return b.row(title, "Work", work).set("Spark", u.of(spark)).set("sparklog", u.of(ours)).set("Ratio", "")
}

// sooner adds a line of two times, and their ratio.
func (b *bench) sooner(title, work string, spark, ours float64) {
	b.line(title, work, seconds, spark, ours).set("Ratio", ratio(spark, ours))
}

// faster adds a line of two rates, and their ratio.
func (b *bench) faster(title, work string, spark, ours float64) {
	b.line(title, work, perSecond, spark, ours).set("Ratio", ratio(ours, spark))
}

// race opens the named log with both servers, and adds the rows that every log has and those of any more figures.
func (b *bench) race(title, name string, more ...string) error {
	l, err := b.log(name)
	if err != nil {
		return err
	}
	spark, err := b.openSpark(l)
	if err != nil {
		return err
	}
	ours, err := b.openSparklog(l)
	if err != nil {
		return err
	}
	size, err := b.textSize(l)
	b.sooner(title, name+": "+firstAnswer+" "+megabytes(size), spark[firstAnswer], ours[firstAnswer])
	b.line(title, name+": "+peakMemory, mebibytes, spark[peakMemory], ours[peakMemory])
	for _, figure := range append([]string{afterRestart, slowestTasks, someQueries}, more...) {
		b.sooner(title, name+": "+figure, spark[figure], ours[figure])
	}
	return err
}

func (b *bench) openTargets(name string) error {
	return b.race(targetsTitle, name, firstQuantiles, laterQuantiles)
}

// fresh races on a log of a workload that sparklog was not tuned on.
func (b *bench) fresh(release string) error { return b.race("Fresh logs", "fresh-"+release) }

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
	b.sooner(targetsTitle, work, spark.seconds, ours.seconds)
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
	b.faster(targetsTitle, "Bus: events to two idle queues", spark["idle"], idle.median("TwoQueues", "events/s"))
	allocations := idle.median("TwoQueues", "allocs/op")
	b.row(targetsTitle, "Work", "Bus: allocations for a post").set("sparklog", digits(allocations))

	logged, err := b.goBenchmark("eventlog", "BusToLog/(zstd|lz4)$", "-count", "5", "-events", l.Path)
	if err != nil {
		return err
	}
	for _, c := range []string{"zstd", "lz4"} {
		b.faster(targetsTitle, "Bus: events to a log in "+c, spark[c], logged.median("BusToLog/"+c, "events/s"))
	}
	return cmp.Or(idle.err, logged.err)
}

func (b *bench) natsTargets() error {
	r, err := b.goBenchmark("bus/natsbus", "(Publish|Latency)$/server$", "-benchtime", "10x")
	if err != nil {
		return err
	}
	bare := r.median("Publish/server", "bare-msgs/s")
	b.line(targetsTitle, "NATS: messages to JetStream, beside a bare loop", perSecond, bare, r.median("Publish/server", "sink-msgs/s")).
		set("Spark", "bare loop: "+perSecond(bare)).set("Ratio", ratio(r.median("Publish/server", "of-bare"), 1))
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
	b.sooner(targetsTitle, "Start a context with UI and event log", spark["start"], start.median("Start", "ns/op")/1e9)
	b.faster(targetsTitle, "Empty tasks on `local[2]`", spark["tasks"], tasks.median("EmptyTasks", "tasks/s"))
	return cmp.Or(start.err, tasks.err)
}
