package historyserver

import (
	"errors"
	"log/slog"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/history/access"
	"github.com/sparklog/sparklog/internal/history/appcache"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/internal/history/cleaner"
	"github.com/sparklog/sparklog/internal/web"
)

type settings struct {
	logDirectory string
	scanInterval time.Duration
	summaries    bool
	storePath    string
	storeSize    int64
	catalog      catalog.Config
	cache        appcache.Config
	provider     provider // without its catalog and cache
	web          web.Options
	middleware   *web.Middleware
	policy       *access.Policy
	cleaner      *cleaner.Cleaner
}

// olderKeys are the names that Spark still honours in place of today's, the first that is set winning.
var olderKeys = []struct{ old, current string }{
	{"spark.history.fs.update.interval.seconds", conf.HistoryUpdateInterval.Key()},
	{"spark.history.fs.updateInterval", conf.HistoryUpdateInterval.Key()},
	{"spark.history.updateInterval", conf.HistoryUpdateInterval.Key()},
	{"spark.history.fs.cleaner.interval.seconds", conf.HistoryCleanerInterval.Key()},
	{"spark.history.fs.cleaner.maxAge.seconds", conf.HistoryCleanerMaxAge.Key()},
}

func withCurrentKeys(c *conf.SparkConf) *conf.SparkConf {
	c = c.Clone()
	for _, key := range olderKeys {
		if value, ok := c.Lookup(key.old); ok {
			c.SetIfMissing(key.current, value).Remove(key.old)
		}
	}
	return c
}

func readSettings(c *conf.SparkConf, logger *slog.Logger) (settings, error) {
	r := c.Reader()
	redactor := conf.RedactionRegex.Read(r)
	s := settings{
		logDirectory: conf.HistoryLogDirectory.Read(r),
		scanInterval: conf.HistoryUpdateInterval.Read(r),
		summaries:    conf.HistorySummaries.Read(r),
		storePath:    conf.HistoryStorePath.Read(r),
		storeSize:    conf.HistoryMaxDiskUsage.Read(r),
		catalog: catalog.Config{
			Workers:   conf.HistoryReplayThreads.Read(r),
			BatchSize: conf.HistoryUpdateBatchSize.Read(r),
			Redactor:  redactor,
		},
		cache: appcache.Config{
			MaxApps:   conf.HistoryRetainedApplications.Read(r),
			MaxMemory: conf.HistoryMaxMemory.Read(r),
			Redactor:  redactor,
		},
		provider: provider{
			onDemand:           conf.HistoryOnDemand.Read(r),
			rawDownload:        conf.HistoryRawDownload.Read(r),
			acls:               conf.HistoryACLs.Read(r),
			logURL:             conf.HistoryLogURL.Read(r),
			logURLWhileRunning: conf.HistoryLogURLWhileRunning.Read(r),
		},
		web: web.Options{Logger: logger, Title: conf.HistoryTitle.Read(r), MaxApplications: conf.HistoryMaxApplications.Read(r)},
	}
	var middlewareErr, policyErr, cleanerErr error
	s.middleware, middlewareErr = web.NewMiddleware(c)
	s.policy, policyErr = access.NewPolicy(c)
	s.cleaner, cleanerErr = cleaner.New(c, logger)
	return s, errors.Join(r.Err(), middlewareErr, policyErr, cleanerErr)
}
