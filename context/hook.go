package context

import (
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// deliveryTime is how long a signal that the process sends itself may take to end it.
const deliveryTime = 500 * time.Millisecond

// shutdownHook delays the end of the process by SIGINT or SIGTERM until the log is complete.
type shutdownHook struct {
	signals   chan os.Signal
	signalled atomic.Bool
	released  chan struct{} // closed if the context has stopped without a signal
}

func (sc *SparkContext) addShutdownHook() (string, error) {
	switch {
	case len(stopSignals()) == 0:
		return "", off("the program ignores SIGINT and SIGTERM")
	case sc.underRun:
		return fmt.Sprint("Run cancels its context on the signals ", stopSignals()), nil
	case !get(sc, conf.ShutdownHook):
		return "", isFalse(conf.ShutdownHook)
	}
	sc.hook = &shutdownHook{signals: catchSignals(), released: make(chan struct{})}
	return fmt.Sprint("stops the context on the signals ", stopSignals()), nil
}

// watch stops the context on a signal, and then ends the process.
func (h *shutdownHook) watch(sc *SparkContext) {
	select {
	case <-sc.undone:
		signal.Stop(h.signals)
		close(h.released)
	case s := <-h.signals:
		first := &SignalError{s.(syscall.Signal)}
		h.signalled.Store(true)
		sc.RequestStop(first)
		sc.enforceShutdown(first, h.signals, sc.undone, sc.RequestStop)
		<-sc.undone
		if sc.stopErr != nil {
			sc.logger.Error("the SparkContext did not stop cleanly", "error", sc.stopErr)
		}
		exitBy(first)
	}
}

// exitBy ends the process as the signal would have without a handler. No handler gets it again.
func exitBy(received *SignalError) {
	signal.Reset(received.Signal)
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Signal(received.Signal)
	}
	if err == nil {
		time.Sleep(deliveryTime)
	}
	os.Exit(exitCode(received)) // Windows cannot send the signal
}
