package context

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/text/format"
)

func (sc *SparkContext) createEnv() (_ string, err error) {
	if sc.driver.Dir, err = block.MakeDir(sc.conf, "sparklog-"); err != nil {
		return "", err
	}
	sc.driver.Store, sc.outputs = block.DirStore(sc.driver.Dir), shuffle.Tracker{}
	sc.executor = executor.New(executor.Config{
		ID: events.DriverID, Dir: sc.driver.Dir, Store: sc.driver.Store, MaxDirectResult: get(sc, conf.TaskMaxDirectResult),
	})
	return "binary serializer, block manager, map output tracker; shuffles and blocks in " + sc.driver.Dir, nil
}

func (sc *SparkContext) removeEnv() error { return os.RemoveAll(sc.driver.Dir) }

func (sc *SparkContext) startHeartbeatReceiver() (string, error) {
	interval, timeout := get(sc, conf.ExecutorHeartbeat), get(sc, conf.NetworkTimeout)
	if timeout <= interval {
		return "", fmt.Errorf("%s (%v) must be longer than %s (%v)",
			conf.NetworkTimeout.Key(), timeout, conf.ExecutorHeartbeat.Key(), interval)
	}
	sc.heartbeats = scheduler.NewHeartbeatReceiver(timeout)
	return fmt.Sprintf("removes executors that are silent for %v", timeout), nil
}

func (sc *SparkContext) createTaskScheduler() (_ string, err error) {
	config := scheduler.BackendConfig{
		Master: sc.master(), Conf: sc.conf, Host: sc.host, Driver: sc.executor, ExecutorMemory: sc.executorMemory,
		Post: sc.bus.Post, Clock: sc.clock, Logger: sc.logger,
	}
	if sc.backend, err = scheduler.NewBackend(config); err != nil {
		return "", fmt.Errorf("%s: %w", conf.Master.Key(), err)
	}
	if sc.driver.Tasks, err = scheduler.NewTaskScheduler(config, sc.backend); err != nil {
		return "", err
	}
	sc.heartbeats.Attach(sc.driver.Tasks)
	return sc.backend.Describe().Summary, nil
}

func (sc *SparkContext) master() string { return strings.TrimSpace(get(sc, conf.Master)) }

func (sc *SparkContext) createDAGScheduler() (_ string, err error) {
	if sc.driver.DAG, err = scheduler.NewDAGScheduler(sc.conf, sc.driver.Tasks, sc.outputs); err != nil {
		return "", err
	}
	interval := get(sc, conf.ExecutorHeartbeat)
	sc.stopHeartbeats = scheduler.Every(interval, func() { sc.heartbeats.Receive(sc.executor.Heartbeat()) })
	return fmt.Sprintf("the driver reports its memory and its tasks every %v", interval), nil
}

func (sc *SparkContext) startBackend() (string, error) {
	ctx := context.Background()
	if err := sc.backend.Start(ctx, sc.driver.Tasks, sc.heartbeats); err != nil {
		return "", err
	}
	if err := sc.driver.UseStore(ctx, sc.backend.Describe().Store); err != nil {
		return "", errors.Join(err, sc.stopBackend())
	}
	return fmt.Sprintf("task slots so far: %d", sc.driver.Tasks.Slots()), nil
}

func (sc *SparkContext) stopBackend() error { return sc.backend.Stop(context.Background()) }

func (sc *SparkContext) takeApplicationID() (string, error) {
	sc.appID = cmp.Or(get(sc, conf.AppID), sc.backend.Describe().ApplicationID)
	sc.conf.Set(conf.AppID.Key(), sc.appID)
	if err := sc.driverLog.startStoredFile(sc.conf, get(sc, conf.DriverLogDFSDir), sc.appID, get(sc, conf.AppAttemptID)); err != nil {
		return "", fmt.Errorf("%s: %w", conf.DriverLogDFSDir.Key(), err)
	}
	return sc.appID, nil
}

func (sc *SparkContext) takeAttemptID() (string, error) {
	if sc.attemptID = get(sc, conf.AppAttemptID); sc.attemptID == "" {
		return "", off(conf.AppAttemptID.Key() + " is not set")
	}
	return sc.attemptID, nil
}

func (sc *SparkContext) initializeBlockManager() (string, error) {
	memory := sc.executor.Memory.Storage
	sc.executor.Blocks.SetLimit(memory)
	sc.driver.Tasks.PostBlockManager(events.DriverID, sc.host, memory)
	return format.Size(memory) + " of memory for cached blocks, then disk", nil
}

func (sc *SparkContext) startAllocation() (string, error) {
	if !get(sc, conf.AllocationEnabled) {
		return "", isFalse(conf.AllocationEnabled)
	}
	if scheduler.IsLocal(sc.master()) && !get(sc, conf.AllocationTesting) {
		return "", "the master is local, and " + isFalse(conf.AllocationTesting)
	}
	manager, err := scheduler.NewAllocationManager(sc.conf, sc.driver.Tasks)
	if err != nil {
		return "", err
	}
	if _, err := sc.bus.Add(bus.ExecutorManagementQueue, manager); err != nil {
		return "", err
	}
	sc.allocation = manager
	manager.Start()
	return manager.String(), nil
}

func (sc *SparkContext) waitForBackend() (string, error) {
	err := sc.backend.WaitUntilReady(sc.startup)
	return fmt.Sprintf("task slots: %d", sc.driver.Tasks.Slots()), err
}

// cancelJobs fails the running jobs, and waits for their actions to clean up unless the stop is forced.
func (sc *SparkContext) cancelJobs() error {
	sc.driver.DAG.Stop()
	returned := make(chan struct{})
	go func() {
		sc.actions.Wait()
		close(returned)
	}()
	select {
	case <-returned:
	case <-sc.forced:
	}
	return nil
}
