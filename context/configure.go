package context

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"os/user"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/cluster"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/format"
)

// get reads a setting after the first step, which has validated them all.
func get[T any](sc *SparkContext, s conf.Setting[T]) T {
	value, _ := s.Get(sc.conf)
	return value
}

// active holds the contexts that have not stopped, oldest first.
var active struct {
	sync.Mutex
	contexts []*SparkContext
}

// markActive adds sc to the active contexts, unless another forbids that.
func (sc *SparkContext) markActive() error {
	active.Lock()
	defer active.Unlock()
	if len(active.contexts) > 0 && !get(sc, conf.DriverAllowMultiple) {
		first := active.contexts[0].site
		return fmt.Errorf("a SparkContext is already active in this process; stop it, or set %s. It was made by %s:\n%s",
			conf.DriverAllowMultiple.Key(), first.Short, first.Long)
	}
	active.contexts = append(active.contexts, sc)
	return nil
}

func (sc *SparkContext) configure() (detail string, err error) {
	if err := sc.conf.Validate(); err != nil {
		return "", err
	}
	for _, required := range []conf.Setting[string]{conf.Master, conf.AppName} {
		if strings.TrimSpace(get(sc, required)) == "" {
			return "", fmt.Errorf("%s must be set", required.Key())
		}
	}
	sc.redactor = get(sc, conf.RedactionRegex)
	if err := sc.markActive(); err != nil {
		return "", err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, sc.unconfigure())
		}
	}()
	if err := sc.openDriverLog(); err != nil {
		return "", err
	}
	if sc.resources, err = findResources(sc.conf); err != nil {
		return "", err
	}
	hostname, _ := os.Hostname()
	sc.host = cmp.Or(get(sc, conf.DriverHost), hostname, "localhost")
	sc.conf.Set(conf.DriverHost.Key(), sc.host).SetIfMissing(conf.DriverPort.Key(), "0").
		Set("spark.executor.id", events.DriverID).Set("spark.app.startTime", strconv.FormatInt(sc.began, 10)).
		SetIfMissing("spark.scheduler.mode", "FIFO")
	if get(sc, conf.LogConf) {
		for _, p := range sc.redacted(sc.conf.All()) {
			sc.logger.Info("setting", "key", p.Key, "value", p.Value)
		}
	}
	return fmt.Sprintf("%s, on %s; kinds of resource: %d", sc.site.Short, sc.host, len(sc.resources)), nil
}

func (sc *SparkContext) unconfigure() error {
	err := sc.driverLog.close()
	active.Lock()
	defer active.Unlock()
	active.contexts = slices.DeleteFunc(active.contexts, func(other *SparkContext) bool { return other == sc })
	return err
}

// redacted returns settings for an event. Their secrets are hidden here, so that no listener gets one either.
func (sc *SparkContext) redacted(settings iter.Seq2[string, string]) events.Properties {
	properties := events.MapOf(maps.Collect(settings))
	for i, p := range properties {
		properties[i].Value = sc.redactor.Redact(p.Key, p.Value)
	}
	return properties
}

func (sc *SparkContext) readStorageSettings() (string, error) {
	sc.hadoop = sc.redacted(sc.conf.WithPrefix("spark.hadoop."))
	sc.driver.Conf, sc.executor.Conf = sc.conf, sc.conf
	return fmt.Sprintf("settings under spark.hadoop. for the files that jobs read and write: %d", len(sc.hadoop)), nil
}

// memorySetting returns an executor's memory in bytes, and what set it.
func memorySetting(c *conf.SparkConf) (bytes int64, source string, err error) {
	key := conf.ExecutorMemory.Key()
	source = key
	if !conf.ExecutorMemory.IsSet(c) {
		source = "the default"
		if share, ok := cluster.LocalClusterMemory(c); ok {
			c, source = conf.Empty().Set(key, fmt.Sprint(share>>20, "m")), conf.Master.Key()
		}
		for _, variable := range []string{"SPARK_MEM", "SPARK_EXECUTOR_MEMORY"} { // the later wins
			if value := os.Getenv(variable); value != "" {
				c, source = conf.Empty().Set(key, value), variable
			}
		}
	}
	if bytes, err = conf.ExecutorMemory.Get(c); err != nil {
		err = fmt.Errorf("%s: %w", source, err)
	}
	return bytes, source, err
}

func (sc *SparkContext) sizeExecutors() (string, error) {
	memory, source, err := memorySetting(sc.conf)
	if err != nil {
		return "", err
	}
	if sc.executor.Memory, err = executor.DivideMemory(sc.conf, memory); err != nil {
		return "", err
	}
	if sc.user = os.Getenv("SPARK_USER"); sc.user == "" {
		sc.user = strconv.Itoa(os.Getuid()) // a container often runs under an id that has no name
		if current, err := user.Current(); err == nil {
			sc.user = current.Username
		}
	}
	env := maps.Collect(sc.conf.WithPrefix("spark.executorEnv."))
	env["SPARK_USER"], env["SPARK_EXECUTOR_MEMORY"] = sc.user, fmt.Sprint(memory>>20, "m")
	sc.executorMemory, sc.executor.Env = memory, env

	request := func(name string, amount int64) events.ExecutorResourceRequest {
		return events.ExecutorResourceRequest{Name: name, Amount: amount}
	}
	cpus := get(sc, conf.TaskCPUs)
	sc.bus.Post(&events.ResourceProfileAdded{
		ExecutorResources: events.MapOf(map[string]events.ExecutorResourceRequest{
			"cores":  request("cores", int64(cmp.Or(get(sc, conf.ExecutorCores), cpus))),
			"memory": request("memory", memory>>20), "offHeap": request("offHeap", 0),
		}),
		TaskResources: events.MapOf(map[string]events.TaskResourceRequest{"cpus": {Name: "cpus", Amount: events.Float(cpus)}}),
	})
	return fmt.Sprintf("%s, from %s; user %s; variables: %d", format.Size(memory), source, sc.user, len(env)), nil
}

var modulePrefix = strings.TrimSuffix(reflect.TypeFor[StepError]().PkgPath(), "context")

// environment describes the Go runtime where Spark describes the JVM.
func (sc *SparkContext) environment() *events.EnvironmentUpdate {
	system := map[string]string{
		"os.name": runtime.GOOS, "os.arch": runtime.GOARCH, "user.name": sc.user,
		"go.version": runtime.Version(), "go.maxprocs": strconv.Itoa(runtime.GOMAXPROCS(0)),
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		system["go.main"] = build.Path
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path+"/" == modulePrefix {
				system["sparklog.version"] = module.Version
			}
		}
	}
	return &events.EnvironmentUpdate{
		JVMInformation: events.MapOf(map[string]string{
			"Java Home": "", "Java Version": "none (" + runtime.Version() + ")", "Scala Version": "none",
		}),
		SparkProperties: sc.redacted(sc.conf.All()), HadoopProperties: sc.hadoop,
		SystemProperties: events.MapOf(system), MetricsProperties: events.Properties{}, ClasspathEntries: events.MapOf(sc.classpath),
	}
}
