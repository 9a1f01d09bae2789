package api_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/internal/web/api"
	"github.com/sparklog/sparklog/status"
)

// An observedClient calls a function before it takes each piece.
type observedClient struct {
	*httptest.ResponseRecorder
	before func(piece []byte)
}

func (c observedClient) Write(p []byte) (int, error) {
	c.before(p)
	return c.ResponseRecorder.Write(p)
}

func TestAnswersAboutARunningApplicationStreamWhileEventsCome(t *testing.T) {
	const jobs, tasks = 2000, 2000
	for path, rows := range map[string]int{
		"jobs": jobs, "stages": jobs, "stages/0": 1, "stages/0/0/taskList?length=9999": tasks, "stages?details=true": jobs,
	} {
		store := status.NewStore()
		listener := status.NewListener(store)
		addJob := func(id, tasks int) {
			for _, event := range logtest.Job(id, tasks, 1000) {
				listener.OnEvent(event)
			}
		}
		for _, event := range logtest.Start("a", 1000) {
			listener.OnEvent(event)
		}
		addJob(0, tasks)
		for i := 1; i < jobs; i++ {
			addJob(2*i, 1)
		}
		var pieces int
		client := observedClient{httptest.NewRecorder(), func(piece []byte) {
			pieces++
			addJob(2*pieces-1, 1) // it would wait for ever if the store were held, and it moves every later row
			if len(piece) > 512<<10 {
				t.Errorf("%s: a piece has %d bytes", path, len(piece))
			}
		}}
		request := httptest.NewRequest(http.MethodGet, "/api/v1/applications/a/"+path, nil)
		api.New(apps.Live(store), slog.Default()).ServeHTTP(client, request)
		var answer []json.RawMessage
		if err := json.Unmarshal(client.Body.Bytes(), &answer); err != nil || len(answer) != rows || pieces < 2 {
			t.Errorf("%s: %d rows in %d pieces, want %d: %v", path, len(answer), pieces, rows, err)
		}
	}
}
