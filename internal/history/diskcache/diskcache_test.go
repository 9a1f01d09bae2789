package diskcache

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func open(t *testing.T, maxSize int64) *Dir {
	d, err := Open(filepath.Join(t.TempDir(), "store"), maxSize)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func save(t *testing.T, d *Dir, name, content string) {
	t.Helper()
	if err := d.Save(name, "stamp", func(w io.Writer) error { _, err := io.WriteString(w, content); return err }); err != nil {
		t.Fatal(err)
	}
}

func load(d *Dir, name, stamp string) (content string, err error) {
	err = d.Load(name, stamp, func(r *io.SectionReader) error {
		data, err := io.ReadAll(r)
		content = string(data)
		return err
	})
	return content, err
}

func TestAFileIsPrivateAndLoadsOnlyWithItsStamp(t *testing.T) {
	d := open(t, 1<<20)
	save(t, d, "../a", "content")
	if got, err := load(d, "../a", "stamp"); got != "content" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := load(d, "../a", "other"); !errors.Is(err, ErrStale) {
		t.Errorf("with another stamp: %v", err)
	}
	for _, path := range []string{d.path, d.file("../a")} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestNoCutOrChangedFileLoads(t *testing.T) {
	d := open(t, 1<<20)
	save(t, d, "a", "content")
	whole, _ := os.ReadFile(d.file("a"))
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1
		for _, data := range [][]byte{whole[:i], flipped} {
			if err := os.WriteFile(d.file("a"), data, 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := load(d, "a", "stamp"); err == nil {
				t.Fatalf("damage at byte %d loaded as %q", i, got)
			}
		}
	}
}

func TestAFailedSaveLeavesTheOldFileAndNoOther(t *testing.T) {
	d, full := open(t, 1<<20), errors.New("disk full")
	save(t, d, "a", "old")
	err := d.Save("a", "stamp", func(w io.Writer) error { _, _ = io.WriteString(w, "ne"); return full })
	files, _ := os.ReadDir(d.path)
	if got, _ := load(d, "a", "stamp"); !errors.Is(err, full) || got != "old" || len(files) != 1 {
		t.Errorf("got %q and %d files after %v", got, len(files), err)
	}
}

func TestTheLeastRecentlyUsedGoFirstAndOnlyOurOwn(t *testing.T) {
	d, content, long := open(t, 2500), strings.Repeat("x", 1000), time.Now().Add(-48*time.Hour)
	foreign, abandoned := filepath.Join(d.path, "listing.rdb"), filepath.Join(d.path, "1"+tempSuffix)
	save(t, d, "a", content)
	save(t, d, "b", content)
	err := errors.Join(os.WriteFile(foreign, make([]byte, 9000), 0o600), os.WriteFile(abandoned, nil, 0o600))
	for _, path := range []string{foreign, abandoned, d.file("a"), d.file("b")} {
		err = errors.Join(err, os.Chtimes(path, long, long))
	}
	if _, loadErr := load(d, "a", "stamp"); errors.Join(err, loadErr) != nil {
		t.Fatal(err, loadErr)
	}
	save(t, d, "c", content)
	for path, want := range map[string]bool{foreign: true, abandoned: false, d.file("a"): true, d.file("b"): false, d.file("c"): true} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) == want {
			t.Errorf("%s should exist: %v", path, want)
		}
	}
}
