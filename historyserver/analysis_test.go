package historyserver_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/internal/testkit"
)

func TestACLsApplyToTheFleetAndToBothSidesOfAComparison(t *testing.T) {
	h := serveDirectory(t, guardedLogs(t), trustLoopback, aclsOn)
	testkit.Eventually(t, "the summaries", func() bool {
		return strings.Contains(h.expect(http.StatusOK, "/api/sparklog/fleet?period=all", as("ana")...), `"runs": 3`)
	})
	for _, route := range []string{"/api/sparklog/fleet?period=all", "/fleet/?period=all"} {
		body := h.expect(http.StatusOK, route, as("cy")...)
		if !strings.Contains(body, "name of team") || strings.Contains(body, "name of private") {
			t.Errorf("%s shows cy: %s", route, body)
		}
	}
	for _, route := range []string{
		"/api/sparklog/applications/private/report", "/history/private/findings/",
		"/api/sparklog/applications/team/diff?with=private", "/history/team/compare/?with=private",
	} {
		h.expect(http.StatusOK, route, as("ana")...)
		h.expect(http.StatusForbidden, route, as("cy")...)
	}
}

func TestCoreTimeThatALogLacksIsShownNowhere(t *testing.T) {
	head, tail := sparksLog(t)
	without := func(events string) string {
		return regexp.MustCompile(`.*"Event":"[^"]*SparkListener(`+events+`).*\n`).ReplaceAllString(head+tail, "")
	}
	for name, c := range map[string]struct {
		file, log string
		report    []string
	}{
		"compacted to no job": {"eventlog_v2_app/events_1_app.compact", without("Job|Stage|Task|SQL"),
			[]string{`"coreTimeBusy": null`, `"startUp": 0`}},
		"no tasks":     {"app", without("Task"), []string{`"coreTimeBusy": null`, `"unknown": 0`}},
		"no executors": {"app", without("ExecutorAdded"), []string{`"coreTimeHeld": null`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			saveFile(t, dir, c.file, c.log)
			if c.file != "app" {
				saveFile(t, dir, "eventlog_v2_app/appstatus_app", "")
			}
			h := serveDirectory(t, dir)
			wantText(t, h.expect(http.StatusOK, "/api/sparklog/applications/app/report"), c.report...)
			wantText(t, h.expect(http.StatusOK, "/history/app/"), "Cores busy", "unknown")
			const fleet = "/api/sparklog/fleet?period=all"
			testkit.Eventually(t, "the summary", func() bool { return strings.Contains(h.expect(http.StatusOK, fleet), `"pending": 0`) })
			wantText(t, h.expect(http.StatusOK, fleet), `"idleCoreHours": null`, `"unmeasured": 1`)
			for _, page := range []string{"/", "/fleet/?period=all"} {
				if text := h.expect(http.StatusOK, page); strings.Contains(text, ">Busy<") || strings.Contains(text, ">Idle core time<") {
					t.Errorf("%s shows how busy it was", page)
				}
			}
		})
	}
}
