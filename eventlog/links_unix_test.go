//go:build unix

package eventlog_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
)

const private = `{"Event":"Private"}` + "\n"

// sharedSource makes a source with a private log in it and another beside it, and returns its path.
func sharedSource(t *testing.T, files tree) string {
	top := tree{
		"logs/alice": private, "outside": private,
		"elsewhere/appstatus_bob": "", "elsewhere/events_1_bob": private, "elsewhere/eventlog": private,
		"outside.zip": tree{"app": private}.zipped(t),
	}.appendIn(t, t.TempDir())
	return files.appendIn(t, filepath.Join(top, "logs"))
}

// intruders put something at file, in or below the source dir, that must not be read.
var intruders = map[string]func(dir, file string) error{
	"sibling":  func(_, file string) error { return os.Symlink("../alice", file) },
	"outside":  func(dir, file string) error { return os.Symlink(dir+"/../outside", file) },
	"folder":   func(dir, file string) error { return os.Symlink(dir+"/../elsewhere", file) },
	"zip":      func(dir, file string) error { return os.Symlink(dir+"/../outside.zip", file) },
	"dangling": func(_, file string) error { return os.Symlink("nowhere", file) },
	"device":   func(_, file string) error { return os.Symlink("/dev/zero", file) },
	"pipe":     func(_, file string) error { return syscall.Mkfifo(file, 0o600) },
}

func listed(t *testing.T, source *eventlog.Source) (logs map[string]*eventlog.Log, skipped []string) {
	t.Helper()
	found, passed, err := source.List(t.Context())
	testkit.Check(t, err)
	logs = map[string]*eventlog.Log{}
	for _, log := range found {
		logs[filepath.Base(log.Path)] = log
	}
	for _, s := range passed {
		skipped = append(skipped, strings.TrimPrefix(s.Path, source.Location()+"/"))
	}
	return logs, skipped
}

// downloaded returns the content of all the files in a log's download.
func downloaded(t *testing.T, log *eventlog.Log) (string, error) {
	var out, text bytes.Buffer
	archive := zip.NewWriter(&out)
	addErr := log.AddToZip(t.Context(), archive)
	testkit.Check(t, archive.Close())
	members, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len()))
	testkit.Check(t, err)
	for _, member := range members.File {
		r, err := member.Open()
		testkit.Check(t, err)
		_, err = text.ReadFrom(r)
		testkit.Check(t, err)
	}
	return text.String(), addErr
}

func wantPrivateFilesKept(t *testing.T, dir string) {
	t.Helper()
	for _, name := range []string{"alice", "../outside", "../elsewhere/events_1_bob", "../elsewhere/appstatus_bob"} {
		_, err := os.Stat(filepath.Join(dir, name))
		testkit.Check(t, err)
	}
}

func TestALinkInALogsFolderIsSkippedAndReported(t *testing.T) {
	own := notes(1, 2)
	rolling := tree{"eventlog_v2_bob/appstatus_bob": "", "eventlog_v2_bob/events_1_bob": own}
	for place, files := range map[string]tree{
		"eventlog_v2_bob/events_2_bob":             rolling,
		"eventlog_v2_bob/events_1_bob.compact":     rolling,
		"eventlog_v2_bob/events_1_bob.zstd":        rolling,
		"eventlog_v2_bob/appstatus_bob.inprogress": rolling,
		"bob/eventlog-2021-06-15--15-00.gz":        {"bob/eventlog": own},
	} {
		for kind, intrude := range intruders {
			t.Run(place+"/"+kind, func(t *testing.T) {
				dir := sharedSource(t, files)
				testkit.Check(t, intrude(dir, filepath.Join(dir, place)))
				logs, skipped := listed(t, sourceAt(t, dir))
				if !slices.Equal(skipped, []string{place}) {
					t.Errorf("skipped %q", skipped)
				}
				log := logs[filepath.Dir(place)]
				readWhole(t, log, 100).want(t, "<refusedFile>\n"+own, io.EOF)
				readWhole(t, logAt(t, log.Path), 100).want(t, "<refusedFile>\n"+own, io.EOF)
				if got, err := downloaded(t, log); got != own || err != nil {
					t.Errorf("downloaded %q, %v", got, err)
				}
				testkit.Check(t, log.Delete(t.Context()))
				if _, err := os.Lstat(filepath.Join(dir, place)); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("after Delete: %v", err)
				}
				wantPrivateFilesKept(t, dir)
			})
		}
	}
}

func TestALinkDirectlyInASourceIsSkipped(t *testing.T) {
	for _, name := range []string{"bob", "bob.zip", "eventlog_v2_bob", "alice.inprogress", "alice.zstd", "eventlog-2021-06-15--15-00"} {
		for kind, intrude := range intruders {
			t.Run(name+"/"+kind, func(t *testing.T) {
				dir := sharedSource(t, nil)
				testkit.Check(t, intrude(dir, filepath.Join(dir, name)))
				source := sourceAt(t, dir)
				if logs, skipped := listed(t, source); len(logs) != 1 || logs["alice"] == nil || !slices.Equal(skipped, []string{name}) {
					t.Errorf("listed %v, skipping %q", logs, skipped)
				}
				if log, err := source.Find(t.Context(), "bob", ""); !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("found %+v, %v", log, err)
				}
			})
		}
	}
}

func TestAFileSwappedAfterTheListingIsNotRead(t *testing.T) {
	own := notes(1, 2)
	files := tree{
		"bob": own, "bob.zip": tree{"zipped": own}.zipped(t), "db/eventlog": own,
		"eventlog_v2_bob/appstatus_bob": "", "eventlog_v2_bob/events_1_bob": own, "eventlog_v2_bob/events_2_bob": own,
	}
	for place, name := range map[string]string{
		"bob": "bob", "bob.zip": "zipped", "db": "db", "db/eventlog": "db",
		"eventlog_v2_bob": "eventlog_v2_bob", "eventlog_v2_bob/events_2_bob": "eventlog_v2_bob",
	} {
		for kind, intrude := range intruders {
			t.Run(place+"/"+kind, func(t *testing.T) {
				dir := sharedSource(t, files)
				logs, _ := listed(t, sourceAt(t, dir))
				testkit.Check(t, os.RemoveAll(filepath.Join(dir, place)), intrude(dir, filepath.Join(dir, place)))
				got := readWhole(t, logs[name], 100)
				if errors.Is(got.end, io.EOF) && len(got.problems) == 0 {
					t.Error("the log reads as whole")
				}
				tail, _ := logs[name].Tail(t.Context())
				download, _ := downloaded(t, logs[name])
				if all := got.text + string(tail) + download; strings.Contains(all, "Private") {
					t.Errorf("got %q", all)
				}
				if logs[name].Delete(t.Context()) == nil {
					t.Error("a log that has changed was deleted")
				}
				wantPrivateFilesKept(t, dir)
			})
		}
	}
}

func TestNothingIsRemovedThroughALinkedFolder(t *testing.T) {
	dir := sharedSource(t, nil)
	testkit.Check(t, intruders["folder"](dir, dir+"/eventlog_v2_bob"))
	err := storage.Confined{Root: dir}.Remove(t.Context(), dir+"/eventlog_v2_bob/events_1_bob")
	if !errors.Is(err, storage.ErrRefused) {
		t.Errorf("Remove gave %v", err)
	}
	_, err = eventlog.NewWriter(t.Context(), loggingTo(dir, "spark.eventLog.overwrite=true"), "bob", "")
	if !errors.Is(err, storage.ErrRefused) {
		t.Errorf("overwriting gave %v", err)
	}
	testkit.Check(t, storage.RemoveAll(t.Context(), storage.Local{}, dir+"/eventlog_v2_bob"))
	wantPrivateFilesKept(t, dir)
}

func TestAFollowerReportsALinkThatComesLater(t *testing.T) {
	dir := sharedSource(t, tree{"eventlog_v2_bob/appstatus_bob.inprogress": "", "eventlog_v2_bob/events_1_bob": notes(1, 2)})
	r := logAt(t, dir, "eventlog_v2_bob").NewReader(t.Context())
	defer r.Close()
	readOn(t, r, 100).want(t, notes(1, 2), eventlog.ErrNoMoreYet)
	testkit.Check(t, os.Symlink("../alice", dir+"/eventlog_v2_bob/events_2_bob"))
	readOn(t, r, 100).want(t, "<refusedFile>\n", eventlog.ErrNoMoreYet)
	readOn(t, r, 100).want(t, "", eventlog.ErrNoMoreYet)
}

func TestAHardLinkToAnotherUsersFileIsSkipped(t *testing.T) {
	dir := sharedSource(t, tree{"eventlog_v2_bob/appstatus_bob": "", "eventlog_v2_bob/events_1_bob": notes(1, 2)})
	testkit.Check(t, os.Link(dir+"/eventlog_v2_bob/events_1_bob", dir+"/../backup"),
		os.Link(dir+"/alice", dir+"/eventlog_v2_bob/events_2_bob"))
	if err := os.Chown(dir+"/alice", os.Getuid()+1, -1); err != nil {
		t.Skip("only root can give a file away")
	}
	logs, _ := listed(t, sourceAt(t, dir))
	readWhole(t, logs["eventlog_v2_bob"], 100).want(t, "<refusedFile>\n"+notes(1, 2), io.EOF)
}

func TestALinkInAZipIsSkipped(t *testing.T) {
	var out bytes.Buffer
	archive, header := zip.NewWriter(&out), &zip.FileHeader{Name: "link"}
	header.SetMode(fs.ModeSymlink | 0o777)
	w, err := archive.CreateHeader(header)
	testkit.Check(t, err)
	_, err = io.WriteString(w, "alice")
	testkit.Check(t, err, archive.Close())
	logs, skipped := listed(t, sourceAt(t, sharedSource(t, tree{"bob.zip": out.String()})))
	if len(logs) != 1 || !slices.Equal(skipped, []string{"bob.zip!/link"}) {
		t.Errorf("listed %v, skipping %q", logs, skipped)
	}
}

func TestPartsAmongOtherLogsDoNotHideThem(t *testing.T) {
	logs, _ := listed(t, sourceAt(t, sharedSource(t, tree{"appstatus_bob": "", "events_1_bob": notes(1, 2)})))
	readWhole(t, logs["logs"], 100).want(t, notes(1, 2), io.EOF)
	if logs["alice"] == nil {
		t.Errorf("listed %v", logs)
	}
}

func TestWhatTheOperatorNamesMayBeALink(t *testing.T) {
	dir := sharedSource(t, nil)
	for _, target := range []string{"", "alice", "../elsewhere", "../outside.zip"} {
		link := filepath.Join(t.TempDir(), "link")
		testkit.Check(t, os.Symlink(filepath.Join(dir, target), link))
		readWhole(t, logAt(t, link), 100).want(t, private, io.EOF)
	}
}

func TestLinksAreFollowedOnRequestAndDeletedAlone(t *testing.T) {
	dir := sharedSource(t, nil)
	testkit.Check(t, intruders["folder"](dir, dir+"/eventlog_v2_bob"), intruders["outside"](dir, dir+"/single"))
	source, err := eventlog.OpenSource(t.Context(), dir, conf.Empty().Set("spark.history.fs.followSymlinks", "true"))
	testkit.Check(t, err)
	defer source.Close()
	logs, _ := listed(t, source)
	for _, name := range []string{"eventlog_v2_bob", "single"} {
		readWhole(t, logs[name], 100).want(t, private, io.EOF)
		testkit.Check(t, logs[name].Delete(t.Context()))
	}
	wantPrivateFilesKept(t, dir)
}
