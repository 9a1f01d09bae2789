package gcs_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
)

// service is the bucket "logs" behind the JSON API. It uses the liberties that
// GCS has: it keeps only some of a large chunk, and copies in two steps.
type service struct {
	mu          sync.Mutex
	objects     map[string]*stored
	uploads     []*stored
	generations int
}

type stored struct {
	Name       string            `json:"name"`
	Size       int               `json:"size,string"`
	Updated    time.Time         `json:"updated"`
	Generation int               `json:"generation,string"`
	Metadata   map[string]string `json:"metadata"`

	data     []byte
	replaces string // the generation that the object must have, if any
}

type reply map[string]any

func fakeServer(t testing.TB) string {
	s, mux := &service{objects: map[string]*stored{}}, http.NewServeMux()
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"GET /storage/v1/b/logs/o":                                  s.list,
		"GET /storage/v1/b/logs/o/{key}":                            s.head,
		"GET /download/storage/v1/b/logs/o/{key}":                   s.get,
		"DELETE /storage/v1/b/logs/o/{key}":                         s.delete,
		"POST /storage/v1/b/logs/o/{key}/rewriteTo/b/logs/o/{copy}": s.rewrite,
		"POST /storage/v1/b/logs/o/{key}/compose":                   s.compose,
		"POST /upload/storage/v1/b/logs/o":                          s.start,
		"PUT /session/{id}":                                         s.put,
	} {
		mux.HandleFunc(pattern, remotetest.OneAtATime(&s.mu, func(w http.ResponseWriter, r *http.Request, body []byte) {
			if key := r.PathValue("key"); key != "" && s.objects[key] == nil {
				refuse(w, http.StatusNotFound, "No such object")
				return
			}
			handle(w, r, body)
		}))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func send(w http.ResponseWriter, v any) { _ = json.NewEncoder(w).Encode(v) }

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	send(w, reply{"error": reply{"code": status, "message": message}})
}

func (s *service) keep(o *stored) {
	s.generations++
	o.Size, o.Updated, o.Generation = len(o.data), time.Now(), s.generations
	s.objects[o.Name] = o
}

func (s *service) list(w http.ResponseWriter, r *http.Request, _ []byte) {
	limit, _ := strconv.Atoi(r.FormValue("maxResults"))
	keys, prefixes, next := remotetest.ListKeys(s.objects, r.FormValue("prefix"), r.FormValue("delimiter"), r.FormValue("pageToken"),
		cmp.Or(limit, 1000))
	var items []*stored
	for _, key := range keys {
		items = append(items, s.objects[key])
	}
	send(w, reply{"items": items, "prefixes": prefixes, "nextPageToken": next})
}

func (s *service) head(w http.ResponseWriter, r *http.Request, _ []byte) {
	send(w, s.objects[r.PathValue("key")])
}

func (s *service) get(w http.ResponseWriter, r *http.Request, _ []byte) {
	o := s.objects[r.PathValue("key")]
	w.Header().Set("X-Goog-Generation", strconv.Itoa(o.Generation))
	http.ServeContent(w, r, "", o.Updated, bytes.NewReader(o.data))
}

func (s *service) delete(w http.ResponseWriter, r *http.Request, _ []byte) {
	delete(s.objects, r.PathValue("key"))
	w.WriteHeader(http.StatusNoContent)
}

func (s *service) rewrite(w http.ResponseWriter, r *http.Request, _ []byte) {
	if r.FormValue("rewriteToken") == "" {
		send(w, reply{"done": false, "rewriteToken": "half"})
		return
	}
	s.keep(&stored{Name: r.PathValue("copy"), data: s.objects[r.PathValue("key")].data})
	send(w, reply{"done": true})
}

func (s *service) generationOf(key string) string {
	return strconv.Itoa(cmp.Or(s.objects[key], &stored{}).Generation)
}

func (s *service) compose(w http.ResponseWriter, r *http.Request, body []byte) {
	var request struct {
		SourceObjects []struct{ Name, Generation string }
		Destination   stored
	}
	_ = json.Unmarshal(body, &request)
	made := &request.Destination
	made.Name = r.PathValue("key")
	if r.FormValue("ifGenerationMatch") != s.generationOf(made.Name) {
		refuse(w, http.StatusPreconditionFailed, "Precondition Failed")
		return
	}
	for _, source := range request.SourceObjects {
		if source.Generation != s.generationOf(source.Name) {
			refuse(w, http.StatusNotFound, "No such object")
			return
		}
		made.data = append(made.data, s.objects[source.Name].data...)
	}
	s.keep(made)
	send(w, made)
}

func (s *service) start(w http.ResponseWriter, r *http.Request, body []byte) {
	o := &stored{replaces: r.FormValue("ifGenerationMatch")}
	_ = json.Unmarshal(body, o)
	w.Header().Set("Location", fmt.Sprintf("http://%s/session/%d", r.Host, len(s.uploads)))
	s.uploads = append(s.uploads, o)
}

func (s *service) put(w http.ResponseWriter, r *http.Request, body []byte) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	o := s.uploads[id]
	span, total, _ := strings.Cut(r.Header.Get("Content-Range"), "/")
	var first int
	_, _ = fmt.Sscanf(span, "bytes %d-", &first)
	if first > len(o.data) || total == "*" && len(body)%(256<<10) != 0 {
		refuse(w, http.StatusBadRequest, "Invalid request")
		return
	}
	body = body[:min(len(body), 5<<20)]
	o.data = append(o.data, body[min(len(o.data)-first, len(body)):]...)
	switch {
	case o.Generation != 0:
		send(w, o)
	case total != strconv.Itoa(len(o.data)):
		w.Header().Set("Range", fmt.Sprint("bytes=0-", len(o.data)-1))
		w.WriteHeader(http.StatusPermanentRedirect)
	case r.Header.Get("X-Goog-Hash") != hashOf(o.data):
		refuse(w, http.StatusBadRequest, "Provided CRC32C doesn't match")
	case o.replaces != "" && o.replaces != s.generationOf(o.Name):
		refuse(w, http.StatusPreconditionFailed, "Precondition Failed")
	default:
		s.keep(o)
		send(w, o)
	}
}

func hashOf(data []byte) string {
	sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return "crc32c=" + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum))
}
