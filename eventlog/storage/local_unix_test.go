//go:build unix

package storage_test

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage"
)

func TestLocalGivesSparksModesWhateverTheUmask(t *testing.T) {
	dir := t.TempDir()
	defer syscall.Umask(syscall.Umask(0o077))
	if err := (storage.Local{}).Mkdir(t.Context(), dir+"/a/b"); err != nil {
		t.Fatal(err)
	}
	f, err := storage.Local{}.Create(t.Context(), dir+"/a/b/log")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	for name, want := range map[string]fs.FileMode{"/a": 0o770, "/a/b": 0o770, "/a/b/log": 0o660} {
		info, err := os.Stat(dir + name)
		if err != nil {
			t.Fatal(err)
		}
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestLocalFollowsLinksAndOpensOnlyFiles(t *testing.T) {
	dir, elsewhere := t.TempDir(), t.TempDir()
	if err := errors.Join(
		os.WriteFile(elsewhere+"/log", []byte("123"), 0o600),
		os.Symlink(elsewhere, dir+"/1-dir"), os.Symlink(elsewhere+"/log", dir+"/2-file"),
		os.Symlink("nowhere", dir+"/3-dangling"), syscall.Mkfifo(dir+"/4-pipe", 0o600),
	); err != nil {
		t.Fatal(err)
	}
	entries, err := storage.Local{}.List(t.Context(), dir)
	if err != nil || len(entries) != 4 || !entries[0].IsDir || entries[1].Name != "2-file" || entries[1].Size != 3 {
		t.Fatalf("got %+v, %v", entries, err)
	}
	for _, name := range []string{"/1-dir", "/3-dangling", "/4-pipe"} {
		if _, err := (storage.Local{}).Open(t.Context(), dir+name, 0, storage.ToEnd); err == nil {
			t.Errorf("%s opened", name)
		}
	}
}
