package eventlog_test

import (
	"bufio"
	"flag"
	"os"
	"runtime"
	"testing"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

var postedLog = flag.String("events", sampleLogs+"/local-1798896085886",
	"the log `FILE` whose first 100,000 events the writing benchmarks use")

// BenchmarkBusToLog times from the first post until the log is synced and complete,
// with an idle listener on the status queue.
func BenchmarkBusToLog(b *testing.B) {
	lines := benchmarkLines(b)
	posted, size := decodeLines(b, lines), 0
	for _, line := range lines {
		size += len(line) + 1
	}
	runtime.GC()
	for _, codecName := range writtenCodecs {
		b.Run(codecName, func(b *testing.B) {
			c := loggingTo(b.TempDir(), layoutSettings["single"], "spark.eventLog.overwrite=true",
				"spark.eventLog.compression.codec="+codecName)
			b.SetBytes(int64(size))
			for b.Loop() {
				b.StopTimer()
				listenerBus, l := busToLog(b, c, "bench")
				_, err := listenerBus.Add(bus.StatusQueue, events.ListenerFunc(func(events.Event) {}))
				testkit.Check(b, err)
				b.StartTimer()
				for _, e := range posted {
					listenerBus.Post(e)
				}
				testkit.Check(b, listenerBus.Stop(b.Context()), l.Stop(b.Context()))
			}
			b.ReportMetric(float64(b.N*len(posted))/b.Elapsed().Seconds(), "events/s")
		})
	}
}

func BenchmarkRedactLine(b *testing.B) {
	var lines [][]byte
	size, r := 0, redactorOf(b)
	for _, line := range benchmarkLines(b) {
		lines, size = append(lines, []byte(line)), size+len(line)
	}
	b.SetBytes(int64(size))
	for b.Loop() {
		for _, line := range lines {
			eventlog.RedactLine(line, r)
		}
	}
}

func benchmarkLines(b *testing.B) (lines []string) {
	f, err := os.Open(*postedLog)
	testkit.Check(b, err)
	defer f.Close()
	r := codec.NewReader(f, codec.None)
	defer r.Close()
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 1<<30)
	for len(lines) < 100_000 && scanner.Scan() {
		lines = append(lines, scanner.Text())
	}
	testkit.Check(b, scanner.Err())
	return lines
}
