package remotetest

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// ListKeys is the listing of a test server: up to limit keys and common prefixes
// that start with prefix and come after the token.
func ListKeys[T any](objects map[string]T, prefix, delimiter, token string, limit int) (keys, prefixes []string, next string) {
	last := token
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		rest, ok := strings.CutPrefix(key, prefix)
		child, _, deeper := strings.Cut(rest, "/")
		if deeper = deeper && delimiter != ""; deeper {
			key = prefix + child + "/"
		}
		switch {
		case !ok || key <= last:
			continue
		case len(keys)+len(prefixes) == limit:
			return keys, prefixes, last
		case deeper:
			prefixes = append(prefixes, key)
		default:
			keys = append(keys, key)
		}
		last = key
	}
	return keys, prefixes, ""
}

// OneAtATime runs a test server's handler under mu, which a slow client never holds.
func OneAtATime(mu *sync.Mutex, handle func(w http.ResponseWriter, r *http.Request, body []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		answer := httptest.NewRecorder()
		mu.Lock()
		handle(answer, r, body)
		mu.Unlock()
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}
}
