package historyserver_test

import (
	"compress/gzip"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestProbesAndMetrics(t *testing.T) {
	h := serveDirectory(t, guardedLogs(t))
	wantText(t, h.expect(http.StatusOK, "/healthz")+h.expect(http.StatusOK, "/readyz"), "ok\nok\n")
	h.expect(http.StatusOK, "/api/v1/applications/team/jobs")
	h.expect(http.StatusNotFound, "/api/v1/applications/other/jobs")
	wantText(t, h.expect(http.StatusOK, "/metrics"),
		"sparklog_history_applications 4\n", "sparklog_history_skipped_files 1\n", "sparklog_history_open_applications 1\n",
		`sparklog_history_request_seconds_count{code="404"} 1`, "sparklog_history_scan_failures_total 0\n", "go_goroutines")
}

func TestAServerIsNotReadyUntilItHasListed(t *testing.T) {
	store := storagetest.NewMemory(t)
	_, err := eventlog.OpenSource(t.Context(), store.Location("/"), nil)
	testkit.Check(t, err)
	release := store.Hang(2*store.Operations() + 1) // the first operation after the server's own opening
	history, err := historyserver.New(t.Context(), historyserver.Config{Sources: []string{store.Location("/")}})
	testkit.Check(t, err)
	server := httptest.NewServer(history)
	defer server.Close()
	h := &harness{t: t, url: server.URL}

	h.expect(http.StatusOK, "/healthz")
	h.expect(http.StatusServiceUnavailable, "/readyz")
	release()
	<-history.Listed()
	h.expect(http.StatusOK, "/readyz")
	testkit.Check(t, history.Close())
}

func TestUnreadableLogsDoNotUseUpEveryBatch(t *testing.T) {
	dir := t.TempDir()
	saveAged(t, dir, "older", tinyLog{id: "older"}.String(), day)
	testkit.Check(t, os.Symlink("nowhere", filepath.Join(dir, "broken")))
	h := serveDirectory(t, dir, "spark.history.fs.update.batchSize=1", "spark.history.fs.update.interval=10ms")
	testkit.Eventually(t, "the good log is listed", func() bool { return h.listed() == "older" })
}

func TestLinksCarryTheProxysPrefix(t *testing.T) {
	dir := guardedLogs(t)
	check := func(h *harness, prefix, path string, headers ...string) {
		t.Helper()
		links := regexp.MustCompile(`(?:href|src|action)="(/[^"]*)"`).FindAllStringSubmatch(h.expect(http.StatusOK, path, headers...), -1)
		if len(links) == 0 {
			t.Errorf("%s has no links", path)
		}
		for _, link := range links {
			if !strings.HasPrefix(link[1], prefix+"/") || strings.HasPrefix(link[1], "//") {
				t.Errorf("%s links to %s, outside %s", path, link[1], prefix)
			}
		}
	}
	h := serveDirectory(t, dir, "spark.ui.proxyBase=/tools/spark/")
	for _, path := range []string{"/", "/history/team/jobs/", "/tools/spark", "/tools/spark/history/team/jobs/"} {
		check(h, "/tools/spark", path)
	}
	h.expect(http.StatusOK, "/tools/spark/api/v1/applications/team/jobs")
	h.expect(http.StatusNotFound, "/tools/sparkle/api/v1/version")
	check(h, "/gateway/history", "/", "X-Forwarded-Context: /gateway/history")
	check(h, "/tools/spark", "/", "X-Forwarded-Context: //other.example")
	check(serveDirectory(t, dir, "spark.ui.proxyBase=/history"), "/history", "/history/team/jobs/")
}

func TestTextIsCompressed(t *testing.T) {
	h := serveDirectory(t, guardedLogs(t))
	for _, path := range []string{"/", "/api/v1/applications"} {
		r := h.ask(path, "Accept-Encoding: gzip")
		unzipped, err := gzip.NewReader(strings.NewReader(r.body))
		testkit.Check(t, err)
		body, err := io.ReadAll(unzipped)
		testkit.Check(t, err)
		wantText(t, string(body), "name of team")
	}
	wantText(t, h.ask("/api/v1/applications", "Accept-Encoding: identity").body, "name of team")
}

func TestSettingsWithNoMeaningAreNamed(t *testing.T) {
	unused := []string{
		"spark.ui.retainedJobs", "spark.sql.ui.retainedExecutions", "spark.ui.filters", "spark.history.store.hybridStore.enabled",
		"spark.history.fs.eventLog.rolling.maxFilesToRetain", "spark.history.ui.acls.enabled", "spark.ssl.historyServer.keyPassword",
	}
	settings := []string{trustLoopback, "spark.history.retainedApplications=5", "spark.history.ui.title=Our Spark", "spark.master=yarn"}
	for _, key := range unused {
		settings = append(settings, key+"=hunter2")
	}
	h := serveDirectory(t, t.TempDir(), settings...)
	wantText(t, h.logged(), unused...)
	if strings.Count(h.logged(), "\n") != len(unused) || strings.Contains(h.logged(), "hunter2") {
		t.Errorf("more than those keys is logged:\n%s", h.logged())
	}
	wantText(t, h.expect(http.StatusOK, "/", as("ana")...), "Our Spark")
}

func TestCustomExecutorLogURLs(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, dir, "app", `{"Event":"SparkListenerExecutorAdded","Timestamp":1,"Executor ID":"1",`+
		`"Executor Info":{"Host":"h","Total Cores":1,`+
		`"Log Urls":{"stderr":"http://node/x"},"Attributes":{"CONTAINER_ID":"c7","LOG_FILES":"stderr"}}}`+"\n"+tinyLog{id: "app"}.String())
	h := serveDirectory(t, dir, "spark.history.custom.executor.log.url=https://logs.example/{{CONTAINER_ID}}/{{FILE_NAME}}")
	wantText(t, h.expect(http.StatusOK, "/api/v1/applications/app/executors"), "https://logs.example/c7/stderr")
}

const day = 24 * time.Hour

func saveAged(t *testing.T, dir, name, content string, age time.Duration) {
	t.Helper()
	testkit.Check(t, os.Chtimes(saveFile(t, dir, name, content), time.Time{}, time.Now().Add(-age)))
}

// filesIn leaves out directories, unless they are empty.
func filesIn(dir string) string {
	var names []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if inside, _ := os.ReadDir(filepath.Join(dir, path)); len(inside) == 0 {
			names = append(names, path)
		}
		return nil
	})
	return strings.Join(names, " ")
}

// awaitFiles relies on the cleaner going from the oldest log to the newest: each
// test gives it, as the last to delete, one that is newer than all it must keep.
func awaitFiles(t *testing.T, h *harness, dir, last, want string) {
	t.Helper()
	testkit.Eventually(t, last+" is deleted", func() bool { return strings.Contains(h.logged(), last+" past=") })
	if got := filesIn(dir); got != want {
		t.Errorf("left: %s\nwant: %s", got, want)
	}
}

// serveCleaned serves dir as the log directory, with the cleaner on.
func serveCleaned(t *testing.T, dir string, settings ...string) *harness {
	t.Helper()
	return serveSources(t, nil, append(settings, "spark.history.fs.cleaner.enabled=true", "spark.history.fs.logDirectory="+dir)...)
}

func TestTheCleanerDeletesOnlyOldEventLogs(t *testing.T) {
	dir := t.TempDir()
	saveAged(t, dir, "old", tinyLog{id: "old"}.String(), 30*day)
	saveAged(t, dir, "eventlog_v2_rolled/events_1_rolled", tinyLog{id: "rolled"}.String(), 30*day)
	saveAged(t, dir, "eventlog_v2_rolled/appstatus_rolled", "", 30*day)
	saveAged(t, dir, "killed.inprogress", tinyLog{id: "killed", unfinished: true}.String(), 30*day)
	saveAged(t, dir, "last", tinyLog{id: "last"}.String(), 8*day)

	saveAged(t, dir, "recent", tinyLog{id: "recent"}.String(), 6*day)
	saveAged(t, dir, "growing.inprogress", tinyLog{id: "growing", start: time.Now(), unfinished: true}.String(), 30*day)
	saveAged(t, dir, "notes.txt", "keep me\n", 30*day)
	saveAged(t, dir, "audit.json", `{"Event":"login"}`+"\n", 30*day)
	saveAged(t, dir, "archive/kept", tinyLog{id: "kept"}.String(), 30*day)
	saveAged(t, dir, "download.zip", zipOf("zipped", tinyLog{id: "zipped"}.String()), 30*day)

	h := serveCleaned(t, dir, "spark.history.fs.update.interval=20ms")
	awaitFiles(t, h, dir, "last", "archive/kept audit.json download.zip growing.inprogress notes.txt recent")
	testkit.Eventually(t, "the list follows", func() bool { return h.listed() == "growing recent zipped" })
	wantText(t, h.ask("/metrics").body, "cleaner_deletions_total 4\n", "cleaner_failures_total 0\n")
}

func TestTheCleanerKeepsTheNewestAndTheUnfinished(t *testing.T) {
	dir := t.TempDir()
	saveAged(t, dir, "running.inprogress", tinyLog{id: "running", unfinished: true}.String(), 5*time.Hour)
	for i, id := range []string{"d", "c", "b", "a"} {
		saveAged(t, dir, id, tinyLog{id: id}.String(), time.Duration(i)*time.Hour)
	}
	h := serveCleaned(t, dir, "spark.history.fs.cleaner.maxNum=3", "spark.history.fs.cleaner.interval=10ms")
	awaitFiles(t, h, dir, "/b", "c d running.inprogress")
}

func TestTheCleanerKeepsToTheLogDirectory(t *testing.T) {
	dir := t.TempDir()
	saveAged(t, dir, "archive/older", tinyLog{id: "older"}.String(), 40*day)
	saveAged(t, dir, "cluster/last", tinyLog{id: "last"}.String(), 30*day)
	h := serveSources(t, []string{filepath.Join(dir, "archive"), filepath.Join(dir, "cluster")},
		"spark.history.fs.cleaner.enabled=true", "spark.history.fs.logDirectory=file://"+dir+"/cluster/")
	awaitFiles(t, h, dir, "last", "archive/older cluster")
	wantText(t, h.logged(), "the cleaner leaves this source alone")
}

func TestTheCleanerLeavesASourceThatIsOnlyNamed(t *testing.T) {
	dir := t.TempDir()
	saveAged(t, dir, "archive/old", tinyLog{id: "old"}.String(), 30*day)
	archive := filepath.Join(dir, "archive")
	for _, setting := range []string{"spark.app.name=no log directory is set", "spark.history.fs.logDirectory=" + dir} {
		h := serveDirectory(t, archive, "spark.history.fs.cleaner.enabled=true", setting)
		testkit.Eventually(t, "the cleaner has decided", func() bool { return h.logged() != "" })
		wantText(t, h.logged(), "the cleaner leaves this source alone")
	}
	if got := filesIn(dir); got != "archive/old" {
		t.Errorf("left: %s", got)
	}
}

func TestTheCleanerTakesItsAgeFromSparksOlderKey(t *testing.T) {
	dir := t.TempDir()
	saveAged(t, dir, "last", tinyLog{id: "last"}.String(), 400*day)
	saveAged(t, dir, "kept", tinyLog{id: "kept"}.String(), 30*day)
	h := serveCleaned(t, dir, "spark.history.fs.cleaner.maxAge.seconds=31536000")
	awaitFiles(t, h, dir, "last", "kept")
	if strings.Contains(h.logged(), "no meaning") {
		t.Errorf("the key is not honoured: %s", h.logged())
	}
}

func TestTheCleanerDeletesALinkAndNotWhatItLeadsTo(t *testing.T) {
	dir, archive := t.TempDir(), t.TempDir()
	saveAged(t, archive, "events_1_rolled", tinyLog{id: "rolled"}.String(), 30*day)
	saveAged(t, archive, "appstatus_rolled", "", 30*day)
	testkit.Check(t, os.Symlink(archive, filepath.Join(dir, "eventlog_v2_rolled")))
	h := serveCleaned(t, dir, "spark.history.fs.followSymlinks=true")
	awaitFiles(t, h, dir, "eventlog_v2_rolled", ".")
	if got := filesIn(archive); got != "appstatus_rolled events_1_rolled" {
		t.Errorf("left in the archive: %s", got)
	}
}
