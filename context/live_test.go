package context_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/examples/demo"
	"github.com/sparklog/sparklog/historyserver"
	. "github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/status"
)

func fetch(url string) (code int, body string) {
	response := Must(http.Get(url)) //nolint:bodyclose // closed below; Must hides that
	defer response.Body.Close()
	return response.StatusCode, string(Must(io.ReadAll(response.Body)))
}

func TestTheLiveAPIEqualsTheReplayedOne(t *testing.T) {
	logs := t.TempDir()
	// No heartbeat comes in the test's time, so even the peaks must agree.
	app := Start(t, "spark.master=local[2,2]", "spark.eventLog.enabled=true", "spark.eventLog.dir="+logs,
		"spark.executor.heartbeatInterval=1h", "spark.network.timeout=2h")
	if err := demo.Run(t.Context(), app, 16_000, io.Discard); err != nil {
		t.Fatal(err)
	}
	if _, err := rdd.RunJob(rdd.WithJobGroup(t.Context(), "token=x", "Uses its password=hush"), app, 1, func(t *rdd.Task) (int, error) {
		panic(len(t.LocalProperty("spark.job.description")))
	}); err == nil || !strings.HasSuffix(err.Error(), ": 22") {
		t.Fatal("the job that fails with the length of its description:", err)
	}
	bustest.Drain(t, app.Bus())
	if jobs := app.StatusTracker().JobsInGroup("token=x"); len(jobs) != 1 || jobs[0].Group != "token=x" {
		t.Error("the program cannot find a group whose name is redacted:", jobs)
	}
	answers := func(server string) (all []any) {
		for _, path := range []string{"/jobs", "/stages?details=true&withSummaries=true", "/stages/0/0/taskList?length=99"} {
			var answer []any
			_, body := fetch(server + "/api/v1/applications/" + app.ApplicationID() + path)
			if json.Unmarshal([]byte(body), &answer) != nil || len(answer) < 5 {
				t.Fatalf("%s: %s", path, body)
			}
			all = append(all, answer)
		}
		return all
	}
	live := answers(app.UIURL())
	if err := app.Stop(); err != nil {
		t.Fatal(err)
	}
	history := Must(historyserver.New(t.Context(), historyserver.Config{Sources: []string{logs}, Conf: conf.Empty()}))
	defer history.Close()
	server := httptest.NewServer(history)
	defer server.Close()
	Eventually(t, "the log is listed", func() bool {
		_, list := fetch(server.URL + "/api/v1/applications")
		return strings.Contains(list, app.ApplicationID())
	})
	if diff := cmp.Diff(live, answers(server.URL)); diff != "" {
		t.Error(diff)
	}
}

func TestARunningJobShowsInTheTrackerTheMetricsAndThePages(t *testing.T) {
	app := Start(t, "spark.executor.heartbeatInterval=5ms", "spark.ui.proxyBase=/proxy/7")
	ended := make(chan error)
	go func() {
		_, err := rdd.RunJob(rdd.WithJobGroup(t.Context(), "nightly", "Waits"), app, 3, func(t *rdd.Task) (int, error) {
			<-t.Context().Done()
			return 0, nil
		})
		ended <- err
	}()
	tracker := app.StatusTracker()
	Eventually(t, "two tasks run", func() bool { s := tracker.ActiveStages(); return len(s) == 1 && s[0].ActiveTasks == 2 })
	Eventually(t, "a heartbeat gives the heap", func() bool {
		beats := Posted[*events.ExecutorMetricsUpdate](app)
		return len(beats) > 0 && beats[0].Stages[0].Metrics.JVMHeapMemory > 0
	})
	for path, want := range map[string]string{
		"/metrics/prometheus": `sparklog_tasks_running{application_id="` + app.ApplicationID() +
			`",application_name="` + t.Name() + `"} 2`,
		"/metrics/executors/prometheus": `metrics_executor_activeTasks{`,
		"/jobs/":                        `href="/proxy/7/stages/`,
	} {
		if _, body := fetch(app.UIURL() + path); !strings.Contains(body, want) {
			t.Errorf("%s lacks %s:\n%s", path, want, body)
		}
	}
	request := Must(http.NewRequestWithContext(t.Context(), http.MethodGet, app.UIURL()+"/metrics/prometheus", nil))
	request.Host, request.Close = "other.example", true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusForbidden {
		t.Error("under another name:", response.Status)
	}
	var stops sync.WaitGroup
	for range 3 {
		stops.Go(func() { _ = app.Stop() }) // the cleanup checks the result
	}
	stops.Wait()
	if err := <-ended; !errors.Is(err, appctx.ErrStopped) {
		t.Error(err)
	}
	jobs := tracker.JobsInGroup("nightly")
	if len(jobs) != 1 || jobs[0].Status != status.JobFailed || len(app.Ended(events.TaskKilled)) != 2 {
		t.Errorf("jobs %v, killed tasks %v", jobs, app.Ended(events.TaskKilled))
	}
	if _, err := rdd.Parallelize(app, []int{1}, 1).Count(t.Context()); !errors.Is(err, appctx.ErrStopped) {
		t.Error("after the stop:", err)
	}
}

func TestTimesRunOnWhenTheClockStepsBackAndFollowItForwards(t *testing.T) {
	var step atomic.Int64
	recorder := new(bustest.Recorder)
	sc := Must(appctx.New(Conf(t), appctx.WithListener(recorder), appctx.WithWallClock(func() time.Time {
		return time.Now().Add(time.Duration(step.Load()))
	})))
	for _, to := range []time.Duration{-time.Hour, time.Hour, 0} {
		Must(rdd.RunJob(t.Context(), sc, 1, func(*rdd.Task) (int, error) {
			step.Store(int64(to))
			time.Sleep(5 * time.Millisecond)
			return 0, nil
		}))
	}
	Must(0, sc.Stop())
	times := []int64{bustest.Of[*events.ApplicationStart](recorder)[0].Time}
	for i, e := range bustest.Of[*events.TaskEnd](recorder) {
		took := time.Duration(e.Task.FinishTime-e.Task.LaunchTime) * time.Millisecond
		if took < 5*time.Millisecond || (took >= time.Hour) != (i == 1) {
			t.Errorf("task %d took %v", i, took)
		}
		stage := bustest.Of[*events.StageCompleted](recorder)[i].Stage
		times = append(times, bustest.Of[*events.JobStart](recorder)[i].Time, stage.SubmissionTime.Value, e.Task.LaunchTime,
			e.Task.FinishTime, stage.CompletionTime.Value, bustest.Of[*events.JobEnd](recorder)[i].Time)
	}
	if times = append(times, bustest.Of[*events.ApplicationEnd](recorder)[0].Time); len(times) != 20 || !slices.IsSorted(times) {
		t.Error(times)
	}
}

func TestARunningTaskShowsWhatItHasReadAndWritten(t *testing.T) {
	app, in := Start(t, "spark.executor.heartbeatInterval=5ms"), t.TempDir()+"/in"
	Must(0, os.WriteFile(in, []byte("a\nb\nwait\nc\n"), 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	pairs := rdd.Map(rdd.TextFile(app, in, 1), func(line string) rdd.Pair[string, int] {
		if line == "wait" {
			<-ctx.Done()
		}
		return rdd.KV(line, 1)
	})
	var job sync.WaitGroup
	job.Go(func() { Must(rdd.GroupByKey(pairs, 1).Count(context.Background())) })
	stage := func() (figures struct{ InputRecords, InputBytes, ShuffleWriteRecords, ExecutorRunTime int }) {
		_, body := fetch(app.UIURL() + "/api/v1/applications/" + app.ApplicationID() + "/stages/0/0")
		_ = json.Unmarshal([]byte(body), &figures) // the stage may not be there yet
		return figures
	}
	Eventually(t, "the stage has its running task's figures", func() bool {
		s := stage()
		return s.InputRecords == 3 && s.InputBytes == 9 && s.ShuffleWriteRecords == 2 && s.ExecutorRunTime > 0
	})
	cancel()
	job.Wait()
	bustest.Drain(t, app.Bus())
	if s := stage(); s.InputRecords != 4 || s.InputBytes != 11 || s.ShuffleWriteRecords != 4 {
		t.Errorf("in the end: %+v", s)
	}
}

func TestExecutorsComeWhileTasksWaitAndGoWhenIdle(t *testing.T) {
	app := Start(t, "spark.master=local", "spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.testing=true",
		"spark.dynamicAllocation.minExecutors=1", "spark.dynamicAllocation.maxExecutors=3",
		"spark.dynamicAllocation.schedulerBacklogTimeout=1ms", "spark.dynamicAllocation.executorIdleTimeout=50ms")
	var together sync.WaitGroup
	together.Add(3)
	Must(rdd.RunJob(t.Context(), app, 9, func(t *rdd.Task) (int, error) {
		if t.Partition() < 3 { // these end only once they all run
			together.Done()
			together.Wait()
		}
		return 0, nil
	}))
	Eventually(t, "two are released", func() bool { return len(Posted[*events.ExecutorRemoved](app)) == 2 })
	if added := len(Posted[*events.ExecutorAdded](app)); added != 3 {
		t.Errorf("%d executors were added", added)
	}
}
