package pages_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/web"
)

var keysAtOnce = flag.Int("keys", 200, "how many keys of a log get an extreme number together; 1 tries each alone")

// replaceNumbers copies a decoded line, with each number, quoted or not, as replace gives it for its key.
func replaceNumbers(key string, value any, replace func(key, number string) string) any {
	switch v := value.(type) {
	case map[string]any:
		changed := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			changed[name] = replaceNumbers(name, v[name], replace)
		}
		return changed
	case []any:
		changed := make([]any, len(v))
		for i := range v {
			changed[i] = replaceNumbers(key, v[i], replace)
		}
		return changed
	case json.Number:
		return json.Number(replace(key, string(v)))
	case string:
		if _, err := strconv.Atoi(v); err == nil {
			return replace(key, v)
		}
	}
	return value
}

func eventsWith(t *testing.T, lines []map[string]any, replace func(key, number string) string) (all []events.Event) {
	for _, line := range lines {
		text, err := json.Marshal(replaceNumbers("", line, replace))
		testkit.Check(t, err)
		if event, err := events.NewDecoder().Decode(text); err == nil {
			all = append(all, event)
		}
	}
	return all
}

// oneOfEachAnswer returns the first and last address of each kind of page, and those of the API.
func oneOfEachAnswer(s *fakeProvider) []string {
	first, last := map[string]string{}, map[string]string{}
	for _, address := range everyPage(s) {
		kind, _, _ := strings.Cut(address, "?")
		last[kind+strconv.FormatBool(kind == address)] = address
		if first[kind] == "" {
			first[kind] = address
		}
	}
	addresses := append(slices.Collect(maps.Values(first)), slices.Collect(maps.Values(last))...)
	id := s.list[0].ID
	addresses = append(addresses, "/", "/fleet/?period=all", "/history/"+id+"/findings/", "/history/"+id+"/compare/?with="+id)
	for _, path := range []string{"", "jobs", "stages?details=true&withSummaries=true", "allexecutors", "storage/rdd", "sql"} {
		addresses = append(addresses, "/api/v1/applications/"+id+"/"+path)
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

func TestExtremeNumbersBreakNoAnswer(t *testing.T) {
	t.Parallel()
	for _, name := range variedSamples {
		lines, found := sampleLines(t, name), map[string]bool{}
		eventsWith(t, lines, func(key, number string) string { found[key] = true; return number })
		// Ids are changed apart from the figures, which would otherwise reach no page.
		isID := func(key string) bool { return strings.Contains(key, "ID") || strings.Contains(key, "Id") }
		figures := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), isID)
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(key string) bool { return !isID(key) })
		for _, keys := range slices.AppendSeq(slices.Collect(slices.Chunk(figures, *keysAtOnce)), slices.Chunk(ids, *keysAtOnce)) {
			// Each number gets the next of these, and 0 leaves it as it is.
			for _, extremes := range [][]int64{{math.MaxInt64}, {math.MinInt64, math.MaxInt64, 0}, {0, 1 << 40, math.MinInt64}} {
				var n int
				s := providerOf(eventsWith(t, lines, func(key, number string) string {
					if !slices.Contains(keys, key) {
						return number
					}
					n++
					if extreme := extremes[n%len(extremes)]; extreme != 0 {
						return fmt.Sprint(extreme)
					}
					return number
				})...)
				handler := web.New(s, web.Options{Logger: quiet})
				for _, address := range oneOfEachAnswer(s) {
					checkAnswer(t, handler, address, fmt.Sprintf("%s with %q as %d", name, keys, extremes))
				}
			}
		}
	}
}

func TestExtremeParametersBreakNoAnswer(t *testing.T) {
	t.Parallel()
	s := providerOf(eventsWith(t, sampleLines(t, variedSamples[0]), func(_, number string) string { return number })...)
	stage := "/api/v1/applications/" + s.list[0].ID + "/stages/0/0/"
	addresses := append(oneOfEachAnswer(s), stage+"taskList", stage+"taskTable?columnNameToSort=ID", "/api/sparklog/fleet")
	handler := web.New(s, web.Options{Logger: quiet})
	for _, format := range []string{
		"page=%[1]d&tasks.page=%[1]d&limit=%[1]d", "from=%[1]d&to=%[2]d", "from=%[1]d", "node=%[1]d", "task=%[1]d",
		"offset=%[1]d&start=%[1]d&length=%[1]d", "offset=1&start=1&length=%[1]d",
	} {
		for _, n := range []int64{math.MinInt64, math.MaxInt32, math.MaxInt64} {
			for _, address := range addresses {
				path, query, _ := strings.Cut(address, "?")
				checkAnswer(t, handler, path+"?"+query+"&"+fmt.Sprintf(format, n, ^n), "a sample")
			}
		}
	}
}

func checkAnswer(t *testing.T, handler http.Handler, address, log string) {
	t.Helper()
	reply := httptest.NewRecorder()
	err := panics.Run(address, func() { handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, address, nil)) })
	if err != nil || reply.Code >= http.StatusInternalServerError || reply.Body.Len() > 10*maxWeight {
		t.Errorf("%s of %s: status %d, %d bytes: %v", address, log, reply.Code, reply.Body.Len(), err)
	}
}
