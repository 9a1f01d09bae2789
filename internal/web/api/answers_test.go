package api_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

func serve(t testing.TB, source string) http.Handler {
	server, err := historyserver.New(t.Context(), historyserver.Config{Sources: []string{source}, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	<-server.Listed()
	return server
}

func get(server http.Handler, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost/api/v1/"+path, nil))
	return reply
}

// varies stands, in a recorded answer, for a value that depends on the clock or on file times.
const varies = "<any>"

// Spark fills these lists from hash tables.
var unordered = []string{"successJobIds", "failedJobIds", "runningJobIds", "blacklistedInStages", "excludedInStages",
	"dataDistribution", "partitions", "executors"}

// align returns got with want's varying values, after sorting the unordered lists of both.
func align(key string, want, got any) any {
	switch want := want.(type) {
	case string:
		if want == varies && got != nil {
			return varies
		}
	case map[string]any:
		got, _ := got.(map[string]any)
		for name, value := range got {
			got[name] = align(name, want[name], value)
		}
	case []any:
		got, _ := got.([]any)
		if slices.Contains(unordered, key) {
			byText := func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
			slices.SortFunc(want, byText)
			slices.SortFunc(got, byText)
		}
		for i := range min(len(want), len(got)) {
			got[i] = align("", want[i], got[i])
		}
	}
	return got
}

func TestEveryAnswerIsThatOfSparksHistoryServer(t *testing.T) {
	file, err := os.Open(logtest.Testdata("answers.jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	server, asked := serve(t, logtest.Testdata("logs")), 0
	for answers := json.NewDecoder(text); answers.More(); asked++ {
		var want struct {
			Path   string
			Status int
			Body   any
		}
		if err := answers.Decode(&want); err != nil {
			t.Fatal(err)
		}
		reply := get(server, want.Path)
		if reply.Code != want.Status {
			t.Errorf("%s: status %d, want %d", want.Path, reply.Code, want.Status)
		} else if reply.Code == http.StatusOK {
			var got any
			if err := json.Unmarshal(reply.Body.Bytes(), &got); err != nil {
				t.Fatalf("%s: %v", want.Path, err)
			}
			if got = align("", want.Body, got); !reflect.DeepEqual(want.Body, got) {
				t.Errorf("%s (-Spark +ours):\n%.2000s", want.Path, cmp.Diff(want.Body, got))
			}
		}
	}
	if asked < 600 {
		t.Errorf("only %d answers were compared", asked)
	}
}
