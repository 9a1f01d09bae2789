package historyserver_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/sparklog/sparklog/internal/testkit"
)

// The writers below fill memory, so they cannot fail.

func zipOf(namesAndContents ...string) string {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	for i := 0; i < len(namesAndContents); i += 2 {
		member, _ := archive.Create(namesAndContents[i])
		fmt.Fprint(member, namesAndContents[i+1])
	}
	archive.Close()
	return b.String()
}

func gzipOf(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprint(w, text)
	w.Close()
	return b.String()
}

func zstdOf(text string) string {
	w, _ := zstd.NewWriter(nil)
	return string(w.EncodeAll([]byte(text), nil))
}

// rewritten passes each event through a JSON library, which sorts its keys.
func rewritten(text string, edit func(event map[string]any)) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		var event map[string]any
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		_ = decoder.Decode(&event)
		edit(event)
		spaced, _ := json.MarshalIndent(event, "", "")
		b.WriteString(strings.ReplaceAll(string(spaced), "\n", " ") + "\n")
	}
	return b.String()
}

func queryLine(planText string, levels int) string {
	const node = `{"nodeName":"Project","simpleString":"Project","children":[`
	return `{"Event":"org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart","executionId":900,"description":"q","details":"",` +
		`"physicalPlanDescription":"` + planText + `","sparkPlanInfo":` +
		strings.Repeat(node, levels) + strings.Repeat(`],"metadata":{},"metrics":[]}`, levels) + `,"time":1}` + "\n"
}

func rolloverLine(n int) string {
	return fmt.Sprintf(`{"Event":"DBCEventLoggingListenerMetadata","Spark Version":"3.5.0","Rollover Number":%d}`+"\n", n)
}

// sparksLog returns a log of real Spark's under the id "app", cut after line 48, its first job's end.
func sparksLog(t *testing.T) (head, tail string) {
	const id = "local-1798896085886"
	data, err := os.ReadFile("../testdata/logs/" + id)
	testkit.Check(t, err)
	text := strings.ReplaceAll(string(data), id, "app")
	cut := regexp.MustCompile(`SparkListenerJobEnd.*\n`).FindStringIndex(text)[1]
	return text[:cut], text[cut:]
}

func TestAwkwardLogsShowEveryJobAndSayWhatIsMissing(t *testing.T) {
	head, tail := sparksLog(t)
	whole := head + tail
	clean := t.TempDir()
	saveFile(t, clean, "app", whole)
	want := serveDirectory(t, clean).expect(http.StatusOK, "/api/v1/applications/app/jobs")
	wantText(t, want, `"SUCCEEDED"`, `"FAILED"`)

	type files = map[string]string
	twelveParts, lines := files{"eventlog_v2_app/appstatus_app": ""}, strings.SplitAfter(whole, "\n")
	for n := range 12 {
		twelveParts[fmt.Sprintf("eventlog_v2_app/events_%d_app", n+1)] = strings.Join(lines[len(lines)*n/12:len(lines)*(n+1)/12], "")
	}
	for name, c := range map[string]struct {
		files   files
		problem []string // all in the account of what is missing; none for a whole log
	}{
		"CRLF":                   {files: files{"app": strings.ReplaceAll(whole, "\n", "\r\n")}},
		"byte order mark":        {files: files{"app": "\ufeff" + whole}},
		"blank lines":            {files: files{"app": "\n" + head + " \n" + tail}},
		"no final newline":       {files: files{"app": strings.TrimSpace(whole)}},
		"spaces and sorted keys": {files: files{"app.json": rewritten(whole, func(map[string]any) {})}},
		"unknown field":          {files: files{"app": rewritten(whole, func(e map[string]any) { e["Later"] = []any{1, nil} })}},
		"no stack trace": {files: files{"app": rewritten(whole, func(e map[string]any) {
			result, _ := e["Job Result"].(map[string]any)
			exception, _ := result["Exception"].(map[string]any)
			delete(exception, "Stack Trace")
		})}},
		"unknown event in Latin-1": {files: files{"app": head + "{\"Event\":\"com.example.Note\",\"text\":\"caf\xe9\"}\n" + tail}},
		"25 MB plan":               {files: files{"app": head + queryLine(strings.Repeat("x", 25_000_000), 1) + tail}},
		"600-level plan":           {files: files{"app": head + queryLine("deep", 600) + tail}},
		"vendor's gzip":            {files: files{"export.json.gz": gzipOf(rolloverLine(0) + whole)}},
		"zst suffix":               {files: files{"app.zst": zstdOf(whole)}},
		"wrong suffix":             {files: files{"app.lz4": zstdOf(whole)}},
		"download":                 {files: files{"eventLogs-app.zip": zipOf("app.zstd", zstdOf(whole))}},
		"twelve parts":             {files: twelveParts},
		"rollover": {files: files{
			"cluster/eventlog-2026-01-01--10-00.gz": gzipOf(rolloverLine(0) + head), "cluster/eventlog": rolloverLine(1) + tail,
		}},

		"not JSON":    {files{"app": head + "WARN disk is nearly full\n" + tail}, []string{`"line": 49`, "not JSON"}},
		"half a line": {files{"app": head + `{"Event":"SparkListenerTaskEnd","Task In` + "\n" + tail}, []string{`"line": 49`}},
		"missing key": {files{"app": head + `{"Event":"SparkListenerStageCompleted"}` + "\n" + tail},
			[]string{`"line": 49`, "Stage Info"}},
		"zero bytes":    {files{"app": head + strings.Repeat("\x00", 4096) + "\n" + tail}, []string{`"line": 49`}},
		"cut last line": {files{"app": whole[:len(whole)-10]}, []string{`"line": 186`}},
		"ruined frame": {files{"app.zstd": zstdOf(head) + strings.Repeat("\xff", 64) + zstdOf(tail)},
			[]string{"damagedFrame", "app.zstd"}},
		"missing part": {files{
			"eventlog_v2_app/appstatus_app": "", "eventlog_v2_app/events_1_app": head, "eventlog_v2_app/events_3_app": tail,
		}, []string{"lacks part 2"}},
		"compacted": {files{
			"eventlog_v2_app/appstatus_app": "", "eventlog_v2_app/events_4_app.compact": head, "eventlog_v2_app/events_5_app": tail,
		}, []string{"compacted"}},
		"missing rollover part": {files{
			"logs.zip": zipOf("eventlog-2026-01-01--10-00", rolloverLine(0)+head, "eventlog", rolloverLine(2)+tail),
		}, []string{"lacks rollover part 1"}},
		"no start event": {files{
			"export": regexp.MustCompile(`.*SparkListenerApplicationStart.*\n`).ReplaceAllString(whole, ""),
		}, []string{"no start event, so the id is taken from its settings"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for file, content := range c.files {
				saveFile(t, dir, file, content)
			}
			h := serveDirectory(t, dir)
			if got := h.expect(http.StatusOK, "/api/v1/applications/app/jobs"); got != want || h.listed() != "app" {
				t.Errorf("lists %q, with other jobs than the clean log's", h.listed())
			}
			if c.problem == nil {
				c.problem = []string{`"count": 0`}
			}
			wantText(t, h.expect(http.StatusOK, "/api/sparklog/applications/app/problems"), c.problem...)
		})
	}
}

func TestOneBadLogHidesNoOtherAndIsNamed(t *testing.T) {
	head, tail := sparksLog(t)
	first, second := t.TempDir(), t.TempDir()
	saveFile(t, first, "app", head+tail)
	saveFile(t, first, "driver.log", "26/01/01 10:00:00 INFO SparkContext: Running Spark\n")
	saveFile(t, first, "empty", "")
	saveFile(t, first, "torn.zip", zipOf("app", head)[:100])
	saveFile(t, first, "hollow.zip", zipOf("eventlog-2026-01-01--10-00", rolloverLine(0), "eventlog", rolloverLine(2)))
	saveFile(t, second, "copy", head)
	saveFile(t, second, "truncated", tinyLog{id: "truncated", unfinished: true}.String())

	h := serveSources(t, []string{first, second})
	if got := h.listed(); got != "app truncated" {
		t.Errorf("listed: %s", got)
	}
	wantText(t, h.expect(http.StatusOK, "/api/v1/applications/truncated"), `"completed" : false`)
	wantText(t, h.expect(http.StatusOK, "/api/sparklog/skipped"),
		"driver.log", "not an event log", "empty", "torn.zip", "lacks rollover part 1", "copy", "same application id as "+first)
}
