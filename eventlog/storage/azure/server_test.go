package azure_test

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
)

// service is the container "logs" of the account "spark". Its copies stay
// pending until they have been asked about.
type service struct {
	mu       sync.Mutex
	blobs    map[string]*stored
	blocks   map[string][]byte // by blob and id
	versions int
}

type stored struct {
	data     []byte
	etag     string
	modified time.Time
	metadata map[string]string
}

const containerPath = "/spark/logs"

func fakeHandler() http.Handler {
	s := &service{blobs: map[string]*stored{}, blocks: map[string][]byte{}}
	return remotetest.OneAtATime(&s.mu, s.serve)
}

func fakeServer(t testing.TB) string {
	server := httptest.NewServer(fakeHandler())
	t.Cleanup(server.Close)
	return server.URL
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
}

func (s *service) serve(w http.ResponseWriter, r *http.Request, body []byte) {
	name, query := strings.TrimPrefix(r.URL.Path, containerPath+"/"), r.URL.Query()
	switch b := s.blobs[name]; {
	case !strings.HasPrefix(r.URL.Path, containerPath):
		refuse(w, http.StatusNotFound, "ContainerNotFound")
	case query.Get("comp") == "list":
		s.list(w, query)
	case query.Get("comp") == "block":
		s.blocks[name+query.Get("blockid")] = body
		w.WriteHeader(http.StatusCreated)
	case r.Header.Get("X-Ms-Copy-Source") != "":
		source, _ := url.Parse(r.Header.Get("X-Ms-Copy-Source"))
		s.keep(w, r, name, s.blobs[strings.TrimPrefix(source.Path, containerPath+"/")].data)
		w.Header().Set("X-Ms-Copy-Status", "pending")
		w.WriteHeader(http.StatusAccepted)
	case r.Method == http.MethodPut:
		s.commit(w, r, name, body)
	case b == nil:
		refuse(w, http.StatusNotFound, "BlobNotFound")
	case r.Method == http.MethodDelete:
		delete(s.blobs, name)
		w.WriteHeader(http.StatusAccepted)
	default:
		for key, value := range b.metadata {
			w.Header().Set("X-Ms-Meta-"+key, value)
		}
		w.Header().Set("Etag", b.etag)
		w.Header().Set("X-Ms-Copy-Status", "success")
		r.Header.Set("Range", r.Header.Get("X-Ms-Range"))
		http.ServeContent(w, r, "", b.modified, bytes.NewReader(b.data))
	}
}

func (s *service) keep(w http.ResponseWriter, r *http.Request, name string, data []byte) {
	s.versions++
	b := &stored{data: data, etag: fmt.Sprintf(`"%d"`, s.versions), modified: time.Now(), metadata: map[string]string{}}
	for header := range r.Header {
		if key, ok := strings.CutPrefix(header, "X-Ms-Meta-"); ok {
			b.metadata[strings.ToLower(key)] = r.Header.Get(header)
		}
	}
	s.blobs[name] = b
	w.Header().Set("Etag", b.etag)
}

func (s *service) commit(w http.ResponseWriter, r *http.Request, name string, body []byte) {
	old, version := s.blobs[name], r.Header.Get("If-Match")
	if old != nil && r.Header.Get("If-None-Match") == "*" {
		refuse(w, http.StatusConflict, "BlobAlreadyExists")
		return
	}
	if version != "" && (old == nil || old.etag != version) {
		refuse(w, http.StatusPreconditionFailed, "ConditionNotMet")
		return
	}
	var list struct{ Latest []string }
	_ = xml.Unmarshal(body, &list)
	var data []byte
	for _, id := range list.Latest {
		data = append(data, s.blocks[name+id]...)
	}
	s.keep(w, r, name, data)
	w.WriteHeader(http.StatusCreated)
}

func (s *service) list(w http.ResponseWriter, query url.Values) {
	limit, _ := strconv.Atoi(query.Get("maxresults"))
	names, prefixes, next := remotetest.ListKeys(s.blobs, query.Get("prefix"), query.Get("delimiter"), query.Get("marker"),
		cmp.Or(limit, 1000))
	fmt.Fprint(w, "<EnumerationResults><Blobs>")
	for _, name := range names {
		b := s.blobs[name]
		fmt.Fprintf(w, "<Blob><Name>%s</Name><Properties><Last-Modified>%s</Last-Modified>"+
			"<Content-Length>%d</Content-Length></Properties><Metadata>",
			html.EscapeString(name), b.modified.UTC().Format(http.TimeFormat), len(b.data))
		for key, value := range b.metadata {
			fmt.Fprintf(w, "<%s>%s</%[1]s>", key, value)
		}
		fmt.Fprint(w, "</Metadata></Blob>")
	}
	for _, prefix := range prefixes {
		fmt.Fprintf(w, "<BlobPrefix><Name>%s</Name></BlobPrefix>", html.EscapeString(prefix))
	}
	fmt.Fprintf(w, "</Blobs><NextMarker>%s</NextMarker></EnumerationResults>", html.EscapeString(next))
}
