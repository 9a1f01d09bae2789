//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// answers runs a history server for a few requests. It calls meanwhile between the listing and the first of them.
func answers(ctx context.Context, logs, store string, meanwhile func()) (text string, err error) {
	server, err := historyserver.New(ctx, historyserver.Config{
		Sources: []string{logs}, Conf: conf.Empty().Set("spark.history.store.path", store), Logger: quiet,
	})
	if err != nil {
		return "", err
	}
	<-server.Listed()
	meanwhile()
	for _, address := range []string{"", "/app/jobs", "/app/stages?details=true"} {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/v1/applications"+address, nil))
		text += fmt.Sprintln(answer.Code, answer.Body)
	}
	return text, server.Close()
}

// serveWithSmallFiles is a child process in which the kernel fails each write that passes a size.
func serveWithSmallFiles(args []string) error {
	if err := limitTo(syscall.RLIMIT_FSIZE, args[2]); err != nil {
		return err
	}
	text, err := answers(context.Background(), args[0], args[1], func() {})
	fmt.Print(text)
	if errors.Is(err, syscall.EFBIG) {
		return nil
	}
	return err
}

// A storeFixture has a log, the answers of a server with no store, and the catalog and snapshot of one that had a sound one.
type storeFixture struct {
	*testing.T
	logs, want string
	files      map[string][]byte
}

func newStoreFixture(t *testing.T) *storeFixture {
	s := &storeFixture{T: t, logs: t.TempDir(), files: map[string][]byte{}}
	logtest.Append(t, filepath.Join(s.logs, "app"), logtest.Application(t, "app", 2, epoch))
	var err error
	s.want, err = answers(t.Context(), s.logs, "", func() {})
	testkit.Check(t, err)
	sound := t.TempDir()
	for _, name := range s.wantRecovery(sound, "with no fault") {
		s.files[name], err = os.ReadFile(filepath.Join(sound, name))
		testkit.Check(t, err)
	}
	return s
}

// wantRecovery checks that a server answers rightly from dir, and leaves a catalog and a snapshot there.
func (s *storeFixture) wantRecovery(dir, when string) (names []string) {
	s.Helper()
	got, err := answers(s.Context(), s.logs, dir, func() {})
	entries, _ := os.ReadDir(dir)
	if got != s.want || err != nil || len(entries) != 2 {
		s.Fatalf("%s: %v, with %v in the store and the answers:\n%.500s", when, err, entries, got)
	}
	return []string{entries[0].Name(), entries[1].Name()}
}

func TestAStoreOnAFullDiskChangesNoAnswer(t *testing.T) {
	s, longest := newStoreFixture(t), 0
	for _, content := range s.files {
		longest = max(longest, len(content))
	}
	step := sized(longest/4, longest/40, 16)
	for room := 0; room < longest; room += step {
		dir := t.TempDir()
		if got, err := child(t, "server", s.logs, dir, strconv.Itoa(room)).Output(); string(got) != s.want || err != nil {
			t.Fatalf("room for %d bytes: %v, with the answers:\n%.500s", room, err, got)
		}
		s.wantRecovery(dir, fmt.Sprint("after room for ", room))
	}
	t.Logf("%d sizes", (longest+step-1)/step)
}

// The store never syncs, so a power cut can leave a file short, or with zeros for what was not written.
func TestAStoreThatForgotItsLastWritesChangesNoAnswer(t *testing.T) {
	s, cases := newStoreFixture(t), 0
	dir := t.TempDir()
	for name, content := range s.files {
		for kept := 0; kept < len(content); kept += sized(len(content)/5, len(content)/50, 7) {
			for _, zeros := range []int{0, len(content) - kept} {
				testkit.Check(t, os.WriteFile(filepath.Join(dir, name), append(content[:kept:kept], make([]byte, zeros)...), 0o600))
				s.wantRecovery(dir, fmt.Sprintf("%d bytes and %d zeros", kept, zeros))
				cases++
			}
		}
	}
	t.Logf("%d cases", cases)
}

func TestAStoreWhoseOperationsFailChangesNoAnswer(t *testing.T) {
	s := newStoreFixture(t)
	for name, obstruct := range map[string]func(dir string) error{
		"making the directory or a file, listing": func(dir string) error {
			return errors.Join(os.RemoveAll(dir), os.WriteFile(dir, nil, 0o600))
		},
		"reading, renaming, removing": func(dir string) (err error) {
			for name := range s.files {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)), os.MkdirAll(filepath.Join(dir, name, "in the way"), 0o700))
			}
			return err
		},
	} {
		for _, atStart := range []bool{true, false} {
			dir := filepath.Join(t.TempDir(), "store")
			if atStart {
				testkit.Check(t, obstruct(dir))
			}
			got, _ := answers(t.Context(), s.logs, dir, func() { testkit.Check(t, obstruct(dir)) })
			if left, _ := filepath.Glob(filepath.Join(dir, "*tmp")); got != s.want || len(left) > 0 {
				t.Errorf("%s: %q are left, with the answers:\n%.500s", name, left, got)
			}
		}
	}
}

func TestAStoreThatIsDeletedUnderItsServerComesBack(t *testing.T) {
	s, dir := newStoreFixture(t), filepath.Join(t.TempDir(), "store")
	got, err := answers(t.Context(), s.logs, dir, func() { testkit.Check(t, os.RemoveAll(dir)) })
	if entries, _ := os.ReadDir(dir); got != s.want || err != nil || len(entries) == 0 {
		t.Errorf("%v, with %v in the store and the answers:\n%.500s", err, entries, got)
	}
}
