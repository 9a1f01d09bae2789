// Package remotetest holds the checks that every store across a network passes,
// on top of those in storagetest.
package remotetest

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Main runs a package's tests apart from the machine's own Hadoop settings and
// cloud accounts.
func Main(m *testing.M) {
	if settings := os.Getenv(writerSettings); settings != "" {
		if err := copyInputToLog(settings); err != nil {
			panic(err)
		}
		return
	}
	dir, err := os.MkdirTemp("", "home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		for _, prefix := range []string{"AWS_", "AZURE_", "GOOGLE_", "HADOOP_", "KRB5"} {
			if strings.HasPrefix(name, prefix) {
				err = errors.Join(err, os.Unsetenv(name))
			}
		}
	}
	err = errors.Join(err,
		os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration/>"), 0o600),
		os.Setenv("HADOOP_CONF_DIR", dir), os.Setenv("HADOOP_USER_NAME", "ada"),
		os.Setenv("AWS_EC2_METADATA_DISABLED", "true"),
		os.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "none")), os.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "none")))
	if err != nil {
		panic(err)
	}
	m.Run()
}

// Place is a directory that does not exist yet, and the settings that reach it.
type Place struct {
	URL  string
	Conf *conf.SparkConf
}

// NewPlace returns a directory of its own below root.
func NewPlace(root string, c *conf.SparkConf) Place { return Place{root + "/" + rand.Text(), c} }

// Open opens the place's store until the test ends.
func (p Place) Open(t testing.TB) (storage.Store, string) {
	t.Helper()
	store, dir, err := storage.Open(t.Context(), p.URL, p.Conf)
	testkit.Check(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store, dir
}

// WantError checks that there is an error, and that its text has all the words.
func WantError(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

// Write creates a file.
func Write(t testing.TB, store storage.Store, name string, content []byte) error {
	f, err := store.Create(t.Context(), name)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	return errors.Join(err, f.Close())
}

// WantContent checks all of a file.
func WantContent(t testing.TB, store storage.Store, name string, want []byte) {
	t.Helper()
	r, err := store.Open(t.Context(), name, 0, storage.ToEnd)
	testkit.Check(t, err)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: read %d bytes that are not the %d written; error %v", name, len(got), len(want), err)
	}
}

// Noise returns n random bytes.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.Read(data)
	return data
}

// Run is [storagetest.Run], and then files of many parts and real logs.
func Run(t *testing.T, traits storagetest.Traits, place func(*testing.T) Place) {
	storagetest.Run(t, traits, func(t *testing.T) (storage.Store, string) { return place(t).Open(t) })
	t.Run("LargeFiles", func(t *testing.T) { checkLargeFiles(t, place(t)) })
	t.Run("OddNames", func(t *testing.T) { checkOddNames(t, place(t)) })
	t.Run("RollingLog", func(t *testing.T) { checkLog(t, place(t), true, traits.Appends) })
	t.Run("SingleLog", func(t *testing.T) { checkLog(t, place(t), false, traits.Appends) })
}

func checkLargeFiles(t *testing.T, p Place) {
	store, dir := p.Open(t)
	testkit.Check(t, store.Mkdir(t.Context(), dir))
	for _, size := range []int{object.PartSize, 2*object.PartSize + 1} {
		content, name := Noise(size), path.Join(dir, "large")
		testkit.Check(t, Write(t, store, name+".new", content))
		testkit.Check(t, store.Rename(t.Context(), name+".new", name))
		WantContent(t, store, name, content)
	}
}

func checkOddNames(t *testing.T, p Place) {
	store, dir := p.Open(t)
	testkit.Check(t, store.Mkdir(t.Context(), dir))
	from, to := path.Join(dir, "a b+c%2F?é&#=.inprogress"), path.Join(dir, "a b+c%2F?é&#=")
	testkit.Check(t, Write(t, store, from, []byte("x")))
	testkit.Check(t, store.Rename(t.Context(), from, to))
	WantContent(t, store, to, []byte("x"))
	listed, err := store.List(t.Context(), dir)
	testkit.Check(t, err)
	alone, err := store.Stat(t.Context(), to)
	testkit.Check(t, err)
	// A difference would pass for a change, and cost a replay.
	if len(listed) != 1 || listed[0] != alone || alone.Name != path.Base(to) {
		t.Errorf("listed %+v, but Stat gave %+v", listed, alone)
	}
}
