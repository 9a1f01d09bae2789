package eventlog_test

import (
	"cmp"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
)

// logsToTime returns the logs of the source in $BENCH_LOGS, or else the samples.
func logsToTime(b *testing.B) []*eventlog.Log {
	logs, _, err := sourceAt(b, cmp.Or(os.Getenv("BENCH_LOGS"), "../testdata/logs")).List(b.Context())
	testkit.Check(b, err)
	b.ReportAllocs()
	return logs
}

func BenchmarkReadLogs(b *testing.B) {
	logs, buf := logsToTime(b), make([]byte, 1<<20)
	for b.Loop() {
		var size int64
		for _, log := range logs {
			r := log.NewReader(b.Context())
			chunk, err := r.Read(buf)
			for ; err == nil; chunk, err = r.Read(buf) {
				size += int64(len(chunk.Data))
			}
			if !errors.Is(err, io.EOF) && !errors.Is(err, eventlog.ErrNoMoreYet) {
				b.Fatal(err)
			}
			testkit.Check(b, r.Close())
		}
		b.SetBytes(size)
	}
}

func BenchmarkHeadAndTail(b *testing.B) {
	logs, buf := logsToTime(b), make([]byte, 64<<10)
	for b.Loop() {
		for _, log := range logs {
			r := log.NewReader(b.Context())
			_, headErr := r.Read(buf)
			testkit.Check(b, headErr, r.Close())
			_, err := log.Tail(b.Context())
			testkit.Check(b, err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(logs)), "µs/log")
}
