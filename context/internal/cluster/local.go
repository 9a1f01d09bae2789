package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/text/format"
)

const localPrefix = "local-cluster"

// StartServer runs a NATS server on loopback that admits only the token. Package localcluster sets it.
var StartServer func(dir, token string) (url string, stop func(), err error)

var localMaster = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^local-cluster\[\s*([1-9]\d{0,2})\s*,\s*([1-9]\d{0,3})\s*,\s*([1-9]\d{0,8})\s*\]$`)
})

// clusterSize is what a local-cluster master asks for.
type clusterSize struct {
	workers int
	each    resources
}

func parseClusterSize(master string) (s clusterSize, ok bool) {
	parts := localMaster().FindStringSubmatch(strings.TrimSpace(master))
	if parts == nil {
		return s, false
	}
	number := func(i int) int { n, _ := strconv.Atoi(parts[i]); return n } // the pattern has checked it
	return clusterSize{number(1), resources{number(2), int64(number(3)) << 20}}, true
}

// LocalClusterMemory returns the memory with which executors fill the workers of a local-cluster master, if c has one.
func LocalClusterMemory(c *conf.SparkConf) (bytes int64, ok bool) {
	r := c.Reader()
	s, ok := parseClusterSize(conf.Master.Read(r))
	if !ok {
		return 0, false
	}
	executors := max(s.each.Cores/cmp.Or(conf.ExecutorCores.Read(r), s.each.Cores), 1)
	return max(s.each.Memory>>20/int64(executors), 1) << 20, true
}

// localCluster is a backend that brings its own server and workers.
type localCluster struct {
	*backend
	clusterSize
	stopServer  func()
	stopWorkers context.CancelFunc
	supervisors sync.WaitGroup
}

func newLocalCluster(config scheduler.BackendConfig) (scheduler.Backend, error) {
	s, ok := parseClusterSize(config.Master)
	switch {
	case !ok:
		return nil, fmt.Errorf("%q is not of the form local-cluster[workers,cores,MiB], with 1 to 999 workers, "+
			"as in local-cluster[2,1,1024]", config.Master)
	case StartServer == nil:
		return nil, errors.New(`local-cluster needs the embedded NATS server: ` +
			`import _ "github.com/sparklog/sparklog/context/localcluster"`)
	case !canBeWorker.Load(): // each worker would run the whole program, and start workers in turn
		return nil, errors.New("local-cluster starts this program again as its workers: call worker.Main first in main, or in TestMain")
	}
	b, err := newBackend(config)
	if err != nil {
		return nil, err
	}
	if s.each.Cores < b.minCores() || s.each.Memory < b.app.Memory {
		return nil, fmt.Errorf("a worker of %s is too small for an executor with %s (%s) and cores: %d (%s, %s)",
			config.Master, format.Size(b.app.Memory), conf.ExecutorMemory.Key(), b.minCores(),
			conf.ExecutorCores.Key(), conf.TaskCPUs.Key())
	}
	usable := s.each.Cores - s.each.Cores%b.minCores()
	if b.app.ExecutorCores > 0 {
		usable = int(min(int64(usable), s.each.Memory/b.app.Memory*int64(b.app.ExecutorCores)))
	}
	// The workers are known, so the start-up can wait for all of them and for no more.
	b.app.MaxCores = min(s.workers*usable, cmp.Or(b.app.MaxCores, s.workers*usable))
	b.readyCores = b.app.MaxCores
	b.info.Summary = fmt.Sprintf("embedded NATS server; worker processes: %d, attempts for each task: %d", s.workers, b.info.MaxFailures)
	return &localCluster{backend: b, clusterSize: s}, nil
}

func (l *localCluster) Start(ctx context.Context, tasks *scheduler.TaskScheduler, heartbeats *scheduler.HeartbeatReceiver) (err error) {
	token := rand.Text() // keeps the machine's other users out
	if l.Master, l.stopServer, err = StartServer(filepath.Join(l.Driver.Dir, "nats"), token); err != nil {
		return err
	}
	l.security = conf.Empty().Set(conf.NATSToken.Key(), token)
	if err := l.backend.Start(ctx, tasks, heartbeats); err != nil {
		l.stopServer()
		return err
	}
	settings := maps.Collect(l.security.Clone().SetMaster(l.Master).SetAll(map[string]string{
		conf.ClusterPool.Key(): string(l.session.pool), conf.LocalDir.Key(): l.Driver.Dir,
		conf.WorkerCores.Key(): strconv.Itoa(l.each.Cores), conf.WorkerMemory.Key(): fmt.Sprint(l.each.Memory>>20, "m"),
	}).All())
	ctx, l.stopWorkers = context.WithCancel(context.WithoutCancel(ctx))
	for range l.workers {
		l.supervisors.Go(func() { supervise(ctx, settings, l.Logger) })
	}
	return nil
}

func (l *localCluster) Stop(ctx context.Context) error {
	err := l.backend.Stop(ctx)
	l.stopWorkers()
	l.supervisors.Wait()
	l.stopServer()
	return err
}
