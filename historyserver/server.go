package historyserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/history/appcache"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/internal/history/cleaner"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/web"
)

// Config is what a [Server] is made from.
type Config struct {
	// Sources are directories, logs, zips or URLs. The default is spark.history.fs.logDirectory.
	Sources []string
	// Conf holds the spark.history settings and those of storage. It may be nil.
	Conf *conf.SparkConf
	// Logger records skipped logs and failures. The default is [slog.Default].
	Logger *slog.Logger
}

// Server is a history server as an [http.Handler]. The program that embeds it listens, sets up TLS and Go's memory limit,
// and sets spark.history.store.path if it wants a store. Unless the settings name a trusted proxy, every request sees every log.
type Server struct {
	handler http.Handler
	logger  *slog.Logger
	sources []*eventlog.Source
	catalog *catalog.Catalog
	cache   *appcache.Cache
	cleaner *cleaner.Cleaner // nil if it is off
	metrics *metrics

	listed     chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// New opens the sources and starts to list them. ctx covers only the opening; call Close when done.
func New(ctx context.Context, config Config) (*Server, error) {
	c := withCurrentKeys(cmp.Or(config.Conf, conf.Empty()))
	s := &Server{logger: cmp.Or(config.Logger, slog.Default()), metrics: newMetrics(), listed: make(chan struct{})}
	settings, err := readSettings(c, s.logger)
	if err != nil {
		return nil, err
	}
	s.cleaner = settings.cleaner
	warnOfUnusedSettings(c, s.logger)
	if len(config.Sources) == 0 {
		config.Sources = []string{settings.logDirectory}
	}
	for _, location := range config.Sources {
		source, err := eventlog.OpenSource(ctx, location, c)
		if err != nil {
			return nil, errors.Join(err, s.closeSources())
		}
		s.sources = append(s.sources, source)
	}

	dir := s.openStore(settings)
	settings.cache.Store, settings.cache.Logger = dir, s.logger
	settings.cache.Changed = func(ctx context.Context, log *eventlog.Log) {
		_, _ = s.catalog.Refresh(ctx, log) // or else the next scan sees it
	}
	s.cache = appcache.New(settings.cache)

	settings.catalog.Sources, settings.catalog.Store, settings.catalog.Logger = s.sources, dir, s.logger
	settings.catalog.Yield, settings.catalog.Forget = s.cache.Yield, s.cache.Forget
	s.catalog = catalog.New(settings.catalog)

	settings.provider.catalog, settings.provider.cache = s.catalog, s.cache
	s.handler = s.routes(settings)

	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.background.Go(func() { s.scan(ctx, settings.scanInterval) })
	s.background.Go(func() { s.clean(ctx, config.Sources, settings.logDirectory) })
	if settings.summaries {
		s.background.Go(func() {
			<-s.listed
			s.catalog.Summarize(ctx, s.cache.Visit, min(settings.scanInterval, time.Second))
		})
	}
	return s, nil
}

// openStore opens the disk cache, or returns nil. The server works without, only slower after a restart.
func (s *Server) openStore(settings settings) *diskcache.Dir {
	if settings.storePath == "" {
		return nil
	}
	dir, err := diskcache.Open(settings.storePath, settings.storeSize)
	if err != nil {
		s.logger.Warn("going on without a store", "error", err)
		return nil
	}
	return dir
}

func (s *Server) scan(ctx context.Context, interval time.Duration) {
	markListed := sync.OnceFunc(func() { close(s.listed) })
	for {
		start := time.Now()
		err := s.catalog.Scan(ctx)
		s.metrics.scans.Observe(time.Since(start).Seconds())
		if err != nil && ctx.Err() == nil {
			s.metrics.scanFailures.Inc()
			s.logger.Error("cannot list logs", "error", err)
		}
		markListed()
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		if err := s.catalog.Save(false); err != nil {
			s.logger.Warn("cannot save the catalog", "error", err)
		}
	}
}

// Listed is closed once the sources have been scanned for the first time.
func (s *Server) Listed() <-chan struct{} { return s.listed }

// routes returns the server's handler. The probes and metrics need no user, since they name no application.
func (s *Server) routes(settings settings) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-s.listed:
			fmt.Fprintln(w, "ok")
		default:
			http.Error(w, "the sources are being listed", http.StatusServiceUnavailable)
		}
	})
	mux.Handle("GET /metrics", s.metrics.handler(s))
	site := web.New(settings.policy.Guard(&settings.provider), settings.web)
	mux.Handle("/", promhttp.InstrumentHandlerDuration(s.metrics.requests, settings.policy.Identify(s.cache.Limit(site))))
	return settings.middleware.Wrap(mux)
}

// Err says why there will never be anything to show, if the only source is a
// file that is no event log. That is known once [Server.Listed] is closed.
func (s *Server) Err() error { return s.catalog.Unusable() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Close ends the work in the background, and finishes writing the catalog and snapshots.
func (s *Server) Close() error {
	s.stop()
	s.background.Wait()
	s.cache.Close()
	s.catalog.Close()
	return errors.Join(s.catalog.Save(true), s.closeSources())
}

func (s *Server) closeSources() (err error) {
	for _, source := range s.sources {
		err = errors.Join(err, source.Close())
	}
	return err
}
