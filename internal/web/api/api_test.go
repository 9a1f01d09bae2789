package api_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

const (
	rddApp = "applications/local-1798896085886"
	noon   = 1_800_014_400_000 // 2027-01-15T12:00:00Z
)

func TestErrorsAreSparks(t *testing.T) {
	server := serve(t, logtest.Testdata("logs"))
	for path, want := range map[string]string{
		"applications?minDate=x":                       "400 Couldn't parse date: x",
		"applications/x":                               "404 unknown app: x",
		"applications/x/3":                             "404 unknown app x, attempt 3",
		"applications/x/1/logs":                        "404 no such app: x/1",
		"applications/..%2F..%2Fetc/jobs":              "404 no such app: ../../etc",
		rddApp + "/typo/jobs":                          "404 no such app: local-1798896085886/typo",
		rddApp + "/jobs/99":                            "404 unknown job: 99",
		rddApp + "/jobs/x":                             "404 Bad value",
		rddApp + "/jobs/4294967296":                    "404 Bad value",
		rddApp + "/stages/99":                          "404 unknown stage: 99",
		rddApp + "/stages/0/1":                         "404 unknown attempt for stage 0. Found attempts: [0]",
		rddApp + "/stages/2/0/taskSummary":             "404 No tasks reported metrics for 2 / 0 yet.",
		rddApp + "/stages/0/0/taskSummary?quantiles=x": `400 Bad value for parameter "quantiles". Expected a double, got "x"`,
		rddApp + "/stages/0/0/taskList?sortBy=x":       "404 Bad value",
		rddApp + "/stages/0/0/taskList?length=0":       "400 ",
		rddApp + "/stages/0/0/taskTable":               "400 ",
		rddApp + "/stages/99/0/taskList":               "200 [ ]",
		rddApp + "/executors/x/threads":                "400 Invalid executorId: neither 'driver' nor number.",
		rddApp + "/executors/driver/threads":           "503 Thread dumps not available through the history server.",
		rddApp + "/threads?taskId=1&executorId=1":      "503 Thread dumps",
		rddApp + "/storage/rdd/99":                     "404 no rdd found w/ id 99",
		rddApp + "/sql/9":                              "404 unknown query execution id: 9",
		rddApp + "/streaming/batches/1/operations":     "404 no streaming listener attached to rdd",
		"applications?limit=0":                         "200 [ ]",
		"version/":                                     "200 {\n  \"spark\" : \"4.1.2\"\n}",
	} {
		reply := get(server, path)
		if got := fmt.Sprint(reply.Code, " ", reply.Body); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %.100q, want %q", path, got, want)
		}
	}
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "http://localhost/api/v1/version", nil))
	if reply.Code != http.StatusMethodNotAllowed {
		t.Errorf("POST gives %d", reply.Code)
	}
}

// twoAttempts serves an application "a b" whose attempts start at noon and a second later.
func twoAttempts(t *testing.T) (server http.Handler, dir string) {
	dir = t.TempDir()
	for i, attempt := range []string{"1", "2"} {
		time := int64(noon + 1000*i)
		all := append(logtest.Start("a b", time), logtest.Job(0, 30, time)...)
		all[2].(*events.ApplicationStart).AttemptID = attempt
		logtest.Append(t, filepath.Join(dir, "a-b_"+attempt), logtest.Encode(t, append(all, &events.ApplicationEnd{Time: time + 500})...))
	}
	return serve(t, dir), dir
}

func TestDatesTakeAZone(t *testing.T) {
	server, _ := twoAttempts(t)
	for date, want := range map[string]bool{
		"2027-01-15T12:00:00.000GMT": true, "2027-01-15T11:59:59.999GMT": false, "2027-01-15T04:00:00.000PST": true,
		"2027-01-15T13:00:00.000%2B0100": true, "2027-01-15T12:59:59.999GMT+01:00": false, "2027-01-15T12:00:00.000Z": true,
		"2027-01-15T23:00:00": false, "2027-01-16": true,
	} {
		got := get(server, "applications?maxDate="+date)
		if strings.Contains(got.Body.String(), "a b") != want || got.Code != http.StatusOK {
			t.Errorf("maxDate=%s gives %d %.40s", date, got.Code, got.Body)
		}
	}
}

func TestTheDownloadHoldsTheFilesOfEachAttempt(t *testing.T) {
	server, dir := twoAttempts(t)
	for path, want := range map[string]string{"logs": `"eventLogs-a b.zip" a-b_2 a-b_1`, "1/logs": `"eventLogs-a b-1.zip" a-b_1`} {
		reply := get(server, "applications/a%20b/"+path)
		archive, err := zip.NewReader(bytes.NewReader(reply.Body.Bytes()), int64(reply.Body.Len()))
		if err != nil {
			t.Fatal(err)
		}
		got := strings.TrimPrefix(reply.Header().Get("Content-Disposition"), "attachment; filename=")
		for _, file := range archive.File {
			got += " " + file.Name
			sent, _ := fs.ReadFile(archive, file.Name)
			if stored, err := os.ReadFile(filepath.Join(dir, file.Name)); err != nil || !bytes.Equal(sent, stored) {
				t.Errorf("%s differs: %v", file.Name, err)
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheTaskTableSearchesSortsAndPages(t *testing.T) {
	server, _ := twoAttempts(t)
	for query, want := range map[string]string{
		"columnNameToSort=Duration&start=1&length=3":                                  "30 30 [{28} {27} {26}]",
		"columnNameToSort=Index&start=28&length=-1&order[0][dir]=asc":                 "30 30 [{28} {29}]",
		"columnNameToSort=Host&start=0&length=9&order[0][dir]=asc&search[value]=7 MS": "30 6 [{6} {7} {16} {17} {26} {27}]",
	} {
		var table struct {
			RecordsTotal    string
			RecordsFiltered int
			AaData          []struct{ Index int }
		}
		reply := get(server, "applications/a%20b/2/stages/0/0/taskTable?numTasks=30&"+strings.ReplaceAll(query, " ", "+"))
		err := json.Unmarshal(reply.Body.Bytes(), &table)
		if got := fmt.Sprint(table.RecordsTotal, " ", table.RecordsFiltered, table.AaData); err != nil || got != want {
			t.Errorf("%s: got %s, want %s: %v", query, got, want, err)
		}
	}
}

func BenchmarkLargeStage(b *testing.B) {
	text := logtest.Encode(b, append(logtest.Start("a", noon), logtest.Job(0, 20_000, noon)...)...)
	server := serve(b, logtest.Append(b, filepath.Join(b.TempDir(), "a"), text))
	for _, path := range []string{"taskSummary", "taskList?sortBy=-runtime&length=100"} {
		b.Run(path, func(b *testing.B) {
			for b.Loop() {
				if reply := get(server, "applications/a/stages/0/0/"+path); reply.Code != http.StatusOK {
					b.Fatal(reply.Body)
				}
			}
		})
	}
}

func TestTextFromALogStaysTextEvenWhenDamaged(t *testing.T) {
	const odd = "a\"\\\n<\xe9"
	text := logtest.Encode(t, append(logtest.Start("a", noon),
		&events.ExecutorAdded{ExecutorID: odd, Info: events.ExecutorInfo{LogURLs: events.Properties{{Key: odd, Value: odd}}}},
		&events.SQLExecutionStart{PlanText: events.TextOf("Scan ESCAPE " + odd)})...)
	server := serve(t, logtest.Append(t, filepath.Join(t.TempDir(), "a"), bytes.Replace(text, []byte("ESCAPE"), []byte("\\q\xe9"), 1)))
	for path, want := range map[string]string{"allexecutors": `"a\"\\\n<`, "sql/0": "Scan"} {
		body := get(server, "applications/a/"+path).Body.Bytes()
		if !json.Valid(body) || !utf8.Valid(body) || !bytes.Contains(body, []byte(want)) {
			t.Errorf("%s: %s", path, body)
		}
	}
}
