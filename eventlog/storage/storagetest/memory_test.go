package storagetest_test

import (
	"errors"
	"io"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	storagetest.Run(t, storagetest.Traits{Appends: true, Directories: true}, func(t *testing.T) (storage.Store, string) {
		store, dir, err := storage.Open(t.Context(), storagetest.NewMemory(t).Location("/logs"), nil)
		if err != nil {
			t.Fatal(err)
		}
		return store, dir
	})
}

func create(t *testing.T, m *storagetest.Memory, name string) storage.File {
	t.Helper()
	f, err := m.Create(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func write(f storage.File, text string) error {
	_, err := io.WriteString(f, text)
	return err
}

func TestACrashKeepsOnlyWhatWasSynced(t *testing.T) {
	m := storagetest.NewMemory(t)
	synced, unsynced := create(t, m, "/synced"), create(t, m, "/unsynced")
	if err := errors.Join(write(synced, "kept"), synced.Sync(), write(synced, "lost"), synced.Close(), unsynced.Close()); err != nil {
		t.Fatal(err)
	}
	entries, err := m.Crash(t).List(t.Context(), "/")
	if err != nil || len(entries) != 1 || entries[0].Name != "synced" || entries[0].Size != 4 {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func TestFaultsStrikeWhereTheyAreSet(t *testing.T) {
	m := storagetest.NewMemory(t)
	m.Fail(3)
	m.FillAfter(5)
	f := create(t, m, "/a")
	for i, want := range []error{nil, storagetest.ErrInjected, nil, storagetest.ErrFull} {
		if err := write(f, "12"); !errors.Is(err, want) {
			t.Errorf("write %d: got %v, want %v", i+1, err, want)
		}
	}
	if entry, err := m.Stat(t.Context(), "/a"); err != nil || entry.Size != 5 || m.OpenFiles() != 1 {
		t.Errorf("got %+v, %v, with %d open", entry, err, m.OpenFiles())
	}
}
