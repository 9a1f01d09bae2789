package context

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/metrics"
	"github.com/sparklog/sparklog/internal/web"
)

// liveUI is the server of a running application. Handlers are added to mux as their parts are built.
type liveUI struct {
	url     string
	mux     *http.ServeMux
	server  *http.Server
	serving sync.WaitGroup
}

func (sc *SparkContext) bindUI() (string, error) {
	if !get(sc, conf.UIEnabled) {
		return "", isFalse(conf.UIEnabled)
	}
	front, err := web.NewMiddleware(sc.conf)
	if err != nil {
		return "", err
	}
	listener, err := listenFrom(get(sc, conf.UIPort), get(sc, conf.PortMaxRetries))
	if err != nil {
		return "", err
	}
	ui := &liveUI{url: "http://" + listener.Addr().String(), mux: http.NewServeMux()}
	ui.server = &http.Server{
		Handler: front.Wrap(ui.mux), ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(sc.logger.Handler(), slog.LevelWarn),
	}
	ui.serving.Go(func() {
		if err := ui.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			sc.logger.Error("the live UI has stopped", "error", err)
		}
	})
	sc.ui = ui
	return ui.url, nil
}

func listenFrom(first, retries int) (listener net.Listener, err error) {
	last := first + min(retries, 65535-first)
	for port := first; port <= last; port++ {
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port from %d to %d is free; change %s or %s: %w",
		first, last, conf.UIPort.Key(), conf.PortMaxRetries.Key(), err)
}

func (sc *SparkContext) closeUI() error {
	defer sc.ui.serving.Wait()
	return sc.ui.server.Close()
}

func (sc *SparkContext) mountUI() (string, error) {
	if sc.ui == nil {
		return "", isFalse(conf.UIEnabled)
	}
	sc.ui.mux.Handle("/", web.Live(sc.status, web.Options{Logger: sc.logger}))
	return fmt.Sprintf("application %s, proxy base %q", sc.appID, get(sc, conf.UIProxyBase)), nil
}

func (sc *SparkContext) startMetrics() (string, error) {
	sc.metrics = metrics.New(sc.appID, get(sc, conf.AppName))
	return "Prometheus registries for the driver and the executors", nil
}

func (sc *SparkContext) attachMetrics() (string, error) {
	if sc.ui == nil {
		return "", isFalse(conf.UIEnabled)
	}
	sc.metrics.Attach(sc.ui.mux)
	return metrics.DriverPath + " and " + metrics.ExecutorsPath, nil
}

func (sc *SparkContext) registerMetricSources() (string, error) {
	err := sc.metrics.Register(metrics.Sources{Bus: sc.bus, DAG: sc.driver.DAG, Allocation: sc.allocation, Status: sc.status})
	return "listener bus, schedulers, cache, executors, Go runtime, process", err
}
