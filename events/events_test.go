package events

import (
	"bytes"
	"flag"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var moreLogs = flag.String("logs", "", "a pattern of more uncompressed logs to test and time")

const (
	sampleLog = "../testdata/logs/local-1798896085886"
	// rareEvents holds what the sample logs lack, as Spark 4.1.2's JsonProtocol wrote it after reading it.
	rareEvents = "testdata/rare-events.jsonl"
)

var sameFloats = cmp.Comparer(func(a, b Float) bool { return a == b || math.IsNaN(float64(a)) && math.IsNaN(float64(b)) })

func linesOf(t testing.TB, path string) [][]byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := bytes.Split(data, []byte("\n"))
	return lines[:len(lines)-1] // a killed driver's last line is cut
}

func logs(t testing.TB, paths ...string) []string {
	t.Helper()
	more, err := filepath.Glob(*moreLogs)
	if err != nil {
		t.Fatal(err)
	}
	return append(paths, more...)
}

func TestSparksOwnLinesComeBackByteForByte(t *testing.T) {
	for _, path := range logs(t, sampleLog, rareEvents) {
		lines := linesOf(t, path)
		if !bytes.Contains(lines[0], []byte(SparkVersion)) {
			continue
		}
		for n, line := range lines {
			e, err := Decode(line)
			if err != nil {
				t.Fatalf("%s:%d: %v", path, n+1, err)
			}
			if got, err := Append(nil, e); err != nil || !bytes.Equal(got, line) {
				t.Fatalf("%s:%d: %v\n%s", path, n+1, err, cmp.Diff(string(line), string(got)))
			}
		}
	}
}

func TestTheScannerReadsRealLogsAsTheLibraryDoes(t *testing.T) {
	for _, path := range logs(t, sampleLog, rareEvents, "../testdata/logs/local-1798896490013.inprogress") {
		d := NewBorrowingDecoder()
		for n, line := range linesOf(t, path) {
			want, err := unmarshal(line)
			if err != nil {
				t.Fatalf("%s:%d: %v", path, n+1, err)
			}
			if !isBuiltin(want) {
				continue
			}
			got, ok := d.scan(string(line))
			if !ok {
				t.Fatalf("%s:%d: the scanner gave up on %.300s", path, n+1, line)
			}
			if a, b := mustAppend(t, want), mustAppend(t, got); !bytes.Equal(a, b) {
				t.Fatalf("%s:%d: %s", path, n+1, cmp.Diff(want, got, sameFloats))
			}
			if n%7 == 0 {
				d.Release()
			}
		}
	}
}

func mustAppend(t testing.TB, e Event) []byte {
	t.Helper()
	line, err := Append(nil, e)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

// benchmarkLogs runs a pass over each log's first 20,000 lines.
func benchmarkLogs(b *testing.B, prepare func(b *testing.B, lines [][]byte) (pass func())) {
	for _, path := range logs(b, sampleLog) {
		b.Run(filepath.Base(path), func(b *testing.B) {
			lines := linesOf(b, path)
			lines = lines[:min(len(lines), 20_000)]
			b.SetBytes(int64(len(bytes.Join(lines, []byte("\n")))))
			b.ReportAllocs()
			pass := prepare(b, lines)
			for b.Loop() {
				pass()
			}
		})
	}
}

func benchmarkDecoder(b *testing.B, d *Decoder) {
	benchmarkLogs(b, func(b *testing.B, lines [][]byte) func() {
		return func() {
			for n, line := range lines {
				if _, err := d.Decode(line); err != nil {
					b.Fatal(err)
				}
				if n%32 == 0 {
					d.Release()
				}
			}
		}
	})
}

func BenchmarkDecode(b *testing.B)         { benchmarkDecoder(b, NewDecoder()) }
func BenchmarkDecodeBorrowed(b *testing.B) { benchmarkDecoder(b, NewBorrowingDecoder()) }

func BenchmarkAppend(b *testing.B) {
	benchmarkLogs(b, func(b *testing.B, lines [][]byte) func() {
		decoded := make([]Event, len(lines))
		for i, line := range lines {
			decoded[i], _ = Decode(line)
		}
		var buffer []byte
		return func() {
			for _, e := range decoded {
				var err error
				if buffer, err = Append(buffer[:0], e); err != nil {
					b.Fatal(err)
				}
			}
		}
	})
}
