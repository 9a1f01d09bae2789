package cluster

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/internal/retry"
)

// execute runs one executor until it ends. It returns whether the executor registered, and why it ended.
func (w *worker) execute(ctx context.Context, app *application, g *grant) (registered bool, cause error) {
	c := w.conf.Clone().SetAll(g.Settings)
	r := c.Reader()
	l, err := openLink[report, command](ctx, linkConfig{
		conn: w.control, own: w.pool.commands(app.Run, g.ExecutorID), peer: w.pool.reports(app.Run, g.ExecutorID), peerName: "the driver",
		reconnectWait: conf.ClusterReconnectWait.Read(r), retryLimit: conf.NetworkTimeout.Read(r),
	})
	if err != nil {
		return false, err
	}
	e, err := w.newExecutor(l.ctx, app, g, c)
	if err != nil {
		l.close(err)
		return false, l.run(func(command) {})
	}
	defer os.RemoveAll(e.Dir)

	l.send(report{Registered: &e.Memory})
	var beating sync.WaitGroup
	defer beating.Wait()
	beating.Go(func() {
		retry.Every(l.ctx, g.Heartbeat, func() { l.send(report{Heartbeat: new(e.Heartbeat())}) })
	})
	var stage *executor.Stage
	cause = l.run(func(o command) {
		switch {
		case o.Launch != nil:
			stage = cmp.Or(o.Launch.Stage, stage)
			o.Launch.Stage = stage
			e.Launch(o.Launch, func(result *executor.Result) { l.send(report{Result: result}) })
		case o.Kill != nil:
			e.Kill(o.Kill.TaskID, o.Kill.Reason)
		case o.Free != nil:
			e.Free(*o.Free)
		}
	})
	e.Stop(cause.Error())
	return true, cause
}

func (w *worker) newExecutor(ctx context.Context, app *application, g *grant, c *conf.SparkConf) (_ *executor.Executor, err error) {
	if err := c.Validate(); err != nil { // a reference to the environment may mean something else here
		return nil, err
	}
	r := c.Reader()
	config := executor.Config{
		ID: g.ExecutorID, Slots: g.Slots, Conf: c, Env: g.Env, MaxDirectResult: conf.TaskMaxDirectResult.Read(r),
	}
	if config.Memory, err = executor.DivideMemory(c, app.Memory); err != nil {
		return nil, err
	}
	if config.Store, err = w.openStore(ctx, app.Run, conf.NetworkTimeout.Read(r)); err != nil {
		return nil, err
	}
	if config.Dir, err = os.MkdirTemp(w.dir, "executor-"); err != nil {
		return nil, err
	}
	config.Graphs = graph.NewRebuilder(c, config.Store)
	return executor.New(config), nil
}
