package eventlog_test

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// download unpacks the redacted zip of the log at path, and returns where the log then is.
func download(t *testing.T, path string) string {
	t.Helper()
	var sent bytes.Buffer
	archive, dir := zip.NewWriter(&sent), t.TempDir()
	testkit.Check(t, logtest.Open(t, path).AddRedactedToZip(t.Context(), archive, redactorOf(t)), archive.Close())
	files, err := zip.NewReader(bytes.NewReader(sent.Bytes()), int64(sent.Len()))
	testkit.Check(t, err)
	testkit.Check(t, os.CopyFS(dir, files))
	return filepath.Join(dir, filepath.Base(path))
}

func TestARedactedDownloadKeepsNamesCodecsAndLines(t *testing.T) {
	for _, path := range logtest.Samples(t) {
		copied, want := download(t, path), logtest.Lines(t, path)
		for i, line := range want {
			want[i] = eventlog.RedactLine(line, redactorOf(t))
		}
		if got := logtest.Lines(t, copied); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("%s: %d lines are not the log's %d", path, len(got), len(want))
		}
		before, after := logtest.Open(t, path), logtest.Open(t, copied)
		sameName := func(a, b eventlog.Part) bool { return a.Name == b.Name }
		if before.InProgress != after.InProgress || !slices.EqualFunc(before.Parts, after.Parts, sameName) {
			t.Errorf("%s: got %+v", path, after)
		}
		if stored, err := os.ReadFile(copied); err == nil {
			if got := codec.Detect(stored, codec.None); strings.TrimPrefix(got.Suffix(), ".") != before.Name().Codec {
				t.Errorf("%s is in %v", path, got)
			}
		}
	}
}

func TestARedactedDownloadHasAGapWhereItCannotRedact(t *testing.T) {
	const start = `{"Event":"SparkListenerLogStart","Spark Version":"password=`
	const end = `{"Event":"SparkListenerApplicationEnd","Timestamp":1}`
	stored, ends := logtest.Pack(t, codec.Zstd, start+"hunter2\"}\r\n\nword\":\"hunter2\"}\n"+end+"\n", strings.Repeat(end+"\n", 9))
	path := logtest.Append(t, filepath.Join(t.TempDir(), "app.zstd"), []byte(stored[:ends[1]-9]))
	got := logtest.Lines(t, download(t, path))
	for i, want := range []string{start + conf.Redacted, `{"Event":"sparklog.Gap"`, end, `{"Event":"sparklog.Gap"`} {
		if len(got) != 4 || !bytes.HasPrefix(got[i], []byte(want)) {
			t.Fatalf("got %q", got)
		}
	}
}
