// Package hadoop reads the settings of Hadoop's file systems as Spark finds them.
package hadoop

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/sparklog/sparklog/conf"
)

// Settings are Hadoop's keys and their values. A value that a getter does not
// accept is reported by [Settings.Err].
type Settings struct {
	values map[string]string
	err    error
}

// Load reads core-site.xml and hdfs-site.xml from Hadoop's configuration
// directory, if there is one, and lets spark.hadoop.* in c override them.
func Load(c *conf.SparkConf) (*Settings, error) {
	site, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, fmt.Errorf("reading Hadoop's configuration: %w", err)
	}
	s := &Settings{values: map[string]string{}}
	for key, value := range site {
		s.values[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	maps.Insert(s.values, c.WithPrefix("spark.hadoop."))
	return s, c.Err()
}

// Promote lets each key that starts with narrow override the one that starts
// with wide and ends alike.
func (s *Settings) Promote(narrow, wide string) {
	for key, value := range maps.Clone(s.values) {
		if rest, ok := strings.CutPrefix(key, narrow); ok {
			s.values[wide+rest] = value
		}
	}
}

// All returns every setting.
func (s *Settings) All() map[string]string {
	all := make(map[string]string, len(s.values))
	for key := range s.values {
		all[key] = s.Get(key)
	}
	return all
}

// Get returns the value of the first of keys that has one.
func (s *Settings) Get(keys ...string) string {
	for _, key := range keys {
		if value := strings.TrimSpace(s.expand(s.values[key])); value != "" {
			return value
		}
	}
	return ""
}

// Bool returns a setting that is true or false.
func (s *Settings) Bool(key string, fallback bool) bool {
	return s.OneOf(key, strconv.FormatBool(fallback), "true", "false") == "true"
}

// OneOf returns the choice that key is set to, in any letter case.
func (s *Settings) OneOf(key, fallback string, choices ...string) string {
	value := s.Get(key)
	for _, choice := range choices {
		if strings.EqualFold(value, choice) {
			return choice
		}
	}
	if value != "" {
		s.err = errors.Join(s.err, &conf.ValueError{Key: key, Value: value, Accepts: "one of " + strings.Join(choices, ", ")})
	}
	return fallback
}

// Require is Get for a setting that must have a value.
func (s *Settings) Require(keys ...string) string {
	value := s.Get(keys...)
	if value == "" {
		s.err = errors.Join(s.err, fmt.Errorf("%s must be set", keys[0]))
	}
	return value
}

// Err reports the values that were not accepted.
func (s *Settings) Err() error { return s.err }

var reference = regexp.MustCompile(`\$\{[^\s${}]+\}`)

// maxReferences is Hadoop's limit for one value. It also ends a cycle.
const maxReferences = 20

// expand replaces ${other.key}, ${env.NAME} and ${env.NAME:-default}.
func (s *Settings) expand(value string) string {
	for range maxReferences {
		ref := reference.FindString(value)
		if ref == "" {
			break
		}
		replacement, ok := s.resolve(ref[2 : len(ref)-1])
		if !ok {
			break
		}
		value = strings.Replace(value, ref, replacement, 1)
	}
	return value
}

func (s *Settings) resolve(name string) (string, bool) {
	variable, isEnv := strings.CutPrefix(name, "env.")
	if !isEnv {
		value, ok := s.values[name]
		return value, ok
	}
	variable, fallback, hasFallback := strings.Cut(variable, ":-")
	value, ok := os.LookupEnv(variable)
	if value == "" && hasFallback {
		return fallback, true
	}
	return value, ok
}
