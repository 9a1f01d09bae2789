package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

func paddedLine(number, size int) string {
	return fmt.Sprintf(`{"Event":"E","n":%d,"pad":"%s"}`, number, strings.Repeat("x", size))
}

func writeLines(w *eventlog.Writer, lines ...string) error {
	for _, line := range lines {
		if err := w.WriteLine([]byte(line)); err != nil {
			return err
		}
	}
	return nil
}

func TestWriterNamesFilesAsSparkDoes(t *testing.T) {
	const single, dir = "spark.eventLog.rolling.enabled=false ", "eventlog_v2_my-app_1_2/"
	for settings, want := range map[string][2]string{
		"": {
			dir + "appstatus_my-app_1_2.inprogress " + dir + "events_1_my-app_1_2.zstd",
			dir + "appstatus_my-app_1_2 " + dir + "events_1_my-app_1_2.zstd",
		},
		single + "spark.eventLog.compress=false spark.io.compression.codec=lz4":        {"my-app_1_2.inprogress", "my-app_1_2"},
		single + "spark.io.compression.codec=lz4":                                      {"my-app_1_2.lz4.inprogress", "my-app_1_2.lz4"},
		single + "spark.io.compression.codec=lz4 spark.eventLog.compression.codec=LZF": {"my-app_1_2.lzf.inprogress", "my-app_1_2.lzf"},
	} {
		root := filepath.Join(t.TempDir(), "not", "yet")
		w, err := eventlog.NewWriter(t.Context(), loggingTo(root, strings.Fields(settings)...), "My App.1", "2")
		testkit.Check(t, err)
		running := strings.Join(storedAt(t, root).files, " ")
		testkit.Check(t, writeLines(w, "{}"), w.Close())
		if got := [2]string{running, strings.Join(storedAt(t, root).files, " ")}; got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
		if got := storedAt(t, w.Location()).lines(); len(got) != 1 {
			t.Errorf("%s: %s holds %q", settings, w.Location(), got)
		}
	}
}

func TestALineIsReadableAfterFlushAndOtherwiseWithinASecond(t *testing.T) {
	forEachForm(t, func(t *testing.T, _ string, settings ...string) {
		synctest.Test(t, func(t *testing.T) {
			dir := storagetest.NewMemory(t).Location("/logs")
			w := startWriter(t, loggingTo(dir, settings...))
			testkit.Check(t, writeLines(w, "0"), w.Flush())
			for written := 1; written < 12; written++ {
				// Lines keep coming, which must not put the flush off.
				if got := len(storedAt(t, dir).lines()); got < max(1, written-3) {
					t.Fatalf("%d of %d lines are readable", got, written)
				}
				testkit.Check(t, writeLines(w, fmt.Sprint(written)))
				time.Sleep(time.Second / 3)
			}
			testkit.Check(t, w.Close())
		})
	})
}

func TestPartsHoldWholeLinesUpToTheirLimit(t *testing.T) {
	const limit = 2 << 20
	lines := []string{paddedLine(0, limit+1)}
	for i := range 60 {
		lines = append(lines, paddedLine(i, 90_000))
	}
	for _, codecName := range writtenCodecs {
		dir := storagetest.NewMemory(t).Location("/logs")
		w := startWriter(t, loggingTo(dir, "spark.eventLog.rolling.maxFileSize=2m", "spark.eventLog.compression.codec="+codecName))
		testkit.Check(t, writeLines(w, lines...), w.Close())
		log := storedAt(t, dir)
		var counts []int
		for _, part := range log.parts {
			counts = append(counts, strings.Count(part, "\n"))
			if !strings.HasSuffix(part, "\n") {
				t.Errorf("%s: a part ends inside a line", codecName)
			}
		}
		if !slices.Equal(counts, []int{1, 23, 23, 14}) || !slices.Equal(log.lines(), lines) || log.cut != nil {
			t.Errorf("%s: %q hold %v lines: %v", codecName, log.files, counts, log.cut)
		}
	}
}

func TestAnEarlierLogIsReplacedOnlyOnRequest(t *testing.T) {
	for layout, setting := range layoutSettings {
		for state, end := range map[string]func(*eventlog.Writer) error{
			"complete": (*eventlog.Writer).Close, "in progress": (*eventlog.Writer).Abandon,
		} {
			t.Run(layout+" "+state, func(t *testing.T) {
				dir := t.TempDir()
				c := loggingTo(dir, setting, "spark.eventLog.rolling.maxFileSize=2m")
				w := startWriter(t, c)
				testkit.Check(t, writeLines(w, paddedLine(1, 2<<20), paddedLine(2, 1)), end(w))

				_, err := eventlog.NewWriter(t.Context(), c, "app", "")
				if !errors.Is(err, fs.ErrExist) || !strings.Contains(err.Error(), "spark.eventLog.overwrite") {
					t.Errorf("got %v, want an error that names the setting", err)
				}
				if log := storedAt(t, dir); len(log.lines()) != 2 || log.complete != (state == "complete") {
					t.Errorf("the earlier log changed: %q", log.files)
				}

				w = startWriter(t, c.Set("spark.eventLog.overwrite", "true"))
				testkit.Check(t, writeLines(w, "new"), w.Close())
				if log := storedAt(t, dir); !slices.Equal(log.parts, []string{"new\n"}) || !log.complete {
					t.Errorf("got %q", log.files)
				}
			})
		}
	}
}

func TestOverwritingRemovesStaleChecksumsAndNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	rolling := filepath.Join(dir, "eventlog_v2_app")
	testkit.Check(t, os.Mkdir(rolling, 0o700))
	for _, name := range []string{".app.zstd.crc", "eventlog_v2_app/.events_1_app.zstd.crc", "eventlog_v2_app/notes"} {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	for _, setting := range layoutSettings {
		testkit.Check(t, startWriter(t, loggingTo(dir, setting, "spark.eventLog.overwrite=true")).Close())
	}
	want := []string{"app.zstd", "eventlog_v2_app/appstatus_app", "eventlog_v2_app/notes", "eventlog_v2_app/events_1_app.zstd"}
	if got := storedAt(t, dir).files; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFileThatTakesTheFinalNameMeanwhileIsKept(t *testing.T) {
	dir := t.TempDir()
	w := startWriter(t, loggingTo(dir, layoutSettings["single"], "spark.eventLog.compress=false"))
	testkit.Check(t, writeLines(w, "ours"), os.WriteFile(w.Location(), []byte("theirs\n"), 0o600))
	if err := w.Close(); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	if got := storedAt(t, dir).lines(); !slices.Equal(got, []string{"theirs", "ours"}) {
		t.Errorf("got %q", got)
	}
}

func TestWriterRefusesWhatWouldSpoilTheLog(t *testing.T) {
	dir := t.TempDir()
	w := startWriter(t, loggingTo(dir))
	for _, line := range []string{"", " \r", "{}\n", "{\n}"} {
		if err := writeLines(w, line); !errors.Is(err, eventlog.ErrNotALine) {
			t.Errorf("%q: got %v", line, err)
		}
	}
	testkit.Check(t, writeLines(w, "{}"), w.Close(), w.Close())
	if err := writeLines(w, "{}"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: got %v", err)
	}
	if got := storedAt(t, dir).lines(); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}

func TestNewWriterSaysWhatIsWrong(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	testkit.Check(t, os.WriteFile(file, nil, 0o600))
	for setting, want := range map[string]string{
		"spark.eventLog.dir=" + file:      file,
		"spark.eventLog.dir=nope://a/b":   "no storage back end for nope",
		"spark.io.compression.codec=gzip": "spark.io.compression.codec",
		"spark.eventLog.compress=maybe":   "spark.eventLog.compress",
	} {
		if _, err := eventlog.NewWriter(t.Context(), loggingTo(t.TempDir(), setting), "app", ""); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestTheContextOfNewWriterCoversOnlyThatCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storagetest.NewMemory(t)
		defer store.Hang(1)()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := eventlog.NewWriter(ctx, loggingTo(store.Location("/a")), "app", ""); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}

		ctx, cancel = context.WithCancel(t.Context())
		w, err := eventlog.NewWriter(ctx, loggingTo(store.Location("/b")), "app", "")
		cancel()
		testkit.Check(t, err)
		testkit.Check(t, writeLines(w, "{}"), w.Close())
	})
}

func TestTheFormatPageShowsWhatIsWritten(t *testing.T) {
	page, err := os.ReadFile("../docs/event-log.md")
	testkit.Check(t, err)
	sample := func(language string) string {
		_, rest, _ := strings.Cut(string(page), "```"+language+"\n")
		block, _, _ := strings.Cut(rest, "\n```")
		return block
	}
	lines := strings.Split(sample("json"), "\n")
	if got := sendToSink(t, "", decodeLines(t, lines)...).lines; !slices.Equal(got, lines) {
		t.Errorf("the sample's events are written as %q", got)
	}

	w := startWriter(t, loggingTo(t.TempDir(), layoutSettings["single"], "spark.eventLog.compression.codec=lz4"))
	testkit.Check(t, writeLines(w, "{}"), w.Close())
	stored, err := os.ReadFile(w.Location())
	testkit.Check(t, err)
	if got := fmt.Sprintf("%x", stored); got != strings.Join(strings.Fields(sample("hex")), "") {
		t.Errorf("the lz4 sample is written as %s", got)
	}
}
