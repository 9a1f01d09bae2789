package compare

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

// Setting is one that differs. A side on which it is not set is absent.
type Setting struct {
	Key    string             `json:"key"`
	Before events.Opt[string] `json:"before"`
	After  events.Opt[string] `json:"after"`
	Query  string             `json:"query,omitempty"` // the first to see the difference, if it was made at run time
}

// Keys that say which run this is or where it ran, and not how it was set up.
var (
	noisePrefixes = []string{
		"spark.app.", "spark.repl.class.", "spark.org.apache.hadoop.yarn.server.webproxy.", "spark.yarn.app.", "spark.yarn.cache.",
		"spark.databricks.clusterUsageTags.", "spark.databricks.sparkContextId",
		"spark.kubernetes.driver.label.", "spark.kubernetes.executor.label.",
		"spark.kubernetes.driver.annotation.", "spark.kubernetes.executor.annotation.", "spark.sql.streaming.checkpointLocation",
	}
	noiseSuffixes = []string{
		".id", ".port", ".host", ".bindAddress", ".appUIAddress", ".proxyBase", ".pod.name", ".podNamePrefix", ".fileserver.uri",
		".folderName", ".yarn.tags", ".historyServer.address",
	}
	// Inside a value: scratch directories, and the addresses of a driver or a master.
	volatile = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`/tmp/tmp[\w.]+|spark://[^/,\s]+|\b\d{1,3}(?:[.-]\d{1,3}){3}\b`)
	})
)

func isNoise(key string) bool {
	return slices.ContainsFunc(noisePrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) ||
		slices.ContainsFunc(noiseSuffixes, func(suffix string) bool { return strings.HasSuffix(key, suffix) })
}

// normalize removes from a value the ids, dates and scratch names in its paths and URLs. Other numbers are what people tune.
func normalize(value string) string {
	words := strings.Fields(volatile().ReplaceAllString(value, "*"))
	for i, word := range words {
		if strings.Contains(word, "/") {
			words[i] = facts.Recurring(word)
		}
	}
	return strings.Join(words, " ")
}

func settingsOf(app *status.App) map[string]string {
	settings := map[string]string{"Spark version": app.SparkVersion, "Java version": app.Environment.JVMInformation.Get("Java Version")}
	for _, setting := range app.Environment.SparkProperties {
		settings[setting.Key] = setting.Value
	}
	return settings
}

// setting returns the value that a query ran with, or the application's if query is nil.
func (r *Run) setting(key string, q *query) events.Opt[string] {
	if q != nil {
		if value, ok := q.settings.Lookup(key); ok {
			return events.Some(value)
		}
	}
	value, ok := r.settings[key]
	return events.Opt[string]{Value: value, Valid: ok}
}

func changedSettings(before, after *Run, pairs []pair) []Setting {
	changed, seen := []Setting{}, map[string]bool{}
	check := func(key string, p pair) {
		s := Setting{Key: key, Before: before.setting(key, p.before), After: after.setting(key, p.after)}
		if s.Before == s.After || seen[key] || isNoise(key) ||
			s.Before.Valid == s.After.Valid && normalize(s.Before.Value) == normalize(s.After.Value) {
			return
		}
		if p.after != nil {
			s.Query = p.after.label
		}
		changed, seen[key] = append(changed, s), true
	}
	for _, key := range unionOfKeys(before.settings, after.settings) {
		check(key, pair{})
	}
	for _, p := range pairs {
		if p.before != nil && p.after != nil {
			for _, setting := range slices.Concat(p.before.settings, p.after.settings) {
				check(setting.Key, p)
			}
		}
	}
	return changed
}
