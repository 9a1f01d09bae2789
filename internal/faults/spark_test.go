//go:build unix

package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

var sparkHome = flag.String("spark", "", "the home `directory` of a Spark whose history server opens the converted logs")

// A sparkView is what Spark should see of an application.
type sparkView struct {
	completed                                        bool
	jobs, succeededJobs, stages, tasks, runningTasks int
}

func viewOf(all []events.Event, completed bool) sparkView {
	v := sparkView{completed: completed}
	for _, e := range all {
		switch e.(type) {
		case *events.JobStart:
			v.jobs++
		case *events.JobEnd:
			v.succeededJobs++
		case *events.StageCompleted:
			v.stages++
		case *events.TaskStart:
			v.runningTasks++
		case *events.TaskEnd:
			v.tasks, v.runningTasks = v.tasks+1, v.runningTasks-1
		}
	}
	return v
}

func compareWithSpark(t *testing.T, dir string, expected map[string]sparkView) {
	if *sparkHome == "" {
		t.Skip("no -spark is given")
	}
	api := startSpark(t, dir)
	var listed []struct {
		ID       string
		Attempts []struct{ Completed bool }
	}
	for deadline := time.Now().Add(15 * time.Minute); len(listed) < len(expected); time.Sleep(2 * time.Second) {
		if err := getJSON(t, api, &listed); time.Now().After(deadline) {
			t.Fatalf("Spark lists %d of %d logs: %v", len(listed), len(expected), err)
		}
	}
	for _, app := range listed {
		var jobs []struct {
			Status                                                string
			NumCompletedStages, NumCompletedTasks, NumActiveTasks int
		}
		testkit.Check(t, getJSON(t, api+"/"+app.ID+"/jobs", &jobs))
		got := sparkView{completed: app.Attempts[0].Completed, jobs: len(jobs)}
		for _, job := range jobs {
			if job.Status == "SUCCEEDED" {
				got.succeededJobs++
			}
			got.stages += job.NumCompletedStages
			got.tasks += job.NumCompletedTasks
			got.runningTasks += job.NumActiveTasks
		}
		if got != expected[app.ID] {
			t.Errorf("%s: Spark sees %+v, and the log holds %+v", app.ID, got, expected[app.ID])
		}
	}
	t.Logf("Spark opened %d logs", len(listed))
}

// startSpark returns the address of the server's list of applications.
func startSpark(t *testing.T, dir string) string {
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	testkit.Check(t, free.Close())
	server := exec.CommandContext(t.Context(), filepath.Join(*sparkHome, "bin", "spark-class"),
		"org.apache.spark.deploy.history.HistoryServer")
	server.Env = append(os.Environ(), "SPARK_HOME="+*sparkHome, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_DAEMON_MEMORY=2g",
		fmt.Sprintf("SPARK_HISTORY_OPTS=-Dspark.history.fs.logDirectory=%s -Dspark.history.ui.port=%d "+
			"-Dspark.history.fs.update.interval=1h",
			dir, free.Addr().(*net.TCPAddr).Port))
	testkit.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it
	return fmt.Sprintf("http://%s/api/v1/applications", free.Addr())
}

func getJSON(t *testing.T, address string, into any) error {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	testkit.Check(t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s, %.500s, %w", address, response.Status, body, err)
	}
	return json.Unmarshal(body, into)
}
