package historyserver_test

import (
	"archive/zip"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/internal/testkit"
)

// secretOf is a setting that marks a user's log wherever its events are shown.
func secretOf(user string) map[string]string {
	return map[string]string{"spark.job": "work-of-" + user}
}

func TestAnotherUsersLogDoesNotHideAnApplication(t *testing.T) {
	start := time.UnixMilli(1700000000000)
	for name, c := range map[string]struct {
		attempt, file, forgedAttempt, viewers string
		offset                                time.Duration
	}{
		"later":               {file: "copy", offset: time.Hour},
		"earlier, well named": {file: "app.lz4", offset: -time.Hour},
		"in progress":         {file: "app.inprogress", offset: time.Hour},
		"open to all":         {file: "app.lz4", viewers: "*", offset: -time.Hour},
		"naming the victim":   {file: "copy", viewers: "ana", offset: time.Hour},
		"the same attempt":    {attempt: "1", file: "app_1.lz4", forgedAttempt: "1", viewers: "*", offset: -time.Hour},
		"an added attempt":    {attempt: "1", file: "app_2", forgedAttempt: "2", viewers: "*", offset: time.Hour},
		"an attempt of none":  {attempt: "1", file: "app", offset: time.Hour},
		"YARN's number":       {file: "app_1", forgedAttempt: "1", offset: time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			dir, forged := t.TempDir(), secretOf("bo")
			forged["spark.ui.view.acls"] = c.viewers
			files := map[string]string{"ana": strings.TrimSuffix("app_"+c.attempt, "_"), "bo": c.file}
			anas := tinyLog{id: "app", attempt: c.attempt, user: "ana", start: start, settings: secretOf("ana")}
			saveFile(t, dir, files["ana"], anas.String())
			bos := tinyLog{id: "app", attempt: c.forgedAttempt, user: "bo", start: start.Add(c.offset), settings: forged}
			saveFile(t, dir, files["bo"], bos.String())
			settings := []string{trustLoopback, aclsOn, "spark.history.store.path=" + t.TempDir(), "spark.history.fs.update.interval=10ms"}
			h := serveDirectory(t, dir, settings...)
			for _, v := range []struct{ user, attempt, other string }{{"bo", c.forgedAttempt, "ana"}, {"ana", c.attempt, "bo"}} {
				who, app := as(v.user), strings.TrimSuffix("app/"+v.attempt, "/")
				const fleet = "/api/sparklog/fleet?period=all"
				testkit.Eventually(t, "the run is ranked", func() bool {
					return strings.Contains(h.ask(fleet, who...).body, `"pending": 0`)
				})
				for path, want := range map[string]string{
					"/": ">@<", "/api/v1/applications": `"@"`, "/api/v1/applications/app": `"@"`, fleet: `"@"`,
					"/api/v1/applications/" + app + "/environment": "work-of-@", "/history/app/environment/": "work-of-@",
					"/history/app/compare/?with=app": ">@<", "/api/sparklog/applications/app/report": `"@"`,
					"/api/sparklog/skipped": "[]", "/skipped": "None",
				} {
					body := h.expect(http.StatusOK, path, who...)
					wantText(t, body, strings.Replace(want, "@", v.user, 1))
					for _, leak := range []string{`"` + v.other + `"`, ">" + v.other + "<", "work-of-" + v.other} {
						if strings.Contains(body, leak) && (v.other != c.viewers || !strings.Contains(path, "environment")) {
							t.Errorf("%s shows %s to %s", path, leak, v.user)
						}
					}
				}
				download := h.expect(http.StatusOK, "/api/v1/applications/app/logs", who...)
				archive, err := zip.NewReader(strings.NewReader(download), int64(len(download)))
				testkit.Check(t, err)
				if len(archive.File) != 1 || archive.File[0].Name != files[v.user] {
					t.Errorf("%s downloads %d files, the first %s", v.user, len(archive.File), archive.File[0].Name)
				}
			}
			wantText(t, h.expect(http.StatusOK, "/history/app/1/environment/", as("ana")...), "work-of-ana")
		})
	}
}

func TestThoseWhoSeeBothLogsGetTheOneUnderSparksName(t *testing.T) {
	dir, open := t.TempDir(), map[string]string{"spark.ui.view.acls": "*"}
	saveFile(t, dir, "app", tinyLog{id: "app", user: "ana", settings: map[string]string{"spark.ui.view.acls": "cy"}}.String())
	saveFile(t, dir, "a-forgery", tinyLog{id: "app", user: "bo", start: time.UnixMilli(1600000000000), settings: open}.String())
	saveFile(t, dir, "app_2", tinyLog{id: "app", attempt: "2", user: "bo", start: time.Now(), settings: open}.String())
	saveFile(t, dir, "as-ana", tinyLog{id: "app", user: "ana", start: time.Now(), settings: secretOf("bo")}.String())
	guarded, unguarded := serveDirectory(t, dir, trustLoopback, aclsOn, "spark.history.ui.admin.acls=root"), serveDirectory(t, dir)
	for user, h := range map[string]*harness{"ana": guarded, "cy": guarded, "root": guarded, "anyone": unguarded} {
		wantText(t, h.expect(http.StatusOK, "/history/app/environment/", as(user)...), ">cy<")
		skipped := h.expect(http.StatusOK, "/api/sparklog/skipped", as(user)...)
		if told := strings.Contains(skipped, "a-forgery"); told != (user == "root" || h == unguarded) {
			t.Errorf("%s is told of %s", user, skipped)
		}
	}
	unguarded.expect(http.StatusOK, "/api/v1/applications/app/2/jobs")
}

func TestViewersAndAdminsReachTheLogsOfBothUsers(t *testing.T) {
	dir, anas, bos := t.TempDir(), secretOf("ana"), secretOf("bo")
	anas["spark.ui.view.acls"], bos["spark.ui.view.acls"] = "cy", "*"
	saveFile(t, dir, "app.lz4", tinyLog{id: "app", user: "ana", start: time.Now(), settings: anas}.String())
	saveFile(t, dir, "app", tinyLog{id: "app", user: "bo", settings: bos}.String())
	h := serveDirectory(t, dir, trustLoopback, aclsOn, "spark.history.ui.admin.acls=root")
	for _, user := range []string{"cy", "root"} {
		wantText(t, h.expect(http.StatusOK, "/", as(user)...), "/history/app/~ana/")
		wantText(t, h.expect(http.StatusOK, "/history/app/~ana/environment/", as(user)...), "work-of-ana", "/history/app/~ana/jobs/")
		wantText(t, h.expect(http.StatusOK, "/api/v1/applications/app/~ana/logs", as(user)...), "app.lz4")
		wantText(t, h.expect(http.StatusOK, "/api/v1/applications/app/environment", as(user)...), "work-of-bo")
	}
	h.expect(http.StatusNotFound, "/api/v1/applications/app/~ana/environment", as("di")...)
}

func TestAListedLogDoesNotHideOneThatNoScanHasSeen(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, dir, "early", tinyLog{id: "app", user: "bo"}.String())
	h := serveDirectory(t, dir, trustLoopback, aclsOn, "spark.history.fs.update.interval=1h")
	saveFile(t, dir, "app", tinyLog{id: "app", user: "ana"}.String())
	h.expect(http.StatusOK, "/api/v1/applications/app/jobs", as("ana")...)
}

func TestAHiddenLogDoesNotMoveAnApplicationInTheList(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, dir, "older", tinyLog{id: "older", user: "bo", start: time.Now()}.String())
	saveFile(t, dir, "renamed", tinyLog{id: "older", user: "ana"}.String())
	saveFile(t, dir, "newer", tinyLog{id: "newer", user: "ana", start: time.Now().Add(-time.Hour)}.String())
	h := serveDirectory(t, dir, trustLoopback, aclsOn)
	wantText(t, h.expect(http.StatusOK, "/api/v1/applications?limit=1", as("ana")...), `"newer"`)
}
