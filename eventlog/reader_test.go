package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

func rolloverLine(n int) string {
	return fmt.Sprintf(`{"Event":"DBCEventLoggingListenerMetadata","Rollover Number":%d}`+"\n", n)
}

func TestLogsAsTheyReallyAre(t *testing.T) {
	a, b, c := notes(1, 3), notes(4, 6), notes(7, 9)
	crlf := strings.ReplaceAll(a, "\n", "\r\n")
	long := `{"Event":"Plan","text":"` + strings.Repeat("x", 3<<20) + "\"}\n"
	const dir, marker = "eventlog_v2_app/", "eventlog_v2_app/appstatus_app"
	twelve := tree{marker: ""}
	for n := 1; n <= 12; n++ {
		twelve[fmt.Sprintf("%sevents_%d_app", dir, n)] = notes(n, n)
	}
	ruined, ends := logtest.Pack(t, codec.LZ4, a+b[:10], b[10:len(b)-10], b[len(b)-10:]+c)
	ruined = ruined[:ends[1]-1] + "?" + ruined[ends[1]:]
	cut := pack(t, codec.Zstd, a+b[:10], b[10:])
	cut = cut[:len(cut)-1]
	badZip := []byte(tree{"app": notes(1, 2)}.zipped(t))
	badZip[strings.LastIndex(string(badZip), "PK\x01\x02")+16]++ // the member's checksum

	for name, test := range map[string]struct {
		files       tree
		want, cause string
	}{
		"CRLF and blank lines": {tree{"app": "\n" + crlf + "\r\n" + b}, "\n" + crlf + "\r\n" + b, ""},
		"byte order mark":      {tree{"app.zstd": pack(t, codec.Zstd, "\xef", "\xbb\xbf"+a)}, a, ""},
		"no final newline":     {tree{"app.json": strings.TrimSpace(a)}, a, ""},
		"text before events":   {tree{"app": "WARN\n" + a}, "WARN\n" + a, ""},
		"long line":            {tree{"app.lz4": pack(t, codec.LZ4, a+long+b)}, a + long + b, ""},
		"wrong suffix":         {tree{"app.lz4": pack(t, codec.Zstd, a)}, a, ""},
		"decompressed":         {tree{"app.zstd": a}, a, ""},
		"gzip":                 {tree{"app.gz": pack(t, codec.Gzip, a)}, a, ""},
		"zip":                  {tree{"app.ZIP": tree{"logs/app.lzf": pack(t, codec.LZF, a), "__MACOSX/logs/._app": "x"}.zipped(t)}, a, ""},
		"zip of parts":         {tree{"app.zip": twelve.zipped(t)}, notes(1, 12), ""},
		"twelve parts":         {twelve, notes(1, 12), ""},
		"renamed directory":    {tree{"copy/appstatus_app": "", "copy/events_1_app": a, "copy/events_2_app": b}, a + b, ""},
		"part stored twice":    {tree{marker: "", dir + "events_1_app": a, dir + "events_1_app.lz4": pack(t, codec.LZ4, a)}, a, ""},
		"empty part": {
			tree{marker: "", dir + "events_1_app": a, dir + "events_2_app.zstd": "", dir + "events_3_app": b}, a + b, "",
		},
		"rollover": {
			tree{
				"db/eventlog": rolloverLine(2) + c, "db/eventlog-2021-06-15--15-00.gz": pack(t, codec.Gzip, rolloverLine(0)+a),
				"db/eventlog-2021-06-15--16-00": b,
			},
			rolloverLine(0) + a + b + rolloverLine(2) + c, "",
		},
		"missing rollover": {
			tree{"db.zip": tree{"eventlog": rolloverLine(2) + c, "eventlog-2021-06-15--15-00": rolloverLine(0) + a}.zipped(t)},
			rolloverLine(0) + a + "<missingPart>\n" + rolloverLine(2) + c,
			"eventlog: the log lacks rollover part 1, between eventlog-2021-06-15--15-00 and",
		},
		"missing parts": {
			tree{marker: "", dir + "events_1_app": a, dir + "events_4_app": c}, a + "<missingPart>\n" + c,
			"events_4_app: the log lacks parts 2 to 3",
		},
		"missing first part": {tree{marker: "", dir + "events_2_app": b}, "<missingPart>\n" + b, "lacks part 1"},
		"missing marker":     {tree{dir + "events_1_app": a}, "<missingMarker>\n" + a, "eventlog_v2_app: the appstatus_ marker"},
		"compacted": {
			tree{
				marker: "", dir + "events_1_app.compact": a, dir + "events_2_app": a, dir + "events_2_app.compact": b,
				dir + "events_3_app": c, dir + "events_3_app.compact.inprogress": a,
			},
			"<compacted>\n" + b + c, "events_2_app.compact: Spark compacted",
		},
		"garbage between frames": {
			tree{"app": pack(t, codec.Zstd, a) + "\xff\xff\xff\xff" + pack(t, codec.Zstd, b)}, a + "<damagedFrame>\n" + b,
			"damaged zstd data",
		},
		"ruined block":     {tree{"app.lz4": ruined}, a + "<damagedFrame>\n" + c, fmt.Sprintf("app.lz4, stored byte %d:", ends[0])},
		"ruined signature": {tree{"app.zst": "X" + pack(t, codec.Zstd, a, b)[1:]}, "<damagedFrame>\n" + b, "app.zst, stored byte 0:"},
		"cut part": {
			tree{marker: "", dir + "events_1_app.zstd": cut, dir + "events_2_app": c}, a + "<cutTail>\n" + c,
			"events_1_app.zstd, stored byte",
		},
		"damaged zip": {tree{"app.zip": string(badZip)}, notes(1, 2) + "<damagedFrame>\n", "checksum error"},
	} {
		t.Run(name, func(t *testing.T) {
			log := test.files.asLog(t)
			for _, bufSize := range []int{0, 50, 1 << 20} {
				got := readWhole(t, log, bufSize)
				got.want(t, test.want, io.EOF)
				if test.cause != "" && !strings.Contains(got.problems[0].Error(), test.cause) {
					t.Errorf("%q does not say %q", got.problems[0], test.cause)
				}
			}
			readWhole(t, logAt(t, log.Path), 1000).want(t, test.want, io.EOF)
		})
	}
}

func TestWhatIsNoLogIsNamed(t *testing.T) {
	for name, test := range map[string]struct{ content, cause string }{
		"driverlog": {"23/11/07 10:59:24 INFO DriverLogger: started\n", "does not begin with JSON events"},
		"zeros":     {strings.Repeat("\x00", 2<<20), "does not begin with JSON events"},
		"empty":     {"", "it is empty"},
		"app.lz4":   {"\x04\x22\x4d\x18\x64\x40\xa7\x06\x00\x00\x80hello\n", "the lz4 program's format"},
	} {
		dir := tree{name: test.content}.appendIn(t, t.TempDir())
		got := readWhole(t, logAt(t, dir, name), 1000)
		got.want(t, "", eventlog.ErrNotALog)
		if message := got.end.Error(); !strings.Contains(message, name) || !strings.Contains(message, test.cause) {
			t.Errorf("%s: %s", name, message)
		}
	}
}

func TestALineOverTheLimitIsSkipped(t *testing.T) {
	filler := pack(t, codec.Zstd, strings.Repeat("x", 1<<20))
	log := tree{
		"app": pack(t, codec.Zstd, notes(1, 2)) + strings.Repeat(filler, eventlog.MaxLineLength>>20+1) +
			pack(t, codec.Zstd, "\n"+notes(3, 4)),
	}.asLog(t)
	readWhole(t, log, 1<<20).want(t, notes(1, 2)+"<lineTooLong>\n"+notes(3, 4), io.EOF)

	lines := log.NewLineReader(t.Context())
	defer lines.Close()
	for want := int64(1); want <= 5; want++ {
		line, err := lines.Next()
		problem, _ := errors.AsType[eventlog.Problem](err)
		if got := line.NumberInPart + problem.Line; got != want {
			t.Errorf("line %d is numbered %d (%v)", want, got, err)
		}
	}
}

func TestFollowsEveryByteThroughTheRename(t *testing.T) {
	pieces := []string{notes(1, 2), notes(3, 3), strings.TrimSpace(notes(4, 5))}
	for _, c := range everyCodec {
		t.Run(c.String(), func(t *testing.T) {
			stored, ends := logtest.Pack(t, c, pieces...)
			dir := tree{"app.inprogress": ""}.appendIn(t, t.TempDir())
			log := logAt(t, dir, "app.inprogress")
			r := log.NewReader(t.Context())
			defer r.Close()
			var text string
			for i := range len(stored) {
				tree{"app.inprogress": stored[i : i+1]}.appendIn(t, dir)
				got := readOn(t, r, 64)
				got.text, text = text+got.text, text+got.text
				if n := slices.Index(ends, i+1); n >= 0 {
					got.want(t, notes(1, n+2), eventlog.ErrNoMoreYet)
				}
			}
			testkit.Check(t, os.Rename(filepath.Join(dir, "app.inprogress"), filepath.Join(dir, "app")))
			readOn(t, r, 64).want(t, notes(5, 5), io.EOF)
			if done, total := r.Progress(); done != total || total != int64(len(stored)) {
				t.Errorf("progress is %d of %d, want %d", done, total, len(stored))
			}
			if now := r.Log(); now.InProgress || now.Key() != log.Key() || now.Fingerprint() == log.Fingerprint() {
				t.Errorf("after the rename: %+v", now)
			}
			// A listing from before the rename still reads.
			readWhole(t, log, 64).want(t, notes(1, 5), io.EOF)
		})
	}
}

func TestFollowsARollingLogHoweverItGrows(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(rt *rapid.T) {
		c := rapid.SampledFrom(everyCodec).Draw(rt, "codec")
		dir, err := os.MkdirTemp(root, "eventlog_v2_")
		testkit.Check(t, err)
		tree{"appstatus_app.inprogress": "", "events_1_app": ""}.appendIn(t, dir)
		r := logAt(t, dir).NewReader(t.Context())
		defer r.Close()
		bufSize := rapid.IntRange(0, 2000).Draw(rt, "buffer")
		var text string
		parts := rapid.IntRange(1, 4).Draw(rt, "parts")
		for n := range parts {
			for stored := pack(t, c, notes(20*n+1, 20*n+7), notes(20*n+8, 20*n+20)); stored != ""; {
				size := rapid.IntRange(min(40, len(stored)), len(stored)).Draw(rt, "size")
				tree{fmt.Sprintf("events_%d_app", n+1): stored[:size]}.appendIn(t, dir)
				stored = stored[size:]
				if rapid.Bool().Draw(rt, "poll") {
					got := readOn(t, r, bufSize)
					text += got.text
					if !errors.Is(got.end, eventlog.ErrNoMoreYet) || stored == "" && text != notes(1, 20*n+20) {
						rt.Fatalf("%v after:\n%s", got.end, text)
					}
				}
			}
		}
		testkit.Check(t, os.Rename(filepath.Join(dir, "appstatus_app.inprogress"), filepath.Join(dir, "appstatus_app")))
		if got := readOn(t, r, bufSize); text+got.text != notes(1, 20*parts) || !errors.Is(got.end, io.EOF) {
			rt.Fatalf("%v after:\n%s", got.end, text+got.text)
		}
	})
}

func TestALogThatChangesUnderItsReader(t *testing.T) {
	start := func(t *testing.T, files tree) (string, *eventlog.Reader) {
		dir := files.appendIn(t, t.TempDir())
		r := logAt(t, dir).NewReader(t.Context())
		t.Cleanup(func() { testkit.Check(t, r.Close()) })
		return dir, r
	}
	rolling := tree{"appstatus_app.inprogress": "", "events_1_app": notes(1, 1)}
	compact := func(t *testing.T, dir string) {
		tree{"events_2_app.compact": notes(1, 2), "events_3_app": notes(3, 3)}.appendIn(t, dir)
		testkit.Check(t, os.Remove(filepath.Join(dir, "events_1_app")))
	}
	t.Run("compacted before the first read", func(t *testing.T) {
		dir, r := start(t, rolling)
		compact(t, dir)
		readOn(t, r, 100).want(t, "<compacted>\n"+notes(1, 3), eventlog.ErrNoMoreYet)
	})
	t.Run("compacted later", func(t *testing.T) {
		dir, r := start(t, rolling)
		readOn(t, r, 100).want(t, notes(1, 1), eventlog.ErrNoMoreYet)
		compact(t, dir)
		readOn(t, r, 100).want(t, "<missingPart>\n<compacted>\n"+notes(3, 3), eventlog.ErrNoMoreYet)
	})
	t.Run("deleted", func(t *testing.T) {
		dir, r := start(t, rolling)
		readOn(t, r, 100)
		testkit.Check(t, os.RemoveAll(dir))
		readOn(t, r, 100).want(t, "", fs.ErrNotExist)
	})
	t.Run("overwritten", func(t *testing.T) {
		dir, r := start(t, tree{"app.inprogress": notes(1, 5)})
		readOn(t, r, 100)
		testkit.Check(t, os.WriteFile(filepath.Join(dir, "app.inprogress"), []byte(notes(1, 1)), 0o600))
		readOn(t, r, 100).want(t, "", eventlog.ErrChanged)
	})
}

func TestReadStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r := tree{"app": notes(1, 100)}.asLog(t).NewReader(ctx)
	defer r.Close()
	_, err := r.Read(make([]byte, 100))
	testkit.Check(t, err)
	cancel()
	readOn(t, r, 100).want(t, "", context.Canceled)
}

func TestLineReaderNumbersLinesAndProblems(t *testing.T) {
	r := tree{
		"appstatus_app": "",
		"events_1_app":  "{1}\r\n \r\n{2}\n",
		"events_3_app":  pack(t, codec.Zstd, "{3}\n") + "\x28\xb5",
	}.asLog(t).NewLineReader(t.Context())
	defer r.Close()
	var got []string
	for {
		line, err := r.Next()
		if p, ok := errors.AsType[eventlog.Problem](err); ok {
			got = append(got, fmt.Sprintf("%s %s:%d", p.Kind, p.File, p.Line))
			continue
		}
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Check(t, err)
		got = append(got, fmt.Sprintf("%d %s:%d %q %q", line.Number, line.Part, line.NumberInPart, line.Text, line.Raw))
	}
	want := []string{
		`1 events_1_app:1 "{1}" "{1}\r\n"`, `0 events_1_app:2 "" " \r\n"`, `2 events_1_app:3 "{2}" "{2}\n"`,
		`missingPart events_3_app:0`, `3 events_3_app:1 "{3}" "{3}\n"`, `cutTail events_3_app:2`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

// FuzzLogReader holds that any file reads as whole lines, the same through any
// buffer, and that reading its tail ends.
func FuzzLogReader(f *testing.F) {
	for _, c := range everyCodec {
		f.Add(pack(f, c, notes(1, 3), notes(4, 5)))
	}
	f.Add(tree{"app": notes(1, 3)}.zipped(f))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, stored string) {
		file := filepath.Join(dir, "app")
		testkit.Check(t, os.WriteFile(file, []byte(stored), 0o600))
		log, err := eventlog.OpenLog(t.Context(), file, nil)
		if err != nil {
			t.Skip("an unusable zip")
		}
		defer log.Close()
		large := readWhole(t, log, 200_000)
		if small := readWhole(t, log, 10); small.text != large.text {
			t.Errorf("%q, or %q", small.text, large.text)
		}
		_, err = log.Tail(t.Context())
		testkit.Check(t, err)
	})
}

func TestAFollowerNoticesALongerLogInThePlaceOfItsOwn(t *testing.T) {
	for _, c := range []codec.Codec{codec.None, codec.Zstd} {
		dir := tree{"app.inprogress": pack(t, c, notes(1, 2))}.appendIn(t, t.TempDir())
		r := logAt(t, dir, "app.inprogress").NewReader(t.Context())
		readOn(t, r, 1000).want(t, notes(1, 2), eventlog.ErrNoMoreYet)
		testkit.Check(t, os.WriteFile(filepath.Join(dir, "app.inprogress"), []byte(pack(t, c, notes(3, 4), notes(5, 9))), 0o600))
		readOn(t, r, 1000).want(t, "", eventlog.ErrChanged)
		testkit.Check(t, r.Close())
	}
}

func TestAFollowerNoticesALogOfFewerPartsInThePlaceOfItsOwn(t *testing.T) {
	dir := tree{"appstatus_a.inprogress": "", "events_1_a": notes(1, 4), "events_2_a": notes(5, 6)}.appendIn(t, t.TempDir())
	r := logAt(t, dir).NewReader(t.Context())
	defer r.Close()
	readOn(t, r, 1000).want(t, notes(1, 6), eventlog.ErrNoMoreYet)
	testkit.Check(t, os.Remove(filepath.Join(dir, "events_2_a")),
		os.WriteFile(filepath.Join(dir, "events_1_a"), []byte(notes(7, 8)), 0o600))
	readOn(t, r, 1000).want(t, "", eventlog.ErrChanged)
}
