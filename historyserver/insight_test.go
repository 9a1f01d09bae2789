package historyserver_test

import (
	"net/http"
	"strings"
	"testing"
)

func TestACLsApplyToTheFleetAndToBothSidesOfAComparison(t *testing.T) {
	h := serveDirectory(t, guardedLogs(t), trustLoopback, aclsOn)
	waitUntil(t, "the summaries", func() bool {
		return strings.Contains(h.expect(http.StatusOK, "/api/sparklog/fleet?period=all", as("ana")...), `"runs": 3`)
	})
	for _, route := range []string{"/api/sparklog/fleet?period=all", "/fleet/?period=all"} {
		if body := h.expect(http.StatusOK, route, as("cy")...); !strings.Contains(body, "name of team") || strings.Contains(body, "name of private") {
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
