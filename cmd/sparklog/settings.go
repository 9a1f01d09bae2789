package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sparklog/sparklog/conf"
)

// loadSettings reads the settings from every source, of which the later win.
func (s *session) loadSettings(propertiesFile string, pairs []string) error {
	// As in Spark, a file that is named takes the place of spark-defaults.conf.
	s.conf = conf.Empty()
	if propertiesFile != "" {
		s.conf.LoadFile(propertiesFile)
	} else {
		s.conf.LoadDefaults()
	}
	s.options = daemonOptions().SetPairs(pairs...)
	if err := errors.Join(s.conf.LoadEnvironment().Err(), s.options.Err()); err != nil {
		return usageError{err}
	}
	s.conf.SetAll(maps.Collect(s.options.All()))
	return nil
}

// daemonOptions returns the -Dspark.* options of the variables through which Spark's scripts configure its history
// server. Every command reads them, so that it finds the server's logs and hides the same secrets.
func daemonOptions() *conf.SparkConf {
	given := conf.Empty()
	shellWord := regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\S)+`)
	quoted := regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	for _, word := range shellWord.FindAllString(os.Getenv("SPARK_DAEMON_JAVA_OPTS")+" "+os.Getenv("SPARK_HISTORY_OPTS"), -1) {
		if option, ok := strings.CutPrefix(quoted.ReplaceAllString(word, "$1$2"), "-Dspark."); ok {
			key, value, _ := strings.Cut(option, "=")
			given.Set("spark."+key, value)
		}
	}
	return given
}

// checkEnvScript looks for settings that only running spark-env.sh would make, which we never do.
func (s *session) checkEnvScript() error {
	if conf.Dir() == "" {
		return nil
	}
	path := filepath.Join(conf.Dir(), "spark-env.sh")
	script, _ := os.ReadFile(path) // Spark does without one that it cannot read, too
	script = regexp.MustCompile(`(?m)(^|\s)#.*`).ReplaceAll(script, nil)
	option := regexp.MustCompile(`-D(spark\.(?:history|ui|ssl|(?:sql\.)?redaction|hadoop)\.[\w.]+)=(\w*)`)
	for _, match := range option.FindAllSubmatch(script, -1) {
		key := string(match[1])
		if _, set := s.options.Lookup(key); set {
			continue
		}
		if harm := s.harmOfIgnoring(key, string(match[2])); harm != "" {
			return fmt.Errorf("%s sets %s, but sparklog runs no scripts, so %s: "+
				"export SPARK_HISTORY_OPTS first, or give that setting with --conf", path, key, harm)
		}
		s.logger.Warn("a setting is made only in a script, which is not run; export SPARK_HISTORY_OPTS first", "key", key, "script", path)
	}
	return nil
}

// harmOfIgnoring says what would go wrong if the server started without a setting. It is empty if nothing would.
func (s *session) harmOfIgnoring(key, value string) string {
	switch strings.Replace(key, "ssl.historyServer.", "ssl.", 1) {
	case "spark.ui.filters", conf.HistoryACLs.Key(), "spark.ssl.enabled", "spark.ssl.needClientAuth":
		if !strings.EqualFold(value, "false") {
			return "the server would be open"
		}
	case conf.RedactionRegex.Key(), "spark.redaction.string.regex", "spark.sql.redaction.string.regex":
		return "secrets could be shown"
	}
	cleans, _ := conf.HistoryCleanerEnabled.Get(s.conf) // the server reports a bad value
	if cleans && (strings.HasPrefix(key, "spark.history.fs.cleaner.") || key == conf.HistoryLogDirectory.Key()) {
		return "the cleaner could delete logs that Spark's would keep"
	}
	return ""
}
