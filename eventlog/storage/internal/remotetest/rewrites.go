package remotetest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/internal/testkit"
)

// RunRewrites checks a store that cannot append, and so replaces an open file as it grows.
func RunRewrites(t *testing.T, server string, place func(endpoint string) Place) {
	often := func(endpoint string) Place {
		p := place(endpoint)
		p.Conf.Set(conf.EventLogUploadInterval.Key(), "10ms")
		return p
	}
	runProxied(t, server, often, map[string]func(proxied){
		"OnlyNewBytesAreSent": checkOnlyNewBytesAreSent, "Outage": checkOutage, "HangingCommit": checkHangingCommit,
		"GrowthDuringRead": checkGrowthDuringRead, "ReplacedWhileOpen": checkReplacedWhileOpen,
		"KilledRolling": func(p proxied) { checkKilledWriter(p, true) },
		"KilledSingle":  func(p proxied) { checkKilledWriter(p, false) },
	})
}

// Grow adds data to the open file at name, and waits until the store shows size bytes.
func Grow(t testing.TB, store storage.Store, f storage.File, name string, data []byte, size int) {
	t.Helper()
	_, err := f.Write(data)
	testkit.Check(t, err, f.Flush())
	testkit.Eventually(t, "the store shows the new size", func() bool {
		entry, _ := store.Stat(t.Context(), name)
		return entry.Size == int64(size)
	})
}

// startFile creates the file with content, which the store then shows.
func (p proxied) startFile(content []byte) storage.File {
	f, err := p.store.Create(p.Context(), p.file)
	testkit.Check(p, err)
	Grow(p, p.store, f, p.file, content, len(content))
	return f
}

func checkOnlyNewBytesAreSent(p proxied) {
	content := Noise(object.PartSize + 3000)
	f := p.startFile(content[:object.PartSize+1])
	var sent, changes atomic.Int64
	p.proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			sent.Add(r.ContentLength)
			changes.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	Grow(p, p.store, f, p.file, content[object.PartSize+1:len(content)-1000], len(content)-1000)
	Grow(p, p.store, f, p.file, content[len(content)-1000:], len(content))
	testkit.Check(p, f.Close())
	if sent.Load() > 5000 || changes.Load() > 12 { // four for each, and any that a store makes us repeat
		p.Errorf("adding 3,000 bytes in two steps sent %d in %d requests", sent.Load(), changes.Load())
	}
	WantContent(p, p.store, p.file, content)
	if entries, err := p.store.List(p.Context(), p.dir); err != nil || len(entries) != 1 {
		p.Errorf("listed %v; error %v", entries, err)
	}
}

// checkOutage starts an outage at each request of a commit, which the store carries out without answering.
func checkOutage(p proxied) {
	for _, size := range []int{100, 5 << 20} {
		p.file += "x"
		content := Noise(size)
		f := p.startFile(content)
		for first := range int64(4) {
			var changes, refused atomic.Int64
			p.proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if refused.Load() == 0 && (r.Method == http.MethodHead || r.Method == http.MethodGet || changes.Add(1) <= first) {
					next.ServeHTTP(w, r)
					return
				}
				if refused.Add(1) == 1 {
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				_, _ = io.Copy(io.Discard, r.Body)
				w.WriteHeader(http.StatusForbidden)
			})
			testkit.Eventually(p, "four requests are refused", func() bool {
				content = append(content, byte(len(content)))
				_, err := f.Write(content[len(content)-1:])
				testkit.Check(p, err, f.Flush())
				return refused.Load() > 3
			})
			p.proxy.Set(nil)
			Grow(p, p.store, f, p.file, nil, len(content))
		}
		testkit.Check(p, f.Close())
		WantContent(p, p.store, p.file, content)
	}
}

func checkHangingCommit(p proxied) {
	f := p.startFile([]byte("a"))
	var hanging atomic.Bool
	release := make(chan struct{})
	p.proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		hanging.Store(true)
		<-release
		next.ServeHTTP(w, r)
	})
	for _, text := range []string{"b", "c"} {
		_, err := io.WriteString(f, text)
		testkit.Check(p, err, f.Flush())
		testkit.Eventually(p, "a commit hangs", hanging.Load)
	}
	close(release)
	testkit.Check(p, f.Close())
	WantContent(p, p.store, p.file, []byte("abc"))
}

func checkGrowthDuringRead(p proxied) {
	content := Noise(100_000)
	f := p.startFile(content)
	p.proxy.Set(cutAfter(5000))
	r, err := p.store.Open(p.Context(), p.file, 0, storage.ToEnd)
	testkit.Check(p, err)
	defer r.Close()
	p.proxy.Set(nil)
	Grow(p, p.store, f, p.file, []byte("more"), len(content)+4)
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, content) {
		p.Errorf("read %d bytes; error %v", len(got), err)
	}
	testkit.Check(p, f.Close())
}

func checkReplacedWhileOpen(p proxied) {
	for _, size := range []int{100, 5 << 20} {
		p.file += "x"
		f := p.startFile(Noise(size))
		testkit.Check(p, f.Sync())
		testkit.Check(p, p.store.Remove(p.Context(), p.file))
		testkit.Check(p, Write(p, p.store, p.file, []byte("another's")))
		_, err := io.WriteString(f, "more")
		if errors.Join(err, f.Close()) == nil {
			p.Error("the first writer got no error")
		}
		WantContent(p, p.store, p.file, []byte("another's"))
	}
}

// writerSettings names the variable that makes a test binary a writer, and holds its settings.
const writerSettings = "SPARKLOG_TEST_WRITER"

// copyInputToLog writes the lines of standard input to a log that it neither flushes nor closes.
func copyInputToLog(settings string) error {
	w, err := eventlog.NewWriter(context.Background(), conf.Empty().SetPairs(strings.Fields(settings)...), "app-1", "")
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<20)
	for err == nil && lines.Scan() {
		err = w.WriteLine(lines.Bytes())
	}
	return err
}

// checkKilledWriter follows another process's log, kills the process, and reads the log again from its start.
func checkKilledWriter(p proxied, rolling bool) {
	settings := fmt.Sprint("spark.eventLog.dir=", p.place.URL, " spark.eventLog.rolling.enabled=", rolling)
	for key, value := range p.place.Conf.All() {
		settings += " " + key + "=" + value
	}
	writer := exec.CommandContext(p.Context(), os.Args[0])
	writer.Env, writer.Stderr = append(os.Environ(), writerSettings+"="+settings), os.Stderr
	input, err := writer.StdinPipe()
	testkit.Check(p, err)
	testkit.Check(p, Write(p, p.store, path.Join(p.dir, ".directory"), nil))
	testkit.Check(p, writer.Start())

	f := follower{T: p.T, place: p.place}
	var written []byte
	for _, size := range []int{10, 300_000, 10} {
		line := fmt.Appendf(nil, `{"Event":"Note","text":"%s"}`+"\n", base64.StdEncoding.EncodeToString(Noise(size)))
		_, err := input.Write(line)
		testkit.Check(p, err)
		written = append(written, line...)
		testkit.Eventually(p, "the follower has read all that was written", func() bool {
			f.catchUp(eventlog.ErrNoMoreYet)
			return len(f.read) >= len(written)
		})
	}
	testkit.Check(p, writer.Process.Kill())
	_ = writer.Wait() // reports the kill

	second := follower{T: p.T, place: p.place}
	second.catchUp(eventlog.ErrNoMoreYet)
	if !bytes.Equal(f.read, written) || !bytes.Equal(second.read, written) {
		p.Errorf("of %d bytes, followed %d and found %d", len(written), len(f.read), len(second.read))
	}
	testkit.Check(p, second.reader.Log().Delete(p.Context()))
	if _, err := second.reader.Log().Refresh(p.Context()); !errors.Is(err, fs.ErrNotExist) {
		p.Errorf("after Delete: %v", err)
	}
}
