package remotetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/object"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

// RunObjects is [Run] for an object store at the URL server, and then the same
// store across a bad network. place returns a new directory at an endpoint.
func RunObjects(t *testing.T, traits storagetest.Traits, server string, place func(endpoint string) Place) {
	Run(t, traits, func(*testing.T) Place { return place(server) })
	runProxied(t, server, place, map[string]func(proxied){
		"ManyRollingLogs": checkManyRollingLogs, "BrokenReads": checkBrokenReads, "ReplacedDuringRead": checkReplacedDuringRead,
		"IgnoredRange": checkIgnoredRange, "BusyServer": checkBusyServer, "LostAnswers": checkLostAnswers,
		"TwoWriters": checkTwoWriters, "RejectedPart": checkRejectedPart,
	})
}

func runProxied(t *testing.T, server string, place func(endpoint string) Place, checks map[string]func(proxied)) {
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := proxied{T: t, proxy: NewProxy(t, server)}
			p.place = place(p.proxy.URL)
			p.store, p.dir = p.place.Open(t)
			p.file = path.Join(p.dir, "file")
			check(p)
		})
	}
}

type proxied struct {
	*testing.T
	proxy     *Proxy
	place     Place
	store     storage.Store
	dir, file string
}

func checkManyRollingLogs(p proxied) {
	const count = 40
	var writes errgroup.Group
	writes.SetLimit(4)
	for i := range count {
		for _, name := range []string{"events_1_app-%d", "appstatus_app-%d"} {
			writes.Go(func() error {
				return Write(p, p.store, path.Join(p.dir, fmt.Sprint("eventlog_v2_app-", i), fmt.Sprintf(name, i)), []byte("x"))
			})
		}
	}
	testkit.Check(p, writes.Wait())
	source, err := eventlog.OpenSource(p.Context(), p.place.URL, p.place.Conf)
	testkit.Check(p, err)
	defer source.Close()
	p.proxy.Set(nil)
	logs, skipped, err := source.List(p.Context())
	if requests := p.proxy.Set(nil); len(logs) != count || len(skipped) > 0 || err != nil || requests > 4 {
		p.Fatalf("%d requests found %d logs, skipping %v; error %v", requests, len(logs), skipped, err)
	}
	alone, err := logs[0].Refresh(p.Context())
	if err != nil || alone.Fingerprint() != logs[0].Fingerprint() {
		p.Errorf("a log is %+v among others and %+v alone; error %v", logs[0], alone, err)
	}
}

func checkBrokenReads(p proxied) {
	content := Noise(1 << 20)
	testkit.Check(p, Write(p, p.store, p.file, content))
	p.proxy.Set(nil)
	WantContent(p, p.store, p.file, content)
	if requests := p.proxy.Set(cutAfter(50_001)); requests != 1 {
		p.Errorf("an unbroken read took %d requests", requests)
	}
	WantContent(p, p.store, p.file, content)
	if requests := p.proxy.Set(nil); requests < 20 {
		p.Errorf("only %d requests: the connection did not break", requests)
	}
}

func checkReplacedDuringRead(p proxied) {
	content := Noise(100_000)
	testkit.Check(p, Write(p, p.store, p.file, content))
	testkit.Check(p, Write(p, p.store, p.file+".new", Noise(100_000)))
	p.proxy.Set(cutAfter(5000))
	r, err := p.store.Open(p.Context(), p.file, 0, storage.ToEnd)
	testkit.Check(p, err)
	defer r.Close()
	p.proxy.Set(nil)
	testkit.Check(p, p.store.Rename(p.Context(), p.file+".new", p.file))
	if got, err := io.ReadAll(r); !errors.Is(err, remote.ErrReplaced) || !bytes.HasPrefix(content, got) {
		p.Errorf("read %d bytes; error %v", len(got), err)
	}
}

func checkIgnoredRange(p proxied) {
	testkit.Check(p, Write(p, p.store, p.file, []byte("0123456789")))
	p.proxy.Set(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, "0123456789") })
	_, err := p.store.Open(p.Context(), p.file, 4, storage.ToEnd)
	WantError(p, err, "asked for bytes from 4", "/file")
}

func checkBusyServer(p proxied) {
	p.proxy.Set(failEveryOther(false, false))
	testkit.Check(p, Write(p, p.store, p.file, []byte("x")))
	WantContent(p, p.store, p.file, []byte("x"))
	if entries, err := p.store.List(p.Context(), p.dir); err != nil || len(entries) != 1 {
		p.Errorf("listed %v; error %v", entries, err)
	}
}

func checkLostAnswers(p proxied) {
	p.proxy.Set(failEveryOther(true, true))
	for _, size := range []int{1, object.PartSize + 1} {
		content := Noise(size)
		testkit.Check(p, Write(p, p.store, p.file+".new", content))
		testkit.Check(p, p.store.Rename(p.Context(), p.file+".new", p.file))
		WantContent(p, p.store, p.file, content)
	}
}

func checkTwoWriters(p proxied) {
	slow, err := p.store.Create(p.Context(), p.file)
	testkit.Check(p, err)
	_, err = io.WriteString(slow, "slow")
	testkit.Check(p, err)
	fastErr := Write(p, p.store, p.file, []byte("fast"))
	winner, loserErr := "fast", slow.Close()
	if loserErr == nil {
		winner, loserErr = "slow", fastErr
	}
	if !errors.Is(loserErr, fs.ErrExist) {
		p.Errorf("the other writer got %v", loserErr)
	}
	WantContent(p, p.store, p.file, []byte(winner))
}

// What follows a lost part must never be stored as if it were the whole file.
func checkRejectedPart(p proxied) {
	f, err := p.store.Create(p.Context(), p.file)
	testkit.Check(p, err)
	p.proxy.Set(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusForbidden)
	})
	if _, err = f.Write(Noise(object.PartSize + 1)); !errors.Is(err, fs.ErrPermission) {
		p.Errorf("Write gave %v", err)
	}
	p.proxy.Set(nil)
	_, _ = io.WriteString(f, "more")
	WantError(p, f.Close(), "403", "/file")
	if entry, _ := p.store.Stat(p.Context(), p.file); entry.Size > 0 {
		p.Errorf("stored %+v", entry)
	}
}
