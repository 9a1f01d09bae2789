package eventlog_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
)

// A meteredStore is the local file system, with a count of what is read from it.
type meteredStore struct {
	storage.Local
	opens, bytes atomic.Int64
	flaky        atomic.Bool // each file fails on its second read
}

var metered meteredStore

func init() {
	storage.Register("metered", func(context.Context, *url.URL, *conf.SparkConf) (storage.Store, error) { return &metered, nil })
}

func (s *meteredStore) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	s.opens.Add(1)
	f, err := s.Local.Open(ctx, path, offset, length)
	r := io.TeeReader(f, s)
	if s.flaky.Load() {
		r = iotest.TimeoutReader(r)
	}
	return struct {
		io.Reader
		io.Closer
	}{r, f}, err
}

func (s *meteredStore) Write(p []byte) (int, error) {
	s.bytes.Add(int64(len(p)))
	return len(p), nil
}

func (s *meteredStore) cost(work func()) (opens, bytes int64) {
	opens, bytes = s.opens.Load(), s.bytes.Load()
	work()
	return s.opens.Load() - opens, s.bytes.Load() - bytes
}

func filesUnder(t *testing.T, files fs.FS) (names []string) {
	testkit.Check(t, fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}))
	return names[1:]
}

func TestListAccountsForEveryFileAndARescanOpensNone(t *testing.T) {
	a := notes(1, 2)
	dir := tree{
		".a.crc": "x", ".hidden": a, "a": a, "b.lz4.inprogress": a, "broken.zip": "PK", "empty": "", "eventlog": a,
		"db/eventlog": a, "other/a": a, "twin": a, "twin.inprogress": a,
		"eventlog_v2_bare/appstatus_bare":      "",
		"eventlog_v2_r/appstatus_r.inprogress": "", "eventlog_v2_r/events_1_r": a, "eventlog_v2_r/notes.txt": "x",
		"two.zip": tree{
			"app_1": a, "eventlog_v2_app_2/appstatus_app_2": "", "eventlog_v2_app_2/events_1_app_2": a, "in.zip": "x",
		}.zipped(t),
	}.appendIn(t, t.TempDir())
	testkit.Check(t, os.Chtimes(filepath.Join(dir, "twin.inprogress"), time.Time{}, time.Unix(1, 0)))
	want := []string{
		"a", "b.lz4.inprogress (running)", "db", "eventlog", "eventlog_v2_r (running)", "twin", "twin.inprogress (running)",
		"two.zip!/app_1", "two.zip!/eventlog_v2_app_2",
		".hidden: a hidden file",
		"broken.zip: unusable zip: zip: not a valid zip file",
		"empty: an empty file",
		"eventlog_v2_bare: a rolling log's directory with no events_ file",
		"eventlog_v2_r/notes.txt: not a part of the log in its directory",
		"other: a directory that is not one log; name it as a source to search it",
		"two.zip!/in.zip: a zip inside a zip; unpack the outer one",
	}
	source := sourceAt(t, "metered://"+dir)
	list := func() {
		logs, skipped, err := source.List(t.Context())
		testkit.Check(t, err)
		var got []string
		for _, log := range logs {
			got = append(got, strings.TrimPrefix(log.Path, dir+"/")+map[bool]string{true: " (running)"}[log.InProgress])
		}
		for _, s := range skipped {
			got = append(got, strings.TrimPrefix(s.Path, dir+"/")+": "+s.Reason)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got:\n%s", strings.Join(got, "\n"))
		}
	}
	list()
	if opens, _ := metered.cost(list); opens != 0 {
		t.Errorf("a rescan opened %d files", opens)
	}
	if _, err := eventlog.OpenLog(t.Context(), filepath.Join(dir, "two.zip"), nil); err == nil ||
		!strings.Contains(err.Error(), "holds 2 logs") {
		t.Errorf("a zip of two attempts as one log: %v", err)
	}
}

func TestFind(t *testing.T) {
	dir := tree{
		"logs/app-1.lz4": "x", "logs/app-2_1.inprogress": "x", "logs/eventlog_v2_app_3/events_1_app_3": "x", "secret": "x",
	}.appendIn(t, t.TempDir())
	source := sourceAt(t, filepath.Join(dir, "logs"))
	for ids, want := range map[[2]string]string{
		{"App:1"}: "app-1.lz4", {"app-2", "1"}: "app-2_1.inprogress", {"app.3"}: "eventlog_v2_app_3",
		{"app-2"}: "", {""}: "", {"../secret"}: "", {strings.Repeat("long", 100)}: "",
	} {
		log, err := source.Find(t.Context(), ids[0], ids[1])
		if want == "" && !errors.Is(err, fs.ErrNotExist) || want != "" && (err != nil || filepath.Base(log.Path) != want) {
			t.Errorf("Find(%q) = %+v, %v", ids, log, err)
		}
	}
	_, err := sourceAt(t, filepath.Join(dir, "logs", "app-1.lz4")).Find(t.Context(), "app-1", "")
	testkit.Check(t, err)
}

func TestZipThatExpandsTooFarIsRefusedUnread(t *testing.T) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range []string{"a", "b"} {
		_, err := archive.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: eventlog.ZipAllowance/2 + 1})
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	dir := tree{"download": out.String()}.appendIn(t, t.TempDir())
	if _, err := eventlog.OpenLog(t.Context(), filepath.Join(dir, "download"), nil); err == nil ||
		!strings.Contains(err.Error(), "expands to over 500 times") {
		t.Errorf("got %v", err)
	}
}

func TestDownloadHasTheRawFilesAndReadsBack(t *testing.T) {
	dir := tree{
		"eventlog_v2_a_1/.appstatus_a_1.crc": "x", "eventlog_v2_a_1/appstatus_a_1": "",
		"eventlog_v2_a_1/events_1_a_1.zstd": pack(t, codec.Zstd, notes(1, 9)),
		"a_2.lz4":                           pack(t, codec.LZ4, notes(1, 9)),
	}.appendIn(t, t.TempDir())
	logs, _, err := sourceAt(t, dir).List(t.Context())
	testkit.Check(t, err)
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	testkit.Check(t, logs[0].AddToZip(t.Context(), archive), logs[1].AddToZip(t.Context(), archive), archive.Close())

	members, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len()))
	testkit.Check(t, err)
	if got := filesUnder(t, members); !slices.Equal(got,
		[]string{"a_2.lz4", "eventlog_v2_a_1", "eventlog_v2_a_1/appstatus_a_1", "eventlog_v2_a_1/events_1_a_1.zstd"}) {
		t.Errorf("the zip holds %q", got)
	}
	logs, _, err = sourceAt(t, tree{"logs.zip": out.String()}.appendIn(t, t.TempDir())).List(t.Context())
	testkit.Check(t, err)
	for _, log := range logs[:2] {
		readWhole(t, log, 100).want(t, notes(1, 9), io.EOF)
	}
}

func TestDeleteRemovesOnlyLogsThatAreAtRest(t *testing.T) {
	a := notes(1, 2)
	dir := tree{
		"a": a, ".a.crc": "x", "growing.inprogress": a, "notes.txt": "buy milk\n", "z.zip": tree{"a": a}.zipped(t),
		"eventlog_v2_r/appstatus_r": "", "eventlog_v2_r/.appstatus_r.crc": "x", "eventlog_v2_r/events_1_r": a,
		"eventlog_v2_r/events_2_r.compact": a,
		"eventlog_v2_s/appstatus_s":        "", "eventlog_v2_s/events_1_s": a, "eventlog_v2_s/mine": "x",
	}.appendIn(t, t.TempDir())
	logs, _, err := sourceAt(t, dir).List(t.Context())
	testkit.Check(t, err)
	tree{"growing.inprogress": a}.appendIn(t, dir)
	refusals := map[string]error{
		"growing.inprogress": eventlog.ErrChanged, "notes.txt": eventlog.ErrNotALog, "z.zip!/a": errors.ErrUnsupported,
	}
	for _, log := range logs {
		if err := log.Delete(t.Context()); !errors.Is(err, refusals[strings.TrimPrefix(log.Path, dir+"/")]) {
			t.Errorf("deleting %s: %v", log.Path, err)
		}
	}
	if got := filesUnder(t, os.DirFS(dir)); !slices.Equal(got,
		[]string{"eventlog_v2_s", "eventlog_v2_s/mine", "growing.inprogress", "notes.txt", "z.zip"}) {
		t.Errorf("left %q", got)
	}
}

func TestReadGoesOnAfterAStorageError(t *testing.T) {
	text := notes(1, 5000)
	for _, c := range everyCodec {
		r := logAt(t, "metered://"+tree{"app": pack(t, c, text)}.appendIn(t, t.TempDir())).NewReader(t.Context())
		metered.flaky.Store(true)
		got := readOn(t, r, 1000)
		metered.flaky.Store(false)
		if !errors.Is(got.end, iotest.ErrTimeout) {
			t.Fatalf("%v: got %v", c, got.end)
		}
		readOn(t, r, 1000).want(t, text[len(got.text):], io.EOF)
		testkit.Check(t, r.Close())
	}
}

func TestTheTwoEndsAreCheapToRead(t *testing.T) {
	text := notes(1, 100_000)
	for _, c := range everyCodec {
		t.Run(c.String(), func(t *testing.T) {
			log := logAt(t, "metered://"+tree{"app": pack(t, c, text)}.appendIn(t, t.TempDir()))
			_, read := metered.cost(func() {
				r := log.NewReader(t.Context())
				defer r.Close()
				head, err := r.Read(make([]byte, 4096))
				testkit.Check(t, err)
				tail, err := log.Tail(t.Context())
				testkit.Check(t, err)
				if len(head.Data) == 0 || !strings.HasPrefix(text, string(head.Data)) {
					t.Errorf("the head is %.100q", head.Data)
				}
				if len(tail) == 0 || len(tail) > 65<<10 || !strings.HasSuffix(text, "\n"+string(tail)) {
					t.Errorf("the tail is %d bytes: %.100q", len(tail), tail)
				}
			})
			if c != codec.Gzip && read > log.Size/3 {
				t.Errorf("read %d of %d stored bytes", read, log.Size)
			}
		})
	}
}

func TestTailIsTheLastWholeLines(t *testing.T) {
	long := `{"Event":"Plan","text":"` + strings.ReplaceAll(notes(1, 40_000), "\n", " ") + "\"}\n"
	for name, test := range map[string]struct {
		files tree
		want  string
	}{
		"short":         {tree{"app": "\xef\xbb\xbf" + strings.TrimSpace(notes(1, 2))}, notes(1, 2)},
		"half a line":   {tree{"app.inprogress": notes(1, 2) + `{"Ev`}, notes(1, 2)},
		"long line":     {tree{"app": pack(t, codec.Snappy, notes(1, 2)+long)}, long},
		"just rolled":   {tree{"appstatus_a.inprogress": "", "events_1_a": notes(1, 2), "events_2_a": "", "events_3_a": "{"}, notes(1, 2)},
		"zipped":        {tree{"a.zip": tree{"app": long + long}.zipped(t)}, long},
		"no whole line": {tree{"app.inprogress": "{"}, ""},
	} {
		if got, err := test.files.asLog(t).Tail(t.Context()); err != nil || string(got) != test.want {
			t.Errorf("%s: got %d bytes, %v: %.100q", name, len(got), err, got)
		}
	}
}
