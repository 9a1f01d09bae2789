package historyserver_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A harness is a history server on loopback, and what it has logged.
type harness struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	messages bytes.Buffer
}

// serveSources returns once the sources have been listed.
func serveSources(t *testing.T, sources []string, settings ...string) *harness {
	t.Helper()
	h := &harness{t: t}
	history, err := historyserver.New(t.Context(), historyserver.Config{
		Sources: sources, Conf: conf.Empty().SetPairs(settings...), Logger: slog.New(slog.NewTextHandler(h, nil)),
	})
	testkit.Check(t, err)
	server := httptest.NewServer(history)
	t.Cleanup(func() {
		server.Close()
		testkit.Check(t, history.Close())
	})
	h.url = server.URL
	<-history.Listed()
	return h
}

func serveDirectory(t *testing.T, dir string, settings ...string) *harness {
	t.Helper()
	return serveSources(t, []string{dir}, settings...)
}

func (h *harness) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.messages.Write(p)
}

func (h *harness) logged() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.messages.String()
}

type reply struct {
	status int
	header http.Header
	body   string
}

// ask follows no redirect, but waits out a page of progress, which a busy machine may show
// for any log. Each header is written "Name: value".
func (h *harness) ask(path string, headers ...string) (r reply) {
	h.t.Helper()
	testkit.Eventually(h.t, path+" is read", func() bool {
		r = h.askOnce(path, headers)
		return r.status != http.StatusAccepted
	})
	return r
}

func (h *harness) askOnce(path string, headers []string) reply {
	h.t.Helper()
	request, err := http.NewRequestWithContext(h.t.Context(), http.MethodGet, h.url+path, nil)
	testkit.Check(h.t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	testkit.Check(h.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Check(h.t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// expect returns the body of an answer that must have a status.
func (h *harness) expect(status int, path string, headers ...string) string {
	h.t.Helper()
	r := h.ask(path, headers...)
	if r.status != status {
		h.t.Errorf("%s with %q: status %d, want %d: %.200s", path, headers, r.status, status, r.body)
	}
	return r.body
}

// listed returns the applications' ids, sorted, with spaces between.
func (h *harness) listed(headers ...string) string {
	h.t.Helper()
	var list []struct{ ID string }
	testkit.Check(h.t, json.Unmarshal([]byte(h.expect(http.StatusOK, "/api/v1/applications", headers...)), &list))
	var ids []string
	for _, app := range list {
		ids = append(ids, app.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %.2000s", part, text)
		}
	}
}

func saveFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	testkit.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// A tinyLog is an application with no jobs.
type tinyLog struct {
	id, attempt, user string
	settings          map[string]string
	start             time.Time // by default, a moment in 2023
	unfinished        bool
}

func (l tinyLog) String() string {
	start := int64(1700000000000)
	if !l.start.IsZero() {
		start = l.start.UnixMilli()
	}
	settings := []byte("{}")
	if l.settings != nil {
		settings, _ = json.Marshal(l.settings)
	}
	text := fmt.Sprintf(`{"Event":"SparkListenerEnvironmentUpdate","JVM Information":{},"Spark Properties":%s,`+
		`"System Properties":{},"Classpath Entries":{}}
{"Event":"SparkListenerApplicationStart","App Name":"name of %s","App ID":%[2]q,"Timestamp":%d,"User":%q,"App Attempt ID":%q}
`, settings, l.id, start, l.user, l.attempt)
	if l.unfinished {
		return text
	}
	return text + fmt.Sprintf(`{"Event":"SparkListenerApplicationEnd","Timestamp":%d}`+"\n", start+1)
}
