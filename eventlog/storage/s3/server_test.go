package s3_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/sparklog/sparklog/internal/testkit"
)

func fakeServer(t testing.TB) string { return serve(t, withPartCopies(plainService(t))) }

func serve(t testing.TB, service http.Handler) string {
	s := httptest.NewServer(service)
	t.Cleanup(s.Close)
	return s.URL
}

// plainService is the bucket "logs" on a store that cannot copy into a part.
func plainService(t testing.TB) http.Handler {
	backend := s3mem.New()
	testkit.Check(t, backend.CreateBucket("logs"))
	return gofakes3.New(backend).Server()
}

// withPartCopies adds UploadPartCopy to a service.
func withPartCopies(service http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		source := r.Header.Get("X-Amz-Copy-Source")
		if source == "" || !r.URL.Query().Has("partNumber") {
			service.ServeHTTP(w, r)
			return
		}
		get, got := httptest.NewRequestWithContext(r.Context(), http.MethodGet, "/"+source, nil), httptest.NewRecorder()
		get.Header.Set("Range", r.Header.Get("X-Amz-Copy-Source-Range"))
		service.ServeHTTP(got, get)
		if got.Header().Get("ETag") != r.Header.Get("X-Amz-Copy-Source-If-Match") {
			w.WriteHeader(http.StatusPreconditionFailed)
			return
		}
		put := httptest.NewRequestWithContext(r.Context(), http.MethodPut, r.URL.String(), bytes.NewReader(got.Body.Bytes()))
		put.Header.Set("Content-Length", strconv.Itoa(got.Body.Len()))
		stored := httptest.NewRecorder()
		service.ServeHTTP(stored, put)
		w.WriteHeader(stored.Code)
		fmt.Fprintf(w, "<CopyPartResult><ETag>%s</ETag></CopyPartResult>", stored.Header().Get("ETag"))
	})
}
