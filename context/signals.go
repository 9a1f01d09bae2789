package context

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// answerTime is how long a program has to show that it has got a signal itself, by a context of
// [signal.NotifyContext] or by a call of Stop. Go gives no way to ask whether a signal has a handler.
var answerTime = 500 * time.Millisecond

// deliveryTime is how long a signal that the process sends itself may take to end it.
const deliveryTime = 500 * time.Millisecond

// shutdownHook holds SIGINT and SIGTERM back until the log is complete.
type shutdownHook struct {
	signals  chan os.Signal
	released chan struct{}
	stopped  atomic.Bool // whether the hook, not the program, has stopped the context

	notified   atomic.Value                // the name of the latest signal that has ended an action's context
	lastAction atomic.Pointer[func() bool] // ends the watch on the context of the action that ended last
}

func (sc *SparkContext) addShutdownHook() (string, error) {
	if !get(sc, conf.ShutdownHook) {
		return "", isFalse(conf.ShutdownHook)
	}
	heeded := slices.DeleteFunc([]os.Signal{os.Interrupt, syscall.SIGTERM}, signal.Ignored)
	if len(heeded) == 0 {
		return "", off("the program ignores SIGINT and SIGTERM")
	}
	sc.hook = &shutdownHook{signals: make(chan os.Signal, 1), released: make(chan struct{})}
	signal.Notify(sc.hook.signals, heeded...)
	return fmt.Sprint("stops the context on the signals ", heeded), nil
}

// heed watches an action's context until a later action has ended, for a signal may come between the two.
func (h *shutdownHook) heed(ctx context.Context) (ended func()) {
	stop := context.AfterFunc(ctx, func() {
		if name, ok := strings.CutSuffix(context.Cause(ctx).Error(), " signal received"); ok { // NotifyContext's cause
			h.notified.Store(name)
		}
	})
	return func() { h.replaceLastAction(&stop) }
}

func (h *shutdownHook) replaceLastAction(stop *func() bool) {
	if previous := h.lastAction.Swap(stop); previous != nil {
		(*previous)()
	}
}

func (h *shutdownHook) watch(sc *SparkContext) {
	defer close(h.released)
	defer h.replaceLastAction(nil)
	var received os.Signal
	select {
	case <-sc.undone:
		signal.Stop(h.signals)
		return
	case received = <-h.signals:
	}
	at, code, answered := time.Now(), 128+int(received.(syscall.Signal)), false
	select {
	case <-sc.stopping:
	case <-time.After(answerTime):
	}
	switch {
	case h.notified.Load() == received.String():
		signal.Stop(h.signals)
		<-sc.undone
		return
	case sc.isStopping():
		answered = at.Sub(sc.stopBegan) < answerTime
	default:
		sc.logger.Info("stopping the SparkContext; a program that handles the signal itself can turn this off", "signal", received, "setting", conf.ShutdownHook.Key())
		h.stopped.Store(true)
		sc.beginStop(code)
	}
	select {
	case <-sc.undone:
	case <-time.After(get(sc, conf.ShutdownTimeout)):
		sc.logger.Error("the SparkContext did not stop in time, and its log may be incomplete", "setting", conf.ShutdownTimeout.Key())
		answered = false
	}
	signal.Stop(h.signals)
	if answered {
		return
	}
	if self, err := os.FindProcess(os.Getpid()); err != nil || self.Signal(received) != nil {
		os.Exit(code) // Windows cannot send it
	}
	time.Sleep(deliveryTime) // delivery is not immediate, and a program that is to die must not exit as if it had finished
}
