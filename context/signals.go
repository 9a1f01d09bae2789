package context

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// answerTime is how near to a signal a call of Stop counts as the program's own answer to it.
// Go cannot tell whether a program handles a signal, and one that does should not get it twice.
var answerTime = 500 * time.Millisecond

// deliveryTime is how long a signal that the process sends itself may take to end it.
const deliveryTime = 500 * time.Millisecond

// shutdownHook holds SIGINT and SIGTERM back until the log is complete.
type shutdownHook struct {
	signals  chan os.Signal
	released chan struct{}
	stopped  atomic.Bool // whether the hook, not the program, has stopped the context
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

func (h *shutdownHook) watch(sc *SparkContext) {
	defer close(h.released)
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
		answered = at.Sub(sc.stopBegan) < answerTime
	case <-time.After(answerTime):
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
