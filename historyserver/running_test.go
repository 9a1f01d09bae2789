package historyserver_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	_ "github.com/sparklog/sparklog/eventlog/storage/s3"
	"github.com/sparklog/sparklog/internal/testkit"
)

// details returns what a server says of an application, but for what depends on its files' times.
func (h *harness) details(id string) string {
	h.t.Helper()
	var all strings.Builder
	for _, path := range []string{"jobs", "stages?details=true", "allexecutors", "sql?length=1000", "environment"} {
		all.WriteString(h.expect(http.StatusOK, "/api/v1/applications/"+id+"/"+path))
	}
	return all.String()
}

func writeLines(t *testing.T, w *eventlog.Writer, text string) {
	t.Helper()
	for line := range strings.Lines(text) {
		testkit.Check(t, w.WriteLine([]byte(strings.TrimSpace(line))))
	}
	testkit.Check(t, w.Flush())
}

// rollingPadding makes a log with parts of 2m roll.
var rollingPadding = strings.Repeat(`{"Event":"com.example.Filler","text":"`+strings.Repeat("x", 1<<20)+`"}`+"\n", 3)

func TestARunningApplicationEndsEqualToAFreshReplay(t *testing.T) {
	head, tail := sparksLog(t)
	for _, rolling := range []string{"true", "false"} {
		t.Run("rolling="+rolling, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			h := serveDirectory(t, dir, "spark.history.fs.update.interval=1h")
			w, err := eventlog.NewWriter(t.Context(), conf.Empty().SetPairs(
				"spark.eventLog.dir="+dir, "spark.eventLog.rolling.enabled="+rolling, "spark.eventLog.rolling.maxFileSize=2m"), "app", "")
			testkit.Check(t, err)
			jobs := func() int { return strings.Count(h.expect(http.StatusOK, "/api/v1/applications/app/jobs"), `"jobId"`) }

			writeLines(t, w, head)
			if jobs() != 1 {
				t.Errorf("a log that no scan has seen shows %d jobs, want 1", jobs())
			}
			writeLines(t, w, rollingPadding+tail)
			testkit.Eventually(t, "new jobs show", func() bool { return jobs() == strings.Count(head+tail, "SparkListenerJobStart") })
			testkit.Check(t, w.Close())
			testkit.Eventually(t, "it is completed", func() bool {
				return jobs() > 0 && strings.Contains(h.ask("/api/v1/applications/app").body, `"completed" : true`)
			})
			if h.details("app") != serveDirectory(t, dir).details("app") {
				t.Error("the followed application differs from a fresh replay")
			}
		})
	}
}

// inBucket returns a new directory on S3, and the settings to read and write logs there.
// The bucket is in this process, unless SPARKLOG_TEST_S3 names the real server that .ci/storage starts.
func inBucket(t *testing.T) (source string, settings []string) {
	endpoint := os.Getenv("SPARKLOG_TEST_S3")
	if endpoint == "" {
		backend := s3mem.New()
		testkit.Check(t, backend.CreateBucket("logs"))
		bucket := httptest.NewServer(gofakes3.New(backend).Server())
		t.Cleanup(bucket.Close)
		endpoint = bucket.URL
	}
	const s3a = "spark.hadoop.fs.s3a."
	source = "s3a://logs/" + filepath.Base(filepath.Dir(t.TempDir()))
	return source, []string{
		s3a + "endpoint=" + endpoint, s3a + "path.style.access=true", s3a + "access.key=sparklog", s3a + "secret.key=sparklog-test",
		"spark.eventLog.dir=" + source, "spark.history.fs.update.interval=50ms",
	}
}

// S3 shows a part only once it is closed, so a quiet log there may be a running application's.
func TestTheCleanerSparesALogThatMayGrowUnseen(t *testing.T) {
	source, settings := inBucket(t)
	start := func(log tinyLog) *eventlog.Writer {
		c := conf.Empty().SetPairs(settings...).Set("spark.eventLog.rolling.maxFileSize", "2m")
		w, err := eventlog.NewWriter(t.Context(), c, log.id, "")
		testkit.Check(t, err)
		writeLines(t, w, log.String()+rollingPadding)
		return w
	}
	running := start(tinyLog{id: "running", unfinished: true})
	written := time.Now().Unix() // S3's times are whole seconds, and the cleaner goes by age
	testkit.Eventually(t, "the next second begins", func() bool { return time.Now().Unix() > written })
	testkit.Check(t, start(tinyLog{id: "last"}).Close())

	h := serveCleaned(t, source, append(settings,
		"spark.history.fs.cleaner.maxAge=1ms", "spark.history.fs.cleaner.interval=50ms")...)
	testkit.Eventually(t, "the finished log is deleted", func() bool { return strings.Contains(h.logged(), "last past=") })
	if err := running.Close(); err != nil {
		t.Errorf("the running application cannot finish its log: %v", err)
	}
}

func TestTwoServersOnOneBucketAgree(t *testing.T) {
	source, settings := inBucket(t)
	head, tail := sparksLog(t)
	local := t.TempDir()
	upload := func(id, rolling string) {
		text := strings.ReplaceAll(head+tail, `"App ID":"app"`, `"App ID":"`+id+`"`)
		saveFile(t, local, id, text)
		w, err := eventlog.NewWriter(t.Context(), conf.Empty().SetPairs(settings...).Set("spark.eventLog.rolling.enabled", rolling), id, "")
		testkit.Check(t, err)
		writeLines(t, w, text)
		testkit.Check(t, w.Close())
	}

	// One server sees the second log arrive, and the other finds it there.
	upload("first", "true")
	early := serveDirectory(t, source, append(settings, "spark.history.store.path="+t.TempDir())...)
	early.details("first")
	upload("second", "false")
	late := serveDirectory(t, source, append(settings, "spark.history.store.path="+t.TempDir())...)
	testkit.Eventually(t, "the lists agree", func() bool {
		return early.ask("/api/v1/applications").body == late.ask("/api/v1/applications").body
	})
	if got := early.listed(); got != "first second" {
		t.Errorf("listed: %s", got)
	}
	onDisk := serveDirectory(t, local)
	for _, id := range []string{"first", "second"} {
		if want := onDisk.details(id); early.details(id) != want || late.details(id) != want {
			t.Errorf("the servers differ on %s", id)
		}
	}
}

func TestADownloadTakesTheLogAsItIsNow(t *testing.T) {
	const download = "/api/v1/applications/app/logs"
	dir := filepath.Join(t.TempDir(), "logs")
	saveFile(t, dir, "app.inprogress", tinyLog{id: "app", unfinished: true}.String())
	h := serveDirectory(t, dir, "spark.history.summaries.enabled=false", "spark.history.fs.update.interval=1h")

	saveFile(t, dir, "app.inprogress", tinyLog{id: "app"}.String())
	testkit.Check(t, os.Rename(filepath.Join(dir, "app.inprogress"), filepath.Join(dir, "app")))
	if archive := h.expect(http.StatusOK, download); strings.Contains(archive, "app.inprogress") {
		t.Error("a finished log is downloaded as one in progress")
	}

	testkit.Check(t, os.Remove(filepath.Join(dir, "app")))
	h.expect(http.StatusNotFound, download)
	testkit.Check(t, os.Symlink("app", filepath.Join(dir, "app"))) // storage that fails is not a log that has gone
	h.expect(http.StatusInternalServerError, download)
}

func TestAReportFollowsARunToItsEnd(t *testing.T) {
	const report = "/api/sparklog/applications/app/report"
	dir := t.TempDir()
	saveFile(t, dir, "app.inprogress", tinyLog{id: "app", unfinished: true}.String())
	h := serveDirectory(t, dir, "spark.history.fs.update.interval=10ms")
	wantText(t, h.expect(http.StatusOK, report), `"outcome": "silent"`)

	finished := tinyLog{id: "app"}.String()
	saveFile(t, dir, "app.inprogress", finished)
	testkit.Check(t, os.Rename(filepath.Join(dir, "app.inprogress"), filepath.Join(dir, "app")))
	testkit.Eventually(t, "it has succeeded", func() bool { return strings.Contains(h.ask(report).body, `"outcome": "succeeded"`) })

	saveFile(t, dir, "app", strings.TrimSuffix(finished, "}\n")+`,"ExitCode":1}`+"\n")
	testkit.Eventually(t, "the rewritten log has failed", func() bool {
		return strings.Contains(h.ask(report).body, `"outcome": "failed"`)
	})
}
