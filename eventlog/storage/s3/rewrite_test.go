package s3_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sparklog/sparklog/eventlog/storage/internal/remotetest"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestAnOpenFileIsStoredAsItGrows(t *testing.T) { remotetest.RunRewrites(t, server(t), place) }

// growPastOnePart stores a file in steps: new, replaced whole, and with its start kept.
func growPastOnePart(t *testing.T, p remotetest.Place) {
	p.Conf.Set("spark.eventLog.uploadInterval", "1ms")
	store, dir := p.Open(t)
	f, err := store.Create(t.Context(), dir+"/a")
	testkit.Check(t, err)
	content, size := remotetest.Noise(5<<20+1), 0
	for _, step := range []int{1, 5<<20 - 1, 1} {
		remotetest.Grow(t, store, f, dir+"/a", content[size:size+step], size+step)
		size += step
	}
	testkit.Check(t, f.Close())
	remotetest.WantContent(t, store, dir+"/a", content)
}

func TestAFileGrowsOnAStoreThatCannotCopyParts(t *testing.T) {
	growPastOnePart(t, place(serve(t, plainService(t))))
}

func TestEncryptionCarriesToEveryRequestOfAGrowingFile(t *testing.T) {
	const sse = "X-Amz-Server-Side-Encryption"
	for algorithm, key := range map[string]string{"SSE-KMS": "alias/logs", "SSE-C": strings.Repeat("A", 43) + "="} {
		var copies atomic.Int64
		proxy := remotetest.NewProxy(t, fakeServer(t))
		proxy.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			query, isCopy := r.URL.Query(), r.Header.Get("X-Amz-Copy-Source") != ""
			var want []string
			switch {
			case algorithm == "SSE-KMS" && (query.Has("uploads") || r.Method == http.MethodPut && !query.Has("uploadId")):
				want = []string{sse + "-Aws-Kms-Key-Id"}
			case algorithm == "SSE-C" && isCopy:
				want = []string{sse + "-Customer-Key", "X-Amz-Copy-Source-Server-Side-Encryption-Customer-Key"}
			case algorithm == "SSE-C" && r.URL.Path != "/logs":
				want = []string{sse + "-Customer-Key"}
			}
			for _, header := range want {
				if r.Header.Get(header) != key {
					t.Errorf("%s %s lacks %s", r.Method, r.URL, header)
				}
			}
			if isCopy {
				copies.Add(1)
			}
			next.ServeHTTP(w, r)
		})
		p := place(proxy.URL)
		p.Conf.SetPairs(s3a+"encryption.algorithm="+algorithm, s3a+"encryption.key="+key)
		growPastOnePart(t, p)
		if copies.Load() != 1 {
			t.Errorf("%s: %d copies", algorithm, copies.Load())
		}
	}
}
