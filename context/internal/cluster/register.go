package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/retry"
	"github.com/sparklog/sparklog/internal/text/format"
)

const (
	// advertiseInterval is how often a driver that wants executors asks, in case it has missed a vacancy.
	advertiseInterval = time.Second
	// settleTime is how long the start-up waits for one more worker, so that the first job is divided among all.
	settleTime = 100 * time.Millisecond
	// maxListed is how many workers an error describes.
	maxListed = 5
)

func (b *backend) startRegistration() error {
	conn, pool := b.session.control, b.session.pool
	call, err := json.Marshal(b.app)
	if err != nil {
		return err
	}
	offers := make(chan *nats.Msg, 4096)
	if _, err := conn.ChanSubscribe(pool.offers(b.app.Run), offers); err != nil {
		return err
	}
	if _, err := conn.Subscribe(pool.vacancies(), func(*nats.Msg) { scheduler.Wake(b.advertiseNow) }); err != nil {
		return err
	}
	b.Post(&events.ApplicationRegistered{
		Time: b.Clock.Now(), Servers: b.session.address, Pool: string(pool), Build: b.app.Build,
		MaxCores: b.app.MaxCores, ExecutorCores: b.app.ExecutorCores, ExecutorMemory: b.app.Memory,
	})
	scheduler.Wake(b.advertiseNow)
	b.running.Go(func() { b.advertise(call, offers) })
	b.running.Go(b.failStarvedJobs)
	return nil
}

func (b *backend) advertise(call []byte, offers <-chan *nats.Msg) {
	regular := time.NewTicker(advertiseInterval)
	defer regular.Stop()
	for {
		select {
		case <-b.ctx.Done():
			return
		case m := <-offers:
			var o offer
			if json.Unmarshal(m.Data, &o) == nil {
				b.answer(m, o)
			}
			continue
		case <-regular.C:
		case <-b.advertiseNow:
		}
		var wanted int
		b.locked(func() { wanted = b.coresWanted() })
		if wanted > 0 {
			_ = b.session.control.Publish(b.session.pool.applications(), call) // it is repeated
		}
	}
}

// coresWanted returns how many more cores the application may take, or 0 if that is too few for an executor.
func (b *backend) coresWanted() int {
	left := cmp.Or(b.app.MaxCores, math.MaxInt)
	for _, e := range b.executors {
		left -= e.cores
	}
	if len(b.executors) >= b.target || left < b.minCores() {
		return 0
	}
	return left
}

func (b *backend) answer(m *nats.Msg, o offer) {
	var reply grant
	var e *remote
	b.locked(func() { e, reply.Refusal = b.grantExecutor(o) })
	if reply.Refusal != "" {
		b.Logger.Warn("a worker is refused", "reason", reply.Refusal)
		b.Post(&events.WorkerRefused{Time: b.Clock.Now(), Host: o.Host, PID: o.PID, Reason: reply.Refusal})
	}
	if e != nil {
		reply = grant{
			ExecutorID: e.id, Cores: e.cores, Slots: e.cores / b.taskCPUs, Heartbeat: b.heartbeat,
			Settings: executorSettings(b.Conf), Env: b.Driver.Env,
		}
		b.Post(&events.ExecutorGranted{
			Time: b.Clock.Now(), ExecutorID: e.id, Host: o.Host, PID: o.PID, Cores: e.cores, Memory: b.app.Memory,
		})
		b.running.Go(func() { b.serveExecutor(e) })
	}
	encoded, err := json.Marshal(reply)
	if err == nil {
		err = m.Respond(encoded)
	}
	if err != nil && e != nil {
		e.close(fmt.Errorf("sending the application's settings: %w", err))
	}
}

// executorSettings returns the settings that executors get: all but the driver's own NATS address and credentials.
func executorSettings(c *conf.SparkConf) map[string]string {
	settings := maps.Collect(c.All())
	maps.DeleteFunc(settings, func(key, _ string) bool {
		return strings.HasPrefix(key, "spark.nats.") || key == conf.Master.Key() || key == conf.NATSURL.Key()
	})
	return settings
}

// grantExecutor returns an executor for the worker to start, or, the first time, why it can never start one.
func (b *backend) grantExecutor(o offer) (e *remote, refusal string) {
	if refusal = b.whyUnsuitable(o); refusal != "" {
		if b.refused[o.Worker] {
			return nil, ""
		}
		b.refused[o.Worker], b.declined[o.Worker] = true, refusal
		return nil, refusal
	}
	if o.Free.Cores < b.minCores() || o.Free.Memory < b.app.Memory {
		b.declined[o.Worker] = fmt.Sprintf("%v is busy", o)
		return nil, ""
	}
	cores := min(b.coresWanted(), cmp.Or(b.app.ExecutorCores, o.Free.Cores))
	if b.app.ExecutorCores == 0 {
		cores -= cores % b.taskCPUs
		for _, other := range b.executors {
			if other.worker.Worker == o.Worker {
				return nil, ""
			}
		}
	}
	if cores == 0 {
		return nil, ""
	}
	id, pool := strconv.Itoa(b.granted), b.session.pool
	// A registered executor times out in the heartbeat receiver first. The link's longer limit is for one that never registers.
	l, err := openLink[command, report](b.ctx, linkConfig{
		conn: b.session.control, own: pool.reports(b.app.Run, id), peer: pool.commands(b.app.Run, id), peerName: o.String(),
		reconnectWait: b.reconnectWait, retryLimit: 2 * b.timeout,
	})
	if err != nil {
		b.declined[o.Worker] = err.Error()
		return nil, ""
	}
	b.executors[id] = &remote{link: l, id: id, worker: o, cores: cores, stage: [2]int{-1, -1}}
	b.granted, b.lastGrant = b.granted+1, time.Now()
	delete(b.declined, o.Worker)
	return b.executors[id], ""
}

func (b *backend) whyUnsuitable(o offer) string {
	switch {
	case o.Build != b.app.Build:
		return fmt.Sprintf("%v is the build %s and the driver is %s; no code is sent, so both must run the same binary",
			o, o.Build, b.app.Build)
	case o.Total.Cores < b.minCores():
		return fmt.Sprintf("%v has %d cores, and an executor needs %d (%s, %s)",
			o, o.Total.Cores, b.minCores(), conf.ExecutorCores.Key(), conf.TaskCPUs.Key())
	case o.Total.Memory < b.app.Memory:
		return fmt.Sprintf("%v has %s, and an executor needs %s (%s)",
			o, format.Size(o.Total.Memory), format.Size(b.app.Memory), conf.ExecutorMemory.Key())
	}
	return ""
}

// RequestExecutors makes the backend a [scheduler.Elastic].
func (b *backend) RequestExecutors(total int) {
	b.locked(func() {
		if total > b.target {
			scheduler.Wake(b.advertiseNow)
		}
		b.target = total
	})
}

func (b *backend) WaitUntilReady(ctx context.Context) error {
	for deadline := time.Now().Add(b.wait); ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
		switch cores, ready := b.readiness(); {
		case ready:
			return nil
		case time.Now().Before(deadline):
		case cores == 0:
			return b.errNoWorker()
		default:
			b.Logger.Warn("beginning with the executors that have registered", "cores", cores, "waited", b.wait)
			return nil
		}
	}
	return context.Cause(ctx)
}

func (b *backend) readiness() (registeredCores int, ready bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	starting := false
	for _, e := range b.executors {
		if e.registered {
			registeredCores += e.cores
		} else {
			starting = true
		}
	}
	enough := registeredCores >= max(b.readyCores, 1) && time.Since(b.lastGrant) > settleTime
	return registeredCores, !starting && (enough || b.coresWanted() == 0)
}

// failStarvedJobs fails the running jobs once there has been no executor for b.wait.
func (b *backend) failStarvedJobs() {
	lastNotStarved := time.Now()
	retry.Every(b.ctx, min(b.wait/4, time.Second), func() {
		var wanted bool // dynamic allocation may be holding back
		b.locked(func() { wanted = b.target > 0 })
		if !wanted || !b.tasks.Starved() {
			lastNotStarved = time.Now()
		} else if time.Since(lastNotStarved) > b.wait {
			b.tasks.FailJobs(b.errNoWorker())
			lastNotStarved = time.Now()
		}
	})
}

func (b *backend) errNoWorker() error {
	var reasons []string
	b.locked(func() { reasons = slices.Sorted(maps.Values(b.declined)) })
	switch {
	case !b.session.control.IsConnected():
		reasons = []string{"NATS cannot be reached"}
	case len(reasons) == 0:
		const advice = "start this program as a worker, with the same master, NATS account and "
		reasons = []string{"none answered; " + advice + conf.ClusterPool.Key()}
	case len(reasons) > maxListed:
		reasons = append(reasons[:maxListed], fmt.Sprintf("and %d more", len(reasons)-maxListed))
	}
	return fmt.Errorf("no worker of the pool %q at %s started an executor within %v (%s): %s",
		b.session.pool, b.session.address, b.wait, conf.RegisteredWait.Key(), strings.Join(reasons, "; "))
}
