package historyserver_test

import (
	"archive/zip"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/testkit"
)

const (
	trustLoopback = "spark.history.ui.proxy.trusted=127.0.0.1,::1"
	aclsOn        = "spark.history.ui.acls.enable=true"
)

func as(user string, groups ...string) []string {
	headers := []string{"X-Forwarded-User: " + user}
	for _, group := range groups {
		headers = append(headers, "X-Forwarded-Groups: "+group)
	}
	return headers
}

func guardedLogs(t *testing.T) string {
	dir := t.TempDir()
	for _, log := range []tinyLog{
		{id: "private", user: "ana"},
		{id: "nobodys"},
		{id: "public", user: "ana", settings: map[string]string{"spark.ui.view.acls": "*"}},
		{id: "team", user: "ana", settings: map[string]string{
			"spark.ui.view.acls": "bo, cy", "spark.admin.acls": "di",
			"spark.ui.view.acls.groups": "data", "spark.admin.acls.groups": "leads",
		}},
	} {
		saveFile(t, dir, log.id, log.String())
	}
	saveFile(t, dir, "salaries.txt", "not a log\n")
	return dir
}

func TestACLsApplyToEveryRoute(t *testing.T) {
	h := serveDirectory(t, guardedLogs(t), trustLoopback, aclsOn,
		"spark.history.ui.admin.acls=root", "spark.history.ui.admin.acls.groups=sre")
	const everything = "nobodys private public team"
	for _, c := range []struct {
		who  []string
		sees string
	}{
		{as("ana"), "private public team"},
		{as("cy"), "public team"},
		{as("di"), "public team"},
		{as("ed", "x, data"), "public team"},
		{as("ed", "x", "leads"), "public team"},
		{as("ed", "x"), "public"},
		{as("Ana"), "public"},
		{as("*", "*"), "public"},
		{as("data", "ana"), "public"},
		{as("root"), everything},
		{as("ed", "sre"), everything},
	} {
		if got := h.listed(c.who...); got != c.sees {
			t.Errorf("%q lists %q, want %q", c.who, got, c.sees)
		}
		front := h.expect(http.StatusOK, "/", c.who...)
		for id := range strings.FieldsSeq(everything) {
			allowed, status := strings.Contains(c.sees, id), http.StatusForbidden
			if allowed {
				status = http.StatusOK
			}
			if strings.Contains(front, "name of "+id) != allowed {
				t.Errorf("%q and %s: the front page does not follow the ACLs", c.who, id)
			}
			for _, route := range []string{
				"/api/v1/applications/@", "/api/v1/applications/@/jobs", "/api/v1/applications/@/environment?doAs=ana",
				"/api/v1/applications/@/logs", "/api/sparklog/applications/@/problems",
				"/api/sparklog/applications/@/report", "/api/sparklog/applications/public/diff?with=@",
				"/history/@/jobs/", "/history/@/environment/",
			} {
				h.expect(status, strings.Replace(route, "@", id, 1), c.who...)
			}
		}
		for _, route := range []string{"/api/sparklog/skipped", "/skipped"} {
			if strings.Contains(h.ask(route, c.who...).body, "salaries") != (c.sees == everything) {
				t.Errorf("%q: %s is not for admins alone", c.who, route)
			}
		}
	}
	wantText(t, h.ask("/api/v1/applications/private/jobs", as("eve")...).body, `user "eve" is not authorized`)
}

func TestEachAttemptHasItsOwnACLs(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, dir, "app_1", tinyLog{id: "app", attempt: "1", user: "ana"}.String())
	saveFile(t, dir, "app_2", tinyLog{id: "app", attempt: "2", user: "bo"}.String())
	h := serveDirectory(t, dir, trustLoopback, aclsOn)
	h.expect(http.StatusOK, "/api/v1/applications/app/1/jobs", as("ana")...)
	h.expect(http.StatusForbidden, "/api/v1/applications/app/2/jobs", as("ana")...)
	h.expect(http.StatusForbidden, "/api/v1/applications/app/2/logs", as("ana")...)
	if list := h.expect(http.StatusOK, "/api/v1/applications", as("ana")...); strings.Contains(list, `"bo"`) {
		t.Errorf("ana is shown bo's attempt: %s", list)
	}
	download := h.expect(http.StatusOK, "/api/v1/applications/app/logs", as("ana")...)
	archive, err := zip.NewReader(strings.NewReader(download), int64(len(download)))
	testkit.Check(t, err)
	if len(archive.File) != 1 || archive.File[0].Name != "app_1" {
		t.Errorf("ana's download has %d files", len(archive.File))
	}
}

func TestALogOpenedOnRequestHasItsACLs(t *testing.T) {
	dir := t.TempDir()
	h := serveDirectory(t, dir, trustLoopback, aclsOn, "spark.history.fs.update.interval=1h")
	saveFile(t, dir, "late", tinyLog{id: "late", user: "ana"}.String())
	h.expect(http.StatusForbidden, "/api/v1/applications/late/jobs", as("eve")...)
	h.expect(http.StatusOK, "/api/v1/applications/late/jobs", as("ana")...)
}

func TestAnOverwrittenLogHasTheNewRunsACLs(t *testing.T) {
	const jobs, download = "/api/v1/applications/app/jobs", "/api/v1/applications/app/logs"
	overwritten := func(t *testing.T, scanInterval string, opened bool) *harness {
		dir := t.TempDir()
		saveFile(t, dir, "app.inprogress", tinyLog{id: "app", user: "ana", unfinished: true}.String())
		h := serveDirectory(t, dir, trustLoopback, aclsOn,
			"spark.history.summaries.enabled=false", "spark.history.fs.update.interval="+scanInterval)
		if opened {
			h.expect(http.StatusOK, jobs, as("ana")...)
		}
		longer := map[string]string{"spark.ui.view.acls": "cy"}
		saveFile(t, dir, "app.inprogress", tinyLog{id: "app", user: "bo", start: time.Now(), settings: longer, unfinished: true}.String())
		return h
	}
	t.Run("in the list", func(t *testing.T) {
		h := overwritten(t, "10ms", false)
		testkit.Eventually(t, "the new viewer lists it", func() bool { return h.listed(as("cy")...) == "app" })
		if got := h.listed(as("ana")...); got != "" {
			t.Errorf("the old run's user lists %q", got)
		}
	})
	t.Run("opened before any scan", func(t *testing.T) {
		h := overwritten(t, "1h", false)
		h.expect(http.StatusForbidden, jobs, as("ana")...)
		h.expect(http.StatusOK, jobs, as("cy")...)
	})
	t.Run("opened before the new run's start event", func(t *testing.T) {
		dir := t.TempDir()
		saveFile(t, dir, "app.inprogress", tinyLog{id: "app", user: "ana", unfinished: true}.String())
		h := serveDirectory(t, dir, trustLoopback, aclsOn, "spark.history.summaries.enabled=false", "spark.history.fs.update.interval=1h")
		environment, _, _ := strings.Cut(tinyLog{settings: map[string]string{"spark.sql.query": "private"}}.String(), "\n")
		saveFile(t, dir, "app.inprogress", environment+"\n")
		h.expect(http.StatusNotFound, "/api/v1/applications/app/environment", as("ana")...)
	})
	t.Run("downloaded before any scan", func(t *testing.T) {
		h := overwritten(t, "1h", false)
		if r := h.ask(download, as("ana")...); r.status == http.StatusOK {
			t.Error("the old run's user downloads the new run's log")
		}
		h.expect(http.StatusOK, download, as("cy")...)
	})
	t.Run("while it is open", func(t *testing.T) {
		h := overwritten(t, "1h", true)
		testkit.Eventually(t, "the old run's user is refused", func() bool {
			r := h.ask("/api/v1/applications/app/environment", as("ana")...)
			if strings.Contains(r.body, "spark.ui.view.acls") {
				t.Fatalf("she is shown the new run's settings: %s", r.body)
			}
			return r.status == http.StatusForbidden
		})
	})
}

func TestOnlyATrustedProxyNamesTheUser(t *testing.T) {
	const public = "/api/v1/applications/public/jobs"
	dir := guardedLogs(t)
	for _, acls := range []string{aclsOn, "spark.history.ui.acls.enable=false"} {
		h := serveDirectory(t, dir, trustLoopback, acls)
		h.expect(http.StatusOK, public, as("eve")...)
		h.expect(http.StatusForbidden, public)
		h.expect(http.StatusForbidden, public, as("")...)
		h.expect(http.StatusForbidden, public, append(as("ana"), as("eve")...)...)

		h = serveDirectory(t, dir, "spark.history.ui.proxy.trusted=192.0.2.0/24", acls)
		h.expect(http.StatusForbidden, public, append(as("ana"), "X-Forwarded-For: 192.0.2.1")...)
		for _, open := range []string{"/healthz", "/readyz", "/metrics"} {
			h.expect(http.StatusOK, open)
		}
	}

	h := serveDirectory(t, dir, trustLoopback, aclsOn,
		"spark.history.ui.proxy.userHeader=Remote-User", "spark.history.ui.proxy.groupsHeader=")
	h.expect(http.StatusForbidden, public, as("ana")...)
	if got := h.listed("Remote-User: ed", "X-Forwarded-Groups: data"); got != "public" {
		t.Errorf("with no groups header, ed sees %q", got)
	}
}

func TestSettingsThatClosedSparksServerNeverOpenOurs(t *testing.T) {
	for setting, want := range map[string]string{
		aclsOn:                                 "nothing says who the user is",
		"spark.ui.filters=com.example.Auth":    "the server would be open",
		"spark.history.ui.acls.enable=yes":     "must be true or false",
		"spark.history.ui.proxy.trusted=proxy": "IP addresses and CIDR ranges",
	} {
		_, err := historyserver.New(t.Context(), historyserver.Config{Sources: []string{t.TempDir()}, Conf: conf.Empty().SetPairs(setting)})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", setting, err, want)
		}
	}
}

func TestForeignHostsAreRefused(t *testing.T) {
	h := serveDirectory(t, t.TempDir(), "spark.ui.allowedHosts=spark.example.com:443")
	for _, host := range []string{"localhost:18080", "LOCALHOST.", "[::1]:1", "127.0.0.1", "Spark.Example.com"} {
		h.expect(http.StatusOK, "/api/v1/version", "Host: "+host)
	}
	for _, host := range []string{"other.example", "localhost.other.example", "127.0.0.1.other.example:80", "192.0.2.1"} {
		wantText(t, h.expect(http.StatusForbidden, "/api/v1/version", "Host: "+host), "spark.ui.allowedHosts")
		h.expect(http.StatusForbidden, "/metrics", "Host: "+host)
	}
}

func TestSecretsAreRedactedUnlessTheRawDownloadIsOn(t *testing.T) {
	dir := t.TempDir()
	log := tinyLog{id: "app", user: "ana", settings: map[string]string{"db.password": "hunter2"}}.String()
	saveFile(t, dir, "app", log)
	h := serveDirectory(t, dir)
	for _, route := range []string{"/api/v1/applications/app/environment", "/history/app/environment/"} {
		if body := h.expect(http.StatusOK, route); strings.Contains(body, "hunter2") || !strings.Contains(body, "db.password") {
			t.Errorf("%s: %s", route, body)
		}
	}
	for setting, want := range map[string]string{"false": strings.Replace(log, "hunter2", conf.Redacted, 1), "true": log} {
		h := serveDirectory(t, dir, "spark.history.ui.rawDownload.enabled="+setting)
		download := h.expect(http.StatusOK, "/api/v1/applications/app/logs")
		archive, err := zip.NewReader(strings.NewReader(download), int64(len(download)))
		testkit.Check(t, err)
		if got, err := fs.ReadFile(archive, "app"); err != nil || string(got) != want {
			t.Errorf("%s: the download is %q: %v", setting, got, err)
		}
	}
}
