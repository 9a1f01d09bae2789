package api_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/apps/fleet"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/apptest"
)

func TestReportsComparisonsAndTheFleet(t *testing.T) {
	sources := []string{apptest.Fault("skew"), apptest.Fault("join-broadcast"), apptest.Fault("join-shuffled")}
	var ids []string
	for _, source := range sources {
		ids = append(ids, apptest.Open(t, source).ID)
	}
	server, err := historyserver.New(t.Context(), historyserver.Config{Sources: sources, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	<-server.Listed()
	ask := func(path string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/api/sparklog/"+path, nil))
		return answer
	}

	for _, c := range []struct {
		path   string
		status int
		text   string
	}{
		{"applications/" + ids[0] + "/report", http.StatusOK, `"rule": "skew"`},
		{"applications/" + ids[2] + "/diff", http.StatusOK, "BroadcastHashJoin → SortMergeJoin"},
		{"applications/" + ids[1] + "/diff?with=" + ids[2], http.StatusOK, "SortMergeJoin → BroadcastHashJoin"},
		{"applications/" + ids[1] + "/diff", http.StatusNotFound, "no earlier run"},
		{"applications/" + ids[1] + "/diff?with=" + ids[2] + "&withAttempt=x", http.StatusNotFound, ids[2] + "/x"},
		{"applications/none/report", http.StatusNotFound, "no such app"},
		{"fleet?by=cost", http.StatusBadRequest, "coreHours"},
	} {
		if got := ask(c.path); got.Code != c.status || !strings.Contains(got.Body.String(), c.text) {
			t.Errorf("%s: %d %.300s; want %d with %q", c.path, got.Code, got.Body, c.status, c.text)
		}
	}

	var ranking fleet.Ranking
	testkit.Eventually(t, "every run has its summary", func() bool {
		testkit.Check(t, json.Unmarshal(ask("fleet?period=all").Body.Bytes(), &ranking))
		return ranking.Total.Runs >= len(ids)
	})
	if ranking.Total.Runs != len(ids) || ranking.Applications[0].ID != ids[0] ||
		ranking.Names[0].Name != "report" || ranking.Names[0].Trend.DurationChange.Value < 1 {
		t.Errorf("%+v", ranking)
	}
}
