package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/retry"
)

// stopWait is how long a stopping driver tries to delete its stream. After that it is left to expire.
const stopWait = 10 * time.Second

func init() {
	for _, scheme := range []string{"nats://", "tls://"} {
		scheduler.RegisterBackend(scheme, func(config scheduler.BackendConfig) (scheduler.Backend, error) { return newBackend(config) })
	}
	scheduler.RegisterBackend(localPrefix, newLocalCluster)
}

// backend is the driver's side. It never calls the scheduler under its own lock.
type backend struct {
	scheduler.BackendConfig
	security      *conf.SparkConf // holds the credentials for Master
	info          scheduler.BackendInfo
	app           application
	taskCPUs      int
	readyCores    int
	wait          time.Duration // for executors
	heartbeat     time.Duration
	timeout       time.Duration
	reconnectWait time.Duration

	session      *session
	tasks        *scheduler.TaskScheduler
	heartbeats   *scheduler.HeartbeatReceiver
	ctx          context.Context
	cancel       context.CancelCauseFunc
	running      sync.WaitGroup
	advertiseNow chan struct{}

	mu        sync.Mutex
	executors map[string]*remote // from their grant on
	granted   int
	lastGrant time.Time
	target    int               // the most executors
	declined  map[string]string // why, by worker
	refused   map[string]bool
}

// remote is the driver's view of an executor.
type remote struct {
	*link[command, report]
	id         string
	worker     offer
	cores      int
	registered bool
	stage      [2]int // the id and attempt of the last that was sent
}

func newBackend(config scheduler.BackendConfig) (*backend, error) {
	r := config.Conf.Reader()
	run := rand.Text()
	b := &backend{
		BackendConfig: config, security: config.Conf, taskCPUs: conf.TaskCPUs.Read(r), heartbeat: conf.ExecutorHeartbeat.Read(r),
		wait: conf.RegisteredWait.Read(r), timeout: conf.NetworkTimeout.Read(r), reconnectWait: conf.ClusterReconnectWait.Read(r),
		executors: map[string]*remote{}, declined: map[string]string{}, refused: map[string]bool{},
		advertiseNow: make(chan struct{}, 1), target: math.MaxInt,
		app: application{
			Run: run, ID: cmp.Or(conf.AppID.Read(r), "app-"+time.Now().Format("20060102150405")+"-"+strings.ToLower(run[:6])),
			Name: conf.AppName.Read(r), MaxCores: conf.CoresMax.Read(r), ExecutorCores: conf.ExecutorCores.Read(r),
			Memory: config.ExecutorMemory,
		},
	}
	if conf.EventLogEnabled.Read(r) {
		b.app.EventLogDir = conf.RedactionRegex.Read(r).Redact(conf.EventLogDir.Key(), conf.EventLogDir.Read(r))
		b.app.EventLogCodec = conf.ReadEventLogCodec(r)
	}
	if conf.AllocationEnabled.Read(r) {
		b.target = 0
	}
	b.readyCores = int(math.Ceil(conf.RegisteredRatio.Read(r) * float64(b.app.MaxCores)))
	b.info = scheduler.BackendInfo{
		ApplicationID: b.app.ID, ExecutorSlots: b.minCores() / b.taskCPUs, MaxFailures: cmp.Or(conf.TaskMaxFailures.Read(r), 4),
	}
	b.info.Summary = fmt.Sprintf("workers of the NATS pool %q; attempts for each task: %d", conf.ClusterPool.Read(r), b.info.MaxFailures)
	switch {
	case r.Err() != nil:
		return nil, r.Err()
	case b.minCores() < b.taskCPUs:
		return nil, fmt.Errorf("%s is %d, but a task needs %d (%s)",
			conf.ExecutorCores.Key(), b.app.ExecutorCores, b.taskCPUs, conf.TaskCPUs.Key())
	case b.app.MaxCores > 0 && b.app.MaxCores < b.minCores():
		return nil, fmt.Errorf("%s is %d, but an executor needs %d", conf.CoresMax.Key(), b.app.MaxCores, b.minCores())
	}
	return b, nil
}

// minCores is the size of the smallest executor.
func (b *backend) minCores() int { return cmp.Or(b.app.ExecutorCores, b.taskCPUs) }

func (b *backend) Describe() scheduler.BackendInfo { return b.info }

func (b *backend) Start(ctx context.Context, tasks *scheduler.TaskScheduler, heartbeats *scheduler.HeartbeatReceiver) (err error) {
	b.tasks, b.heartbeats = tasks, heartbeats
	if b.app.Build, err = buildID(); err != nil {
		return err
	}
	if b.session, err = join(ctx, b.Master, b.security, b.Conf, b.Logger); err != nil {
		return err
	}
	b.ctx, b.cancel = context.WithCancelCause(context.Background())
	if err = b.session.createStream(ctx, &b.app); err == nil {
		b.info.Store, err = b.session.openStore(ctx, b.app.Run, b.timeout)
	}
	if err == nil {
		err = b.startRegistration()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("registering the application at %s: %w", b.session.address, err), b.Stop(ctx))
	}
	b.running.Go(func() { b.session.deleteAbandonedStreams(b.ctx) })
	b.running.Go(func() {
		retry.Every(b.ctx, b.session.lease/4, func() {
			if err := b.session.takeLease(b.ctx, b.app.Run); err != nil && b.ctx.Err() == nil {
				b.Logger.Warn("the lease on the application's data in NATS could not be renewed", "error", err)
			}
		})
	})
	return nil
}

// serveExecutor serves an executor from its grant to its end.
func (b *backend) serveExecutor(e *remote) {
	cause := e.run(func(r report) {
		switch {
		case r.Result != nil && r.Result.Stored != nil: // fetching it must not hold up heartbeats
			b.running.Go(func() { b.tasks.TaskEnded(r.Result) })
		case r.Result != nil:
			b.tasks.TaskEnded(r.Result)
		case r.Heartbeat != nil:
			b.heartbeats.Receive(*r.Heartbeat)
		case r.Registered != nil:
			b.heartbeats.Watch(e.id)
			b.tasks.ExecutorAdded(scheduler.ExecutorInfo{
				ID: e.id, Host: e.worker.Host, Process: e.worker.Worker, Cores: e.cores, StorageMemory: r.Registered.Storage,
			})
			b.locked(func() { e.registered = true })
			scheduler.Wake(b.advertiseNow)
		}
	})
	if b.ctx.Err() != nil {
		return
	}
	if errors.Is(cause, errWorkerStopped) {
		b.tasks.ExecutorLeft(e.id, "Executor left: "+cause.Error())
	} else if !errors.Is(cause, errReleased) {
		b.tasks.ExecutorLost(e.id, "Executor lost: "+cause.Error())
		b.Logger.Warn("an executor is lost", "executor", e.id, "host", e.worker.Host, "pid", e.worker.PID, "cause", cause)
	}
	b.locked(func() {
		delete(b.executors, e.id)
		if e.registered {
			scheduler.Wake(b.advertiseNow)
		} else { // left to the next regular call, so that it cannot fail in a tight loop
			b.declined[e.worker.Worker] = fmt.Sprintf("%v could not start an executor: %v", e.worker, cause)
		}
	})
}

func (b *backend) locked(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

// with calls f for an executor that has not ended.
func (b *backend) with(executorID string, f func(*remote)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e := b.executors[executorID]; e != nil {
		f(e)
	}
}

func (b *backend) Launch(executorID string, task *executor.Description) {
	b.with(executorID, func(e *remote) {
		sent := *task
		if stage := [2]int{task.Stage.ID, task.Stage.Attempt}; stage == e.stage {
			sent.Stage = nil
		} else {
			e.stage = stage
		}
		e.send(command{Launch: &sent})
	})
}

func (b *backend) Kill(executorID string, taskID int64, reason string) {
	b.with(executorID, func(e *remote) { e.send(command{Kill: &kill{taskID, reason}}) })
}

func (b *backend) Free(g executor.Garbage) {
	b.locked(func() {
		for _, e := range b.executors {
			e.send(command{Free: &g})
		}
	})
}

var errReleased = errors.New("the driver released the executor")

func (b *backend) Release(executorID string) {
	b.with(executorID, func(e *remote) { e.close(errReleased) })
}

func (b *backend) Stop(ctx context.Context) error {
	b.cancel(errors.New("the application has ended"))
	ctx, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	stream := b.session.pool.stream(b.app.Run)
	if err := b.session.deleteStream(ctx, stream); err != nil {
		b.Logger.Warn("the application's data stays in NATS until its lease expires", "stream", stream, "error", err)
	}
	b.session.js.Conn().Close() // ends the fetching of results that nobody waits for
	b.running.Wait()
	b.session.close()
	return nil
}
