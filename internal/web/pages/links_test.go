package pages_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/web"
	"github.com/sparklog/sparklog/internal/web/api"
	"github.com/sparklog/sparklog/status"
)

// behindProxy answers only below prefix. Downloads are the API's.
func behindProxy(prefix string, s *fakeProvider) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", s.handler())
	mux.Handle(api.Prefix, api.New(s, quiet))
	return http.StripPrefix(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mux.ServeHTTP(w, r.WithContext(apps.WithBasePath(r.Context(), prefix)))
	}))
}

func TestLinksLeadToEveryJobStageAndQueryBehindAProxy(t *testing.T) {
	t.Parallel()
	s, reached := samples(t), map[string]bool{}
	crawl(t, behindProxy("/spark", s), "/spark/", func(d document) { reached[subject(d.resolve(t, ""))] = true })
	for _, address := range everyPage(s) {
		if !reached["/spark"+address] {
			t.Errorf("no link leads to %s", address)
		}
	}
}

// everyPage lists the pages of the applications, from their stores.
func everyPage(s *fakeProvider) (addresses []string) {
	for _, application := range s.list {
		add := func(format string, args ...any) {
			addresses = append(addresses, "/history/"+application.ID+"/"+fmt.Sprintf(format, args...))
		}
		for _, path := range []string{"", "jobs/", "stages/", "executors/", "storage/", "environment/"} {
			add("%s", path)
		}
		s.opened[application.Latest()].Store.Read(func(app *status.App) {
			for _, job := range app.Jobs {
				add("jobs/job/?id=%d", job.ID)
			}
			for _, stage := range app.Stages {
				add("stages/stage/?attempt=%d&id=%d", stage.Attempt, stage.ID)
			}
			for _, executor := range app.Executors {
				add("executors/?id=%s", executor.ID)
			}
			for _, rdd := range app.RDDs {
				add("storage/rdd/?id=%d", rdd.ID)
			}
			if len(app.Executions) > 0 {
				add("SQL/")
			}
			for _, query := range app.Executions {
				add("SQL/execution/?id=%d", query.ID)
			}
			if len(app.Streams) > 0 {
				add("StreamingQuery/")
			}
			for _, stream := range app.Streams {
				add("StreamingQuery/statistics/?id=%s", stream.RunID)
			}
		})
	}
	return addresses
}

func TestALiveApplicationIsServedAtTheRoot(t *testing.T) {
	s := samples(t)
	live := web.Live(s.opened[s.list[0].Latest()].Store, web.Options{Logger: quiet})
	crawl(t, live, "/", func(d document) {
		if strings.HasPrefix(d.address, "/history/") {
			t.Errorf("a link leads to %s", d.address)
		}
	})
	open(t, live, "/history/"+s.list[0].ID+"/jobs/")

	if d := get(t, web.Live(status.NewStore(), web.Options{}), "/jobs/"); d.Code != http.StatusAccepted {
		t.Errorf("before the start event, the status is %d", d.Code)
	}
}
