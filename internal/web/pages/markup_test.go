package pages_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
)

// markup leaves each context that a page puts text in, and then calls ran.
const markup = `"'><img src=x onerror=ran()></pre></text></title></svg><script>ran()</script>`

// sampleLines returns the lines of a sample log, decoded.
func sampleLines(t testing.TB, name string) (lines []map[string]any) {
	t.Helper()
	log, err := eventlog.OpenLog(t.Context(), filepath.Join(sampleLogs, name), nil)
	testkit.Check(t, err)
	defer log.Close()
	reader := log.NewLineReader(t.Context())
	defer reader.Close()
	for {
		line, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return lines
		}
		testkit.Check(t, err)
		decoder := json.NewDecoder(bytes.NewReader(line.Text))
		decoder.UseNumber()
		lines = append(lines, nil)
		testkit.Check(t, decoder.Decode(&lines[len(lines)-1]))
	}
}

// variedSamples have among them every kind of page.
var variedSamples = []string{
	"eventlog_v2_local-1798896146689", "app-20270102132406-0000.snappy", "local-1798896215175.lz4", "local-1798896085886",
}

// logsWithMarkup returns a directory of logs with markup in every string, but for
// the names and numbers without which an event would no longer reach a page.
func logsWithMarkup(t testing.TB) string {
	dir := t.TempDir()
	for i, name := range variedSamples {
		var log bytes.Buffer
		for _, line := range sampleLines(t, name) {
			if line["Event"] == "SparkListenerApplicationStart" {
				line["App Attempt ID"] = "first"
			}
			testkit.Check(t, json.NewEncoder(&log).Encode(withMarkup("", line)))
		}
		log.WriteString(markup + "\n")
		testkit.Check(t, os.WriteFile(filepath.Join(dir, `<img src=x onerror=ran()>`+strconv.Itoa(i)), log.Bytes(), 0o600))
	}
	testkit.Check(t, os.WriteFile(filepath.Join(dir, `<img src=x onerror=ran()>`), []byte(markup), 0o600))
	return dir
}

func withMarkup(key string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		for name, inner := range v {
			v[name] = withMarkup(name, inner)
		}
		switch key {
		case "Log Urls":
			v[markup], v["script"], v["web"] = "javascript:ran()", "JavaScript:ran()", "http://127.0.0.1/"+markup
		case "Spark Properties", "System Properties", "Classpath Entries", "modifiedConfigs", "Attributes":
			v[markup] = strings.Repeat(markup, 10)
		}
	case []any:
		for i := range v {
			v[i] = withMarkup(key, v[i])
		}
	case string:
		_, notANumber := strconv.ParseFloat(v, 64)
		switch {
		case key == "Scope":
			scope, _ := json.Marshal(map[string]string{"name": markup})
			return string(scope)
		case key == "Block ID", key == "nodeName":
			return v + markup
		case key == "Executor ID", notANumber != nil &&
			!slices.Contains([]string{"Event", "Reason", "Result", "metricType", "Metadata", "timestamp", "errorMessage"}, key),
			key == "errorMessage" && v != "":
			return markup + v
		}
	}
	return value
}

func TestMarkupInALogStaysText(t *testing.T) {
	t.Parallel()
	kinds := map[string]bool{}
	crawl(t, serveLogs(t, logsWithMarkup(t)), "/", func(d document) {
		if strings.Contains(textOf(d.root), "<img src=x") {
			kinds[kindOf(d.address)] = true
		}
		if len(elements(d.root, "script")) > 1 || len(elements(d.root, "img")) > 1 {
			t.Errorf("%s has an element from the log", d.address)
		}
		for _, node := range elements(d.root, "*") {
			for _, a := range node.Attr {
				if strings.HasPrefix(a.Key, "on") || a.Key == "style" ||
					a.Key == "href" && !hasAnyPrefix(a.Val, "/", "?", "#content", "http://") {
					t.Errorf("%s has the attribute %s=%q", d.address, a.Key, a.Val)
				}
			}
		}
		if policy := d.Header().Get("Content-Security-Policy"); !strings.Contains(d.address, "/api/") &&
			!strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s has the policy %q", d.address, policy)
		}
	})
	for _, kind := range []string{
		"skipped", "jobs", "job", "stages", "stage", "SQL", "execution", "executors", "rdd", "environment", "statistics", "problems",
	} {
		if !kinds[kind] {
			t.Errorf("the markup reached no page of the kind %s", kind)
		}
	}
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// kindOf returns the last word of an address's path.
func kindOf(address string) string {
	path, _, _ := strings.Cut(address, "?")
	return filepath.Base(path)
}
