package hdfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestMain(m *testing.M) { remotetest.Main(m) }

const hadoop = "spark.hadoop."

func (c *cluster) place() remotetest.Place {
	return remotetest.NewPlace("hdfs://"+c.address.String(), conf.Empty())
}

func (c *cluster) withFile(t *testing.T, content []byte, settings ...string) (storage.Store, string) {
	p := c.place()
	p.Conf.SetPairs(settings...)
	store, dir := p.Open(t)
	testkit.Check(t, store.Mkdir(t.Context(), dir))
	testkit.Check(t, remotetest.Write(t, store, dir+"/file", content))
	return store, dir + "/file"
}

func (c *cluster) wantUser(t *testing.T, want string) {
	c.set(func() {
		if got := slices.Compact(c.users); !slices.Equal(got, []string{want}) {
			t.Errorf("the namenode saw %q, want %s", got, want)
		}
	})
}

func TestConformance(t *testing.T) {
	remotetest.Run(t, storagetest.Traits{Appends: true, Directories: true},
		func(t *testing.T) remotetest.Place { return newCluster(t).place() })
}

func BenchmarkRead(b *testing.B) { remotetest.BenchmarkRead(b, newCluster(b).place()) }

func TestFilesGetSparksModesAndHadoopsUser(t *testing.T) {
	c := newCluster(t)
	_, file := c.withFile(t, nil)
	c.wantUser(t, "ada")
	c.set(func() {
		if f, d := c.nodes[file].mode, c.nodes[path.Dir(file)].mode; f != 0o660 || d != 0o770 {
			t.Errorf("modes %o and %o", f, d)
		}
	})
}

func TestANameServiceFailsOver(t *testing.T) {
	first, second := newCluster(t), newCluster(t)
	site := "<configuration>"
	for key, value := range map[string]any{
		"fs.defaultFS": "hdfs://prod", "dfs.nameservices": "prod", "dfs.ha.namenodes.prod": "a, b",
		"dfs.namenode.rpc-address.prod.a": first.address, "dfs.namenode.rpc-address.prod.b": second.address,
	} {
		site += fmt.Sprintf("<property><name>%s</name><value>\n%v\n</value></property>", key, value)
	}
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	testkit.Check(t, os.WriteFile(filepath.Join(os.Getenv("HADOOP_CONF_DIR"), "hdfs-site.xml"), []byte(site+"</configuration>"), 0o600))
	for _, root := range []string{"hdfs://prod", "hdfs://"} {
		store, dir := remotetest.NewPlace(root, nil).Open(t)
		for _, active := range []*cluster{first, second, first} {
			for _, c := range []*cluster{first, second} {
				c.set(func() {
					c.standby = c != active
					c.nodes[dir] = &node{modified: int64(c.address.Port)}
				})
			}
			if entry, err := store.Stat(t.Context(), dir); err != nil || entry.ModTime.UnixMilli() != int64(active.address.Port) {
				t.Errorf("%s: got %+v, %v", root, entry, err)
			}
		}
	}
}

func TestABrokenReadResumes(t *testing.T) {
	c, content := newCluster(t), remotetest.Noise(3*blockSize+7)
	store, file := c.withFile(t, content)
	c.set(func() { c.cutAt = 1 })
	remotetest.WantContent(t, store, file, content)
}

func TestALostAnswerIsNoFailure(t *testing.T) {
	c := newCluster(t)
	store, file := c.withFile(t, nil)
	c.set(func() { c.lose = "mkdirs" })
	testkit.Check(t, store.Mkdir(t.Context(), "/new"))
	c.set(func() { c.lose = "rename2" })
	testkit.Check(t, store.Rename(t.Context(), file, "/new/file"))
	c.set(func() { c.lose = "delete" })
	testkit.Check(t, store.Remove(t.Context(), "/new/file"))
}

func TestRefusalsAreExplained(t *testing.T) {
	c := newCluster(t)
	store, file := c.withFile(t, []byte("x"))
	if _, err := store.Stat(t.Context(), "/private"); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	_, err := store.Create(t.Context(), "/full")
	remotetest.WantError(t, err, store.Location("/full"), "NSQuotaExceededException", "the reason")
	if strings.Contains(fmt.Sprint(err), "\n") {
		t.Errorf("%v has a stack trace", err)
	}
	c.set(func() { c.striped = true })
	_, err = store.Open(t.Context(), file, 0, storage.ToEnd)
	remotetest.WantError(t, err, "erasure coding", file)
	_, err = store.Create(t.Context(), file+"2")
	remotetest.WantError(t, err, "erasure coding")
	_, _, err = storage.Open(t.Context(), "hdfs:///logs", nil)
	remotetest.WantError(t, err, "fs.defaultFS")
}
