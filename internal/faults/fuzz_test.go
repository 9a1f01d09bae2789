//go:build unix

package faults

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/status"
)

// One run of a fuzzer asks for this share of an application's addresses, and its input says which.
const viewsPerApplication = 16

func replayedText(t testing.TB, text []byte) *apps.Opened {
	t.Helper()
	return replayed(t, logtest.Open(t, put(t, storagetest.NewMemory(t), "/app", text)))
}

// FuzzFramings reads any bytes as a log's file, whose name may suggest any codec.
func FuzzFramings(f *testing.F) {
	text := logtest.Encode(f, slices.Concat(logtest.Start("a", 1), logtest.Job(0, 1, 1))...)
	for i, c := range everyCodec {
		stored, _ := logtest.Pack(f, c, text[:400], text[400:])
		f.Add(stored, uint8(i), i%2 == 0, uint8(i))
	}
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	testkit.Check(f, logtest.Open(f, put(f, storagetest.NewMemory(f), "/app", text)).AddToZip(f.Context(), archive), archive.Close())
	f.Add(zipped.Bytes(), uint8(0), false, uint8(0))

	f.Fuzz(func(t *testing.T, stored []byte, hint uint8, inProgress bool, view uint8) {
		name := eventlog.Name{Base: "/app" + everyCodec[int(hint)%len(everyCodec)].Suffix(), InProgress: inProgress}
		log, err := eventlog.OpenLog(t.Context(), put(t, storagetest.NewMemory(t), name.String(), stored), nil)
		if err != nil && bytes.HasPrefix(stored, []byte("PK")) {
			return // a zip may hold no log, or several
		}
		testkit.Check(t, err)
		defer log.Close()
		look(t, replayed(t, log), int(view), viewsPerApplication)
	})
}

var number = regexp.MustCompile(`[:\[,]"?(-?\d[\d.E]*)`)

// withNumber replaces the nth number in line, if there is one.
func withNumber(line []byte, n int, value string) []byte {
	places := number.FindAllSubmatchIndex(line, n+1)
	if n >= len(places) {
		return line
	}
	return slices.Concat(line[:places[n][2]], []byte(value), line[places[n][3]:])
}

// FuzzEvents puts any line into a real log. Changing bytes seldom makes a large
// number, so one of the line's numbers is an input of its own.
func FuzzEvents(f *testing.F) {
	logs, seen := thinSamples(f), map[string]bool{}
	for sample, lines := range logs {
		for at, line := range lines {
			if name, _ := events.Name(line); !seen[name] {
				seen[name] = true
				f.Add(line, uint8(sample), uint8(at), uint8(0), int8(-1), uint8(0), uint8(at))
			}
		}
	}
	f.Fuzz(func(t *testing.T, line []byte, sample, at, nth uint8, value int8, shift, view uint8) {
		lines := slices.Clone(logs[int(sample)%len(logs)])
		lines[int(at)%len(lines)] = withNumber(line, int(nth), strconv.FormatInt(int64(value)<<(shift%64), 10))
		look(t, replayedText(t, bytes.Join(lines, nil)), int(view), viewsPerApplication)
	})
}

// Each number of each kind of event takes each extreme value in turn.
func TestExtremeNumbersInEvents(t *testing.T) {
	extremes := []int64{-1, 0, math.MaxInt32, math.MinInt32, math.MaxInt64, math.MinInt64}
	every, cases, ran, seen := sized(97, 11, 1), 0, 0, map[string]bool{}
	for _, lines := range thinSamples(t) {
		for at, line := range lines {
			for n, place := range number.FindAllIndex(line, -1) {
				name, _ := events.Name(line)
				key := line[bytes.LastIndexAny(line[:place[0]], ",{")+1 : place[0]]
				if field := name + string(key); seen[field] {
					continue
				} else {
					seen[field] = true
				}
				for _, value := range extremes {
					cases++
					if cases%every != 0 {
						continue
					}
					ran++
					t.Run(fmt.Sprintf("%s %s=%d", name, key, value), func(t *testing.T) {
						changed := slices.Clone(lines)
						changed[at] = withNumber(line, n, strconv.FormatInt(value, 10))
						look(t, replayedText(t, bytes.Join(changed, nil)), 0, 1)
					})
				}
			}
		}
	}
	t.Logf("%d cases", ran)
}

// FuzzSnapshots changes a stored snapshot. The store must refuse it unless it is
// as it was, and the parser behind the store's checksum must stand it too.
func FuzzSnapshots(f *testing.F) {
	dir := f.TempDir()
	snapshots, err := diskcache.Open(dir, 1<<30)
	testkit.Check(f, err)
	var file string
	var originals, files [][]byte
	for i, lines := range thinSamples(f) {
		var snapshot bytes.Buffer
		testkit.Check(f, replayedText(f, bytes.Join(lines, nil)).Store.WriteSnapshot(&snapshot))
		testkit.Check(f, snapshots.Save("a", "", func(w io.Writer) error { _, err := w.Write(snapshot.Bytes()); return err }))
		names, _ := filepath.Glob(filepath.Join(dir, "*"))
		file = names[0]
		stored, err := os.ReadFile(file)
		testkit.Check(f, err)
		originals, files = append(originals, snapshot.Bytes()), append(files, stored)
		f.Add(uint8(i), uint16(i*331), uint8(i%2), []byte("\xff\xff\xff\xff\x7f")[:i%6])
	}
	f.Fuzz(func(t *testing.T, sample uint8, at uint16, removed uint8, added []byte) {
		patch := func(all [][]byte) (original, patched []byte) {
			original = all[int(sample)%len(all)]
			from := int(at) % len(original)
			return original, slices.Concat(original[:from], added, original[min(from+int(removed), len(original)):])
		}
		original, patched := patch(originals)
		if bare, err := status.ReadSnapshot(bytes.NewReader(patched), int64(len(patched))); err == nil {
			testkit.Check(t, bare.WriteSnapshot(io.Discard))
		} else if bytes.Equal(original, patched) {
			t.Fatal(err)
		}

		original, patched = patch(files)
		testkit.Check(t, os.WriteFile(file, patched, 0o600))
		opened := &apps.Opened{Attempt: &apps.Attempt{}, Final: true}
		err := snapshots.Load("a", "", func(r *io.SectionReader) (err error) {
			opened.Store, err = status.ReadSnapshot(r, r.Size())
			return err
		})
		if (err == nil) != bytes.Equal(original, patched) {
			t.Fatalf("loading a file that was changed, or refusing one that was not: %v", err)
		} else if err == nil {
			look(t, opened, int(at), viewsPerApplication)
		}
	})
}

// FuzzNames lists a directory of files with any names, one on each line, and
// opens each log. No file may be in two logs, or be deleted with another's.
func FuzzNames(f *testing.F) {
	for _, names := range []string{
		"app\napp.inprogress\n.app.crc\nb.lz4\nc.zip",
		"eventlog_v2_a/appstatus_a.inprogress\neventlog_v2_a/events_1_a.zstd\neventlog_v2_a/events_3_a.zstd\neventlog_v2_a/notes",
		"appstatus_a\nevents_2_a.compact\nevents_1_a\nevents_9223372036854775807_a",
		"d/eventlog\nd/eventlog-2024-01-02--03-04.gz",
	} {
		f.Add(names, uint8(0))
	}
	text := logtest.Encode(f, slices.Concat([]events.Event{&events.LogStart{}}, logtest.Job(0, 1, 1))...) // so the id comes from the name
	f.Fuzz(func(t *testing.T, names string, view uint8) {
		files := storagetest.NewMemory(t)
		var made []string
		for name := range strings.SplitSeq(names, "\n") {
			if got := eventlog.ParseName(name).String(); got != name {
				t.Fatalf("%q came back as %q", name, got)
			}
			name = path.Join("/logs", path.Join("/", name))
			clashes := func(other string) bool {
				return strings.HasPrefix(name+"/", other+"/") || strings.HasPrefix(other, name+"/")
			}
			if name != "/logs" && len(made) < 8 && !slices.ContainsFunc(made, clashes) {
				put(t, files, name, text)
				made = append(made, name)
			}
		}
		if len(made) == 0 {
			return
		}
		source, err := eventlog.OpenSource(t.Context(), files.Location("/logs"), nil)
		testkit.Check(t, err)
		defer source.Close()
		logs, _, err := source.List(t.Context())
		testkit.Check(t, err)
		for _, log := range logs {
			opened := replayed(t, log)
			if opened == nil || opened.Damage.Count > int64(2*len(made)+1) {
				t.Fatalf("%s opens as %+v", log.Path, opened)
			}
			look(t, opened, int(view), viewsPerApplication)
			testkit.Check(t, log.Delete(t.Context()))
		}
	})
}
