package storagetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Traits says which optional parts of [storage.Store]'s contract a back end has.
type Traits struct {
	Appends     bool // readers see flushed data before Close
	Directories bool // a directory exists by itself, even when empty
}

// Run checks a back end against the contract of [storage.Store]. For each check,
// open returns a store and the path of a directory in it that does not exist yet.
func Run(t *testing.T, traits Traits, open func(*testing.T) (storage.Store, string)) {
	checks := map[string]func(fixture){
		"RangedReads": checkRangedReads, "Listing": checkListing, "LongListing": checkLongListing,
		"MissingFiles": checkMissingFiles, "CreateNeverReplaces": checkCreateNeverReplaces,
		"Rename": checkRename, "Remove": checkRemove, "Cancellation": checkCancellation,
	}
	if traits.Appends {
		checks["Growth"] = checkGrowth
	}
	if traits.Directories {
		checks["Directories"] = checkDirectories
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			store, dir := open(t)
			f := fixture{t, store, dir}
			testkit.Check(f, store.Mkdir(t.Context(), dir))
			check(f)
			testkit.Check(f, store.Close())
		})
	}
}

type fixture struct {
	*testing.T
	store storage.Store
	dir   string
}

func (f fixture) at(name string) string { return path.Join(f.dir, name) }

func (f fixture) wantError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Errorf("got error %v, want %v", err, want)
	}
}

func (f fixture) create(name, content string) error {
	file, err := f.store.Create(f.Context(), f.at(name))
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, content)
	return errors.Join(err, file.Close())
}

func (f fixture) wantRange(name string, offset, length int64, want string) {
	f.Helper()
	r, err := f.store.Open(f.Context(), f.at(name), offset, length)
	testkit.Check(f, err)
	got, err := io.ReadAll(r)
	testkit.Check(f, err, r.Close())
	if string(got) != want {
		f.Errorf("%s from %d for %d: got %q, want %q", name, offset, length, got, want)
	}
}

// wantListing takes "name/" for a directory and "name size" for a file.
func (f fixture) wantListing(want ...string) {
	f.Helper()
	entries, err := f.store.List(f.Context(), f.dir)
	testkit.Check(f, err)
	var got []string
	for _, e := range entries {
		if e.IsDir {
			got = append(got, e.Name+"/")
		} else {
			got = append(got, fmt.Sprint(e.Name, " ", e.Size))
		}
	}
	if !slices.Equal(got, want) {
		f.Errorf("listed %q, want %q", got, want)
	}
}

func checkRangedReads(f fixture) {
	testkit.Check(f, f.create("digits", "0123456789"))
	testkit.Check(f, f.create("empty", ""))
	f.wantRange("digits", 0, storage.ToEnd, "0123456789")
	f.wantRange("digits", 7, storage.ToEnd, "789")
	f.wantRange("digits", 2, 3, "234")
	f.wantRange("digits", 2, 0, "")
	f.wantRange("digits", 8, 100, "89")
	f.wantRange("digits", 10, storage.ToEnd, "")
	f.wantRange("digits", 50, 5, "")
	f.wantRange("empty", 0, storage.ToEnd, "")
}

func checkListing(f fixture) {
	testkit.Check(f, f.store.Mkdir(f.Context(), f.at("a")))
	for _, name := range []string{"b é%20+#", "a/inner", "a.b", ".hidden"} {
		testkit.Check(f, f.create(name, "123"))
	}
	f.wantListing(".hidden 3", "a/", "a.b 3", "b é%20+# 3")
	file, err := f.store.Stat(f.Context(), f.at("a/inner"))
	testkit.Check(f, err)
	dir, err := f.store.Stat(f.Context(), f.at("a"))
	testkit.Check(f, err)
	if file.Name != "inner" || file.Size != 3 || file.IsDir || file.ModTime.IsZero() || dir.Name != "a" || !dir.IsDir {
		f.Errorf("Stat gave %+v and %+v", file, dir)
	}
}

// Object stores list 1,000 names to a page.
func checkLongListing(f fixture) {
	var want []string
	for i := range 1010 {
		name := fmt.Sprintf("%04d", i)
		testkit.Check(f, f.create(name, ""))
		want = append(want, name+" 0")
	}
	f.wantListing(want...)
}

func checkMissingFiles(f fixture) {
	ctx, missing := f.Context(), f.at("missing")
	_, listErr := f.store.List(ctx, missing)
	_, statErr := f.store.Stat(ctx, missing)
	_, openErr := f.store.Open(ctx, missing, 0, storage.ToEnd)
	for _, err := range []error{listErr, statErr, openErr, f.store.Rename(ctx, missing, f.at("b")), f.store.Remove(ctx, missing)} {
		if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "missing") {
			f.Errorf("got %v, want ErrNotExist with the path", err)
		}
	}
}

func checkCreateNeverReplaces(f fixture) {
	testkit.Check(f, f.create("a", "first"))
	f.wantError(f.create("a", "second"), fs.ErrExist)
	f.wantRange("a", 0, storage.ToEnd, "first")
}

func checkRename(f fixture) {
	testkit.Check(f, f.create("a", "new"))
	testkit.Check(f, f.create("c", "older"))
	testkit.Check(f, f.store.Rename(f.Context(), f.at("a"), f.at("b")))
	f.wantListing("b 3", "c 5")
	testkit.Check(f, f.store.Rename(f.Context(), f.at("b"), f.at("c")))
	f.wantListing("c 3")
	f.wantRange("c", 0, storage.ToEnd, "new")
}

func checkRemove(f fixture) {
	testkit.Check(f, f.store.Mkdir(f.Context(), f.at("dir")))
	for _, name := range []string{"a", "ab", "dir/kept"} {
		testkit.Check(f, f.create(name, "x"))
	}
	testkit.Check(f, f.store.Remove(f.Context(), f.at("a")))
	if f.store.Remove(f.Context(), f.at("dir")) == nil {
		f.Error("removing a directory that holds a file succeeded")
	}
	f.wantListing("ab 1", "dir/")
}

func checkCancellation(f fixture) {
	testkit.Check(f, f.create("a", "x"))
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	_, err := f.store.List(ctx, f.dir)
	f.wantError(err, context.Canceled)
	f.wantError(f.store.Rename(ctx, f.at("a"), f.at("b")), context.Canceled)
	f.wantError(f.store.Remove(ctx, f.at("a")), context.Canceled)
	f.wantListing("a 1")
}

func checkGrowth(f fixture) {
	file, err := f.store.Create(f.Context(), f.at("log"))
	testkit.Check(f, err)
	for i, publish := range []func() error{file.Flush, file.Sync, file.Close} {
		_, err := io.WriteString(file, "line")
		testkit.Check(f, err, publish())
		f.wantRange("log", int64(4*i), storage.ToEnd, "line")
	}
}

func checkDirectories(f fixture) {
	testkit.Check(f, f.store.Mkdir(f.Context(), f.at("a/b")))
	f.wantError(f.store.Mkdir(f.Context(), f.at("a/b")), fs.ErrExist)
	testkit.Check(f, f.store.Remove(f.Context(), f.at("a/b")))
	f.wantListing("a/")
	testkit.Check(f, f.store.Remove(f.Context(), f.at("a")))
	f.wantListing()
}
