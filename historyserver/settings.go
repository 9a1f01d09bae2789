package historyserver

import (
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/appcache"
	"github.com/sparklog/sparklog/internal/catalog"
)

type settings struct {
	logDirectory string
	scanInterval time.Duration
	summaries    bool
	storePath    string
	storeSize    int64
	catalog      catalog.Config
	cache        appcache.Config
	provider     providerSettings
}

func readSettings(c *conf.SparkConf) (settings, error) {
	r := c.Reader()
	redaction, _ := c.Lookup(conf.RedactionRegex.Key())
	s := settings{
		logDirectory: conf.HistoryLogDirectory.Read(r),
		scanInterval: conf.HistoryUpdateInterval.Read(r),
		summaries:    conf.HistorySummaries.Read(r),
		storePath:    conf.HistoryStorePath.Read(r),
		storeSize:    conf.HistoryMaxDiskUsage.Read(r),
		catalog: catalog.Config{
			Workers:   conf.HistoryReplayThreads.Read(r),
			BatchSize: conf.HistoryUpdateBatchSize.Read(r),
		},
		cache: appcache.Config{
			MaxApps:   conf.HistoryRetainedApplications.Read(r),
			MaxMemory: conf.HistoryMaxMemory.Read(r),
			Redactor:  conf.RedactionRegex.Read(r),
			Redaction: redaction,
		},
		provider: providerSettings{
			onDemand:           conf.HistoryOnDemand.Read(r),
			logURL:             conf.HistoryLogURL.Read(r),
			logURLWhileRunning: conf.HistoryLogURLWhileRunning.Read(r),
		},
	}
	return s, r.Err()
}
