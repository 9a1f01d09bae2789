package context_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
	. "github.com/sparklog/sparklog/internal/testkit"
)

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheLogHoldsEveryStepAndSparksEventsInOrder(t *testing.T) {
	app := Start(t, "spark.eventLog.enabled=true", "spark.eventLog.compress=false",
		"spark.eventLog.rolling.enabled=false", "spark.my.password=hunter2")
	if err := app.StopWithExitCode(3); err != nil {
		t.Fatal(err)
	}
	var standard []string
	steps := 0
	for _, e := range readLog(t, app.EventLogLocation()) {
		step, ok := e.(*events.StartupStep)
		if !ok {
			standard = append(standard, strings.TrimPrefix(e.EventName(), "SparkListener"))
			continue
		}
		steps++
		if step.Number != steps || step.Name == "" || step.Detail == "" {
			t.Errorf("step %d is %+v", steps, step)
		}
	}
	want := []string{
		"LogStart", "ResourceProfileAdded", "ExecutorAdded", "BlockManagerAdded", "EnvironmentUpdate", "ApplicationStart", "ApplicationEnd",
	}
	if steps != 30 || !slices.Equal(standard, want) {
		t.Errorf("%d steps, and %v", steps, standard)
	}
	if id := Posted[*events.BlockManagerAdded](app)[0].ID; id.Port <= 0 {
		t.Errorf("Spark refuses a log with the block manager %v", id)
	}
	if code := Posted[*events.ApplicationEnd](app)[0].ExitCode; code != events.Some(3) {
		t.Errorf("exit code %v", code)
	}
	if got := Posted[*events.EnvironmentUpdate](app)[0].SparkProperties.Get("spark.my.password"); got != conf.Redacted {
		t.Errorf("a listener saw the password as %q", got)
	}
}

func readLog(t *testing.T, path string) (all []events.Event) {
	for line := range strings.Lines(string(Must(os.ReadFile(path)))) {
		all = append(all, Must(events.Decode([]byte(strings.TrimSuffix(line, "\n")))))
	}
	return all
}

func TestAStepThatFailsLeavesNothingBehind(t *testing.T) {
	// Below the ports that the system hands out, one of which another process could get between two steps.
	probe := Must(appctx.ListenFrom(20_000+os.Getpid()%10_000, 100))
	address := probe.Addr().(*net.TCPAddr)
	probe.Close()
	file, failure := writeFile(t, "added", "x"), errors.New("the test's failure")
	before := goleak.IgnoreCurrent()
	for number := 1; number <= 30; number++ {
		local, logs := t.TempDir(), t.TempDir()
		c := Conf(t, fmt.Sprint("spark.ui.port=", address.Port), "spark.local.dir="+local, "spark.files="+file,
			"spark.eventLog.enabled=true", "spark.eventLog.dir="+logs, "spark.driver.log.localDir="+t.TempDir(),
			"spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.testing=true", "spark.dynamicAllocation.minExecutors=1")
		_, err := appctx.NewFailingAt(c, number, failure)
		step, ok := errors.AsType[*appctx.StepError](err)
		if !ok || step.Number != number || step.Error() != err.Error() || !errors.Is(err, failure) {
			t.Fatalf("step %d: %v", number, err)
		}
		goleak.VerifyNone(t, before)
		Must(net.Listen("tcp", address.String())).Close()
		if left := Must(os.ReadDir(local)); len(left) > 0 {
			t.Errorf("step %d left %v", number, left)
		}
		// Once the application has been startPosted, its log stays as the record of the failure.
		complete := Must(filepath.Glob(logs + "/*/appstatus_*[0-9]"))
		if left := Must(os.ReadDir(logs)); len(left) != len(complete) || (len(left) == 1) != (number > 27) {
			t.Errorf("step %d left the logs %v, of which %v are complete", number, left, complete)
		}
		if err := Must(appctx.New(c)).Stop(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMistakesNameTheirStepAndCause(t *testing.T) {
	file := writeFile(t, "file", "[{]")
	for _, c := range []struct {
		settings string
		step     int
		says     string
	}{
		{"spark.master=", 1, "spark.master must be set"},
		{"spark.driver.host=name:80", 1, "without a port"},
		{"spark.app.name=", 1, "spark.app.name must be set"},
		{"spark.executor.memory=lots", 1, `spark.executor.memory is "lots"`},
		{"spark.driver.resourcesFile=" + file, 1, file + ", byte 3"},
		{"spark.driver.resource.gpu.amount=1", 1, "discoveryScript"},
		{"spark.driver.log.persistToDfs.enabled=true", 1, "dfsDir"},
		{"spark.eventLog.enabled=true spark.eventLog.dir=nowhere://x", 2, "no storage back end"},
		{"spark.local.dir=" + file, 6, "spark.local.dir"},
		{"spark.files=" + file + ".missing", 11, "file.missing"},
		{"spark.network.timeout=5s", 13, "must be longer"},
		{"spark.master=yarn", 14, "JVM executors"},
		{"spark.master=local[0]", 14, "0 cores"},
		{"spark.master=local[2,0]", 14, "no attempt"},
		{"spark.eventLog.enabled=true spark.eventLog.dir=" + file, 23, file},
		{"spark.dynamicAllocation.enabled=true spark.dynamicAllocation.testing=true " +
			"spark.dynamicAllocation.minExecutors=3 spark.dynamicAllocation.maxExecutors=2", 24, "maxExecutors"},
		{"spark.extraListeners=unheard.Of", 25, "unheard.Of"},
	} {
		_, err := appctx.New(Conf(t, strings.Fields(c.settings)...))
		if step, ok := errors.AsType[*appctx.StepError](err); !ok || step.Number != c.step || !strings.Contains(err.Error(), c.says) {
			t.Fatalf("%s: %v", c.settings, err)
		}
	}
}

func TestASecondContextIsRefusedWithTheFirstsCallSite(t *testing.T) {
	first := Start(t)
	if _, err := appctx.New(Conf(t)); err == nil || !strings.Contains(err.Error(), t.Name()+"(startup_test.go:") {
		t.Fatal(err)
	}
	port := Must(url.Parse(first.UIURL())).Port()
	second := Start(t, "spark.driver.allowMultipleContexts=true", "spark.ui.port="+port)
	if second.ApplicationID() == first.ApplicationID() || second.UIURL() == first.UIURL() {
		t.Errorf("both are %s at %s", first.ApplicationID(), first.UIURL())
	}
}

func TestResourcesComeFromTheFileAndThenFromScripts(t *testing.T) {
	app := Start(t, "spark.driver.resource.gpu.amount=2", "spark.driver.resource.fpga.amount=1",
		"spark.driver.resourcesFile="+writeFile(t, "r.json",
			"\ufeff"+`[{"id":{"componentName":"spark.driver","resourceName":"gpu"},"addresses":["0","1"]}]`+"\r\n"),
		"spark.driver.resource.fpga.discoveryScript="+writeFile(t, "find",
			"#!/bin/sh\necho '{\"name\":\"fpga\",\"addresses\":[\"f7\"]}'\n"))
	if got := fmt.Sprint(app.Resources("gpu"), app.Resources("fpga")); got != "[0 1] [f7]" {
		t.Error(got)
	}
}

func TestTheDriverLogIsKeptWithoutSecrets(t *testing.T) {
	local, persisted := t.TempDir(), t.TempDir()
	app := Start(t, "spark.logConf=true", "spark.my.token=hunter2", "spark.driver.log.localDir="+local,
		"spark.driver.log.persistToDfs.enabled=true", "spark.driver.log.dfsDir="+persisted)
	app.Logger().Info("the program's own", "error", errors.New("cannot reach mysql://a:hunter2@db"))
	for _, path := range []string{local + "/driver.log", persisted + "/" + app.ApplicationID() + "_driver.log"} {
		log := string(Must(os.ReadFile(path)))
		if !strings.Contains(log, "spark.my.token") || strings.Contains(log, "hunter2") || !strings.Contains(log, "the program's own") {
			t.Errorf("%s:\n%s", path, log)
		}
	}
}

func TestExecutorMemoryHasFourSources(t *testing.T) {
	for _, c := range [][4]string{{"", "", "", "1024m"}, {"", "", "2g", "2048m"}, {"", "300", "2g", "300m"},
		{"spark.executor.memory=64m", "300", "2g", "64m"}} {
		t.Run(c[3], func(t *testing.T) {
			t.Setenv("SPARK_EXECUTOR_MEMORY", c[1])
			t.Setenv("SPARK_MEM", c[2])
			t.Setenv("SPARK_USER", "batch")
			app := Start(t, append(strings.Fields(c[0]), "spark.executorEnv.COLOUR=red")...)
			got := Must(rdd.RunJob(t.Context(), app, 1, func(t *rdd.Task) (string, error) {
				return t.Getenv("SPARK_EXECUTOR_MEMORY") + t.Getenv("SPARK_USER") + t.Getenv("COLOUR"), nil
			}))
			if got[0] != c[3]+"batchred" {
				t.Error(got)
			}
		})
	}
}

func TestTasksOpenAddedFilesByName(t *testing.T) {
	app := Start(t, "spark.jars="+writeFile(t, "a.jar", "jar"), "spark.files="+writeFile(t, "empty", ""))
	if err := app.AddFile(t.Context(), writeFile(t, "later.txt", "later")); err != nil {
		t.Fatal(err)
	}
	if err := app.AddJar(t.Context(), writeFile(t, "a.jar", "another")); err == nil {
		t.Error("two files were added under one name")
	}
	got := Must(rdd.RunJob(t.Context(), app, 3, func(t *rdd.Task) (string, error) {
		f := Must(t.OpenFile([]string{"a.jar", "empty", "later.txt"}[t.Partition()]))
		return string(Must(io.ReadAll(f))), f.Close()
	}))
	updates := Posted[*events.EnvironmentUpdate](app)
	if !slices.Equal(got, []string{"jar", "", "later"}) || len(updates[1].ClasspathEntries) != 3 {
		t.Error(got, updates[1].ClasspathEntries)
	}
}

func TestImportingTheContextLinksNoCloudSDKOrServer(t *testing.T) {
	deps := string(Must(exec.Command("go", "list", "-deps", ".", "./rdd").Output()))
	for _, heavy := range []string{"aws-sdk", "azure-sdk", "cloud.google.com", "gocloud.dev", "colinmarc/hdfs", "nats-server"} {
		if strings.Contains(deps, heavy) {
			t.Error("links", heavy)
		}
	}
}
