package remotetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
)

// sample is a log of real Spark's, from the directory of a back end's package.
const sample = "../../../testdata/logs/local-1798896085886"

// checkLog writes a real log in bursts while a reader follows it.
func checkLog(t *testing.T, p Place, rolling, appends bool) {
	burst, err := os.ReadFile(sample)
	testkit.Check(t, err)
	c := p.Conf.Clone().SetPairs("spark.eventLog.dir="+p.URL, fmt.Sprint("spark.eventLog.rolling.enabled=", rolling),
		"spark.eventLog.rolling.maxFileSize=2m")
	w, err := eventlog.NewWriter(t.Context(), c, "app-1", "")
	testkit.Check(t, err)

	f := follower{T: t, place: p}
	var written []byte
	for range 9 {
		for line := range bytes.Lines(burst) {
			testkit.Check(t, w.WriteLine(bytes.TrimSuffix(line, []byte("\n"))))
		}
		testkit.Check(t, w.Flush())
		written = append(written, burst...)
		if appends || rolling {
			f.catchUp(eventlog.ErrNoMoreYet)
		}
		if !bytes.HasPrefix(written, f.read) || appends && len(f.read) < len(written) || rolling && len(written)-len(f.read) > 2<<20 {
			t.Fatalf("followed %d bytes of %d", len(f.read), len(written))
		}
	}
	testkit.Check(t, w.Close())
	f.catchUp(io.EOF)
	if !bytes.Equal(f.read, written) {
		t.Errorf("followed %d bytes that are not the %d written", len(f.read), len(written))
	}
	if log := f.reader.Log(); log.InProgress || rolling && len(log.Parts) != 3 {
		t.Errorf("ended with %+v", log)
	}
	testkit.Check(t, f.reader.Log().Delete(t.Context()))
	// SeaweedFS goes on listing the emptied directory, which a scan must not mind.
	logs, skipped, err := f.source.List(t.Context())
	if len(logs)+len(skipped) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) { // a directory can go with its last object
		t.Errorf("deleting the log left %v and %v; error %v", logs, skipped, err)
	}
}

type follower struct {
	*testing.T
	place       Place
	source      *eventlog.Source
	reader      *eventlog.Reader
	fingerprint string
	read        []byte
}

// catchUp reads all there is, if a rescan shows a change, as a history server does.
func (f *follower) catchUp(want error) {
	f.Helper()
	if f.source == nil {
		var err error
		f.source, err = eventlog.OpenSource(f.Context(), f.place.URL, f.place.Conf)
		testkit.Check(f, err)
		f.Cleanup(func() { _ = f.source.Close() })
	}
	logs, _, err := f.source.List(f.Context())
	testkit.Check(f, err)
	if len(logs) == 0 || logs[0].Fingerprint() == f.fingerprint {
		return
	}
	f.fingerprint = logs[0].Fingerprint()
	if f.reader == nil {
		f.reader = logs[0].NewReader(f.Context())
		f.Cleanup(func() { _ = f.reader.Close() })
	}
	for buf := make([]byte, 1<<20); ; {
		chunk, err := f.reader.Read(buf)
		if errors.Is(err, want) {
			return
		}
		if err != nil || len(chunk.Problems) > 0 {
			f.Fatalf("after %d bytes: %v %v", len(f.read), err, chunk.Problems)
		}
		f.read = append(f.read, chunk.Data...)
	}
}
