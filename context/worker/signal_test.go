//go:build unix

package worker_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

const runVariable = "SPARKLOG_TEST_RUN"

func init() { drivers[runVariable] = runDriver }

// runDriver holds a task at the gate until a signal cancels its job, and ends the process.
func runDriver(g string) {
	err := appctx.Run(conf.New().SetAppName("signalled"), func(ctx context.Context, sc *appctx.SparkContext) error {
		_, err := runProbe(ctx, sc, 1, "hold "+g, 1)
		return err
	})
	if err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func TestASignalUnderRunEndsTheWorkersAndTheWaitForThem(t *testing.T) {
	t.Parallel()
	for name, master := range map[string]string{"in a job": "local-cluster[1,1,512]", "in the start-up": natstest.Start(t).URL} {
		t.Run(name, func(t *testing.T) {
			g, logs, local := gate(t.TempDir()), t.TempDir(), t.TempDir()
			driver := spawn(t, Must(os.Executable()), runVariable+"="+string(g), "spark_master="+master, "spark_ui_enabled=false",
				"spark_local_dir="+local, "spark_scheduler_maxRegisteredResourcesWaitingTime=1h",
				"spark_app_id=app", "spark_eventLog_dir="+logs,
				"spark_eventLog_enabled=true", "spark_eventLog_compress=false", "spark_eventLog_rolling_enabled=false")
			Eventually(t, "the application has started", func() bool {
				log, _ := os.ReadFile(filepath.Join(logs, "app.inprogress"))
				return strings.Contains(string(log), "SparkListenerApplicationStart")
			})
			worker := 0
			if name == "in a job" {
				worker = g.await(t)
			}
			Must(0, driver.Process.Signal(syscall.SIGTERM))
			_ = driver.Wait()
			if left := Must(os.ReadDir(local)); driver.ProcessState.ExitCode() != 1 || len(left) > 0 || worker != 0 && alive(worker) {
				t.Errorf("the driver ended with %v and left the files %v or the worker %d", driver.ProcessState, left, worker)
			}
			if log := string(Must(os.ReadFile(filepath.Join(logs, "app")))); !strings.HasSuffix(log, "received SIGTERM\"}\n") {
				t.Error("the log is", log)
			}
		})
	}
}
