package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
)

// offerTimeout is how long a worker keeps its resources for a driver that does not reply.
const offerTimeout = 2 * time.Second

// worker starts executors, in its own process, for the applications of a pool.
type worker struct {
	*session
	conf    *conf.SparkConf
	dir     string
	running sync.WaitGroup

	mu   sync.Mutex
	self offer
}

// Serve runs a worker until ctx ends, and then returns nil.
func Serve(ctx context.Context, c *conf.SparkConf, logger *slog.Logger) error {
	w, err := newWorker(ctx, c, logger)
	if err != nil {
		return fmt.Errorf("starting a worker: %w", err)
	}
	defer w.close()
	return errors.Join(w.serve(ctx), os.RemoveAll(w.dir))
}

func newWorker(ctx context.Context, c *conf.SparkConf, logger *slog.Logger) (_ *worker, err error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	r := c.Reader()
	master := strings.TrimSpace(conf.Master.Read(r))
	if !strings.HasPrefix(master, "nats://") && !strings.HasPrefix(master, "tls://") {
		return nil, fmt.Errorf("%s must name the NATS servers, as in nats://host:4222", conf.Master.Key())
	}
	hostname, _ := os.Hostname()
	total := resources{cmp.Or(conf.WorkerCores.Read(r), runtime.GOMAXPROCS(0)), cmp.Or(conf.WorkerMemory.Read(r), math.MaxInt64)}
	w := &worker{
		conf: c.Clone(), self: offer{Worker: rand.Text(), Host: cmp.Or(hostname, "localhost"), PID: os.Getpid(), Total: total, Free: total},
	}
	if w.self.Build, err = buildID(); err != nil {
		return nil, err
	}
	if w.session, err = join(ctx, master, c, c, logger); err != nil {
		return nil, err
	}
	if w.dir, err = block.MakeDir(c, "sparklog-worker-"); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *worker) serve(ctx context.Context) error {
	calls, err := w.control.SubscribeSync(w.pool.applications())
	if err != nil {
		return err
	}
	// Executors tell their drivers this, and not whatever ended ctx.
	executors, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer w.running.Wait()
	defer stop(errWorkerStopped)
	w.running.Go(func() { w.deleteAbandonedStreams(executors) })
	w.logger.Info("the worker is ready", "nats", w.address, "pool", w.pool, "cores", w.self.Total.Cores, "build", w.self.Build)
	w.announceVacancy()
	for {
		m, err := calls.NextMsgWithContext(ctx)
		var app application
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, nats.ErrSlowConsumer): // calls are repeated
		case err != nil:
			return fmt.Errorf("waiting for applications: %w", err)
		case json.Unmarshal(m.Data, &app) == nil:
			w.offerTo(executors, &app)
		}
	}
}

// announceVacancy tells drivers that resources are free. It only saves time: drivers that want executors ask regularly.
func (w *worker) announceVacancy() { _ = w.control.Publish(w.pool.vacancies(), nil) }

// offerTo offers the free resources to app, and starts the executor that it grants. Calls never overlap, so nothing is offered twice.
func (w *worker) offerTo(ctx context.Context, app *application) {
	w.mu.Lock()
	self := w.self
	w.mu.Unlock()
	encoded, _ := json.Marshal(self) // strings and numbers
	reply, err := w.control.Request(w.pool.offers(app.Run), encoded, offerTimeout)
	var g grant
	if err != nil || json.Unmarshal(reply.Data, &g) != nil {
		return // a driver that lives asks again
	}
	logger := w.logger.With("application", app.ID)
	if g.Refusal != "" {
		logger.Warn("an application refuses this worker", "name", app.Name, "reason", g.Refusal)
	}
	if g.ExecutorID == "" || app.Build != self.Build {
		return
	}
	w.adjust(-g.Cores, -app.Memory)
	w.running.Go(func() {
		logger := logger.With("executor", g.ExecutorID)
		logger.Info("an executor starts", "name", app.Name, "cores", g.Cores, "memory", app.Memory, "eventLog", app.EventLogDir)
		registered, cause := w.execute(ctx, app, &g)
		logger.Info("an executor has ended", "cause", cause)
		w.adjust(g.Cores, app.Memory)
		if registered {
			w.announceVacancy()
		}
	})
}

func (w *worker) adjust(cores int, memory int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.self.Free.Cores += cores
	w.self.Free.Memory += memory
}
