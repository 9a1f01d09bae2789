package historyserver_test

import (
	"net/http"
	"testing"
)

// YARN's links number an attempt even if its log does not.
func TestEveryRouteFindsTheSameAttempt(t *testing.T) {
	dir := t.TempDir()
	saveFile(t, dir, "plain", tinyLog{id: "plain", user: "ann"}.String())
	saveFile(t, dir, "numbered_1", tinyLog{id: "numbered", attempt: "1", user: "ann"}.String())
	h := serveDirectory(t, dir)
	for _, c := range []struct {
		id, attempt string
		status      int
	}{
		{"plain", "1", http.StatusOK},
		{"plain", "typo", http.StatusNotFound},
		{"numbered", "1", http.StatusOK},
		{"numbered", "2", http.StatusNotFound},
		{"none", "1", http.StatusNotFound},
	} {
		both := c.id + "/" + c.attempt
		for _, path := range []string{
			"/history/" + both + "/",
			"/history/" + both + "/jobs/",
			"/api/v1/applications/" + both,
			"/api/v1/applications/" + both + "/jobs",
			"/api/v1/applications/" + both + "/logs",
			"/api/sparklog/applications/" + both + "/report",
			"/api/sparklog/applications/" + both + "/problems",
			"/api/sparklog/applications/plain/diff?with=" + c.id + "&withAttempt=" + c.attempt,
		} {
			h.expect(c.status, path)
		}
	}
}
