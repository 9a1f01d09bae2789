package historyserver

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
)

const (
	keepsAll = "nothing is forgotten: every job, stage, task and query is kept"
	ownStore = "the store has one format of its own; spark.history.store.maxMemoryUsage bounds memory"
	twoEnds  = "logs are always listed from their two ends"
	noReason = "sparklog has no such setting"
)

// unusedSettings covers the keys that are meant for a history server. One that
// package conf does not declare takes the reason of the first prefix that it has.
var unusedSettings = []struct{ prefix, reason string }{
	{"spark.ui.retained", keepsAll},
	{"spark.ui.dagGraph.retained", keepsAll},
	{"spark.sql.ui.retained", keepsAll},
	{"spark.sql.streaming.ui.retained", keepsAll},
	{"spark.sql.thriftserver.ui.retained", "there is no page for the Thrift server"},
	{"spark.sql.connect.ui.retained", "there is no page for Spark Connect"},
	{"spark.ui.filters", "servlet filters are not run; the trusted proxy must do their work"},
	{"spark.user.groups.mapping", "groups come from the trusted proxy's header"},
	{"spark.ui.proxyRedirectUri", "redirects name no host, so they work behind any proxy"},
	{"spark.ui.allowFramingFrom", "only the server's own origin may frame its pages"},
	{"spark.ui.xXssProtection", "pages have a strict content security policy"},
	{"spark.ui.xContentTypeOptions", "the header is always sent"},
	{"spark.ui.requestHeaderSize", "headers may always take up 1 MiB"},
	{"spark.ui.timeline", "timelines have no limit to set"},
	{"spark.history.fs.eventLog.rolling.maxFilesToRetain", "logs are never compacted, since that destroys history"},
	{"spark.history.fs.eventLog.rolling.compaction.", "logs are never compacted, since that destroys history"},
	{"spark.history.fs.numCompactThreads", "logs are never compacted, since that destroys history"},
	{"spark.history.fs.driverlog.", "the cleaner deletes only event logs"},
	{"spark.history.fs.endEventReparseChunkSize", twoEnds},
	{"spark.history.fs.inProgressOptimization.", twoEnds},
	{"spark.history.fs.safemodeCheck.", "HDFS can be read in safe mode"},
	{"spark.history.store.hybridStore.", ownStore},
	{"spark.history.store.serializer", ownStore},
	{"spark.history.provider", "no Java class is loaded; logs come from the sources"},
	{"spark.history.", noReason},
	{"spark.ssl.historyServer.keyPassword", "a PKCS #12 key has its store's password"},
	{"spark.ssl.historyServer.keyStoreType", "the file's content tells its format"},
	{"spark.ssl.historyServer.trustStoreType", "the file's content tells its format"},
	{"spark.ssl.historyServer.enabledAlgorithms", "Go's own choice of cipher suites applies"},
	{"spark.ssl.enabledAlgorithms", "Go's own choice of cipher suites applies"},
	{"spark.ssl.historyServer.", noReason},
}

// warnOfUnusedSettings logs the settings for Spark's server that do nothing here. It leaves out the value, which may be a secret.
func warnOfUnusedSettings(c *conf.SparkConf, logger *slog.Logger) {
	for key, value := range c.All() {
		i := slices.IndexFunc(unusedSettings, func(u struct{ prefix, reason string }) bool {
			return strings.HasPrefix(strings.ToLower(key), strings.ToLower(u.prefix))
		})
		if i >= 0 && value != "" && !slices.ContainsFunc(conf.Declarations(), func(d conf.Declaration) bool { return d.Matches(key) }) {
			logger.Warn("a setting has no meaning here", "key", key, "reason", unusedSettings[i].reason)
		}
	}
}
