package conf

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
)

// SparkConf is a set of settings. The zero value is empty and ready to use, and
// a nil *SparkConf reads as an empty one.
type SparkConf struct {
	mu     sync.RWMutex
	values map[string]string
	err    error // what went wrong in chained calls
}

// New returns the settings of $SPARK_CONF_DIR/spark-defaults.conf, if there is
// such a file, overridden by those of the environment.
func New() *SparkConf { return Empty().LoadDefaults().LoadEnvironment() }

// Empty returns a SparkConf with nothing set.
func Empty() *SparkConf { return &SparkConf{} }

// Set sets key to value.
func (c *SparkConf) Set(key, value string) *SparkConf { return c.set(key, value, true) }

// SetIfMissing sets key to value unless it is already set.
func (c *SparkConf) SetIfMissing(key, value string) *SparkConf { return c.set(key, value, false) }

func (c *SparkConf) set(key, value string, replace bool) *SparkConf {
	if key == "" {
		return c.fail(errors.New("a setting has an empty key"))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.values == nil {
		c.values = map[string]string{}
	}
	if _, isSet := c.values[key]; replace || !isSet {
		c.values[key] = value
	}
	return c
}

// SetAll sets every key of values.
func (c *SparkConf) SetAll(values map[string]string) *SparkConf {
	for key, value := range values {
		c.Set(key, value)
	}
	return c
}

// SetAppName sets spark.app.name.
func (c *SparkConf) SetAppName(name string) *SparkConf { return c.Set(AppName.Key(), name) }

// SetMaster sets spark.master.
func (c *SparkConf) SetMaster(url string) *SparkConf { return c.Set(Master.Key(), url) }

// Remove unsets key.
func (c *SparkConf) Remove(key string) *SparkConf {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.values, key)
	return c
}

// Lookup returns the text that key is set to, and whether it is set. It knows
// nothing of defaults; [Setting.Get] does.
func (c *SparkConf) Lookup(key string) (string, bool) {
	if c == nil {
		return "", false
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	value, ok := c.values[key]
	return value, ok
}

// All yields the keys that are set and their values, sorted by key.
func (c *SparkConf) All() iter.Seq2[string, string] { return c.WithPrefix("") }

// WithPrefix yields the settings whose key starts with prefix, such as
// "spark.hadoop.", sorted by key and with the prefix cut off.
func (c *SparkConf) WithPrefix(prefix string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		values := c.Clone().values
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if rest, ok := strings.CutPrefix(key, prefix); ok && !yield(rest, values[key]) {
				return
			}
		}
	}
}

// Clone returns an independent copy.
func (c *SparkConf) Clone() *SparkConf {
	if c == nil {
		return Empty()
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return &SparkConf{values: maps.Clone(c.values), err: c.err}
}

// Err reports what went wrong in chained calls, such as a file that could not
// be loaded. Unlike [SparkConf.Validate], it checks no value.
func (c *SparkConf) Err() error {
	if c == nil {
		return nil
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.err
}

// fail keeps err, unless it is nil, for [SparkConf.Err].
func (c *SparkConf) fail(err error) *SparkConf {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = errors.Join(c.err, err)
	return c
}

// Validate reports everything that could not be loaded, every declared setting
// whose value is not accepted, and every key that misses a declared one only by
// letter case, which Spark would ignore without a word.
func (c *SparkConf) Validate() error {
	errs := []error{c.Err()}
	for key, value := range c.All() {
		for _, d := range declared {
			spelling, ok := d.spelling(key)
			switch {
			case !ok:
			case spelling == key:
				errs = append(errs, d.check(c, key, value))
			default:
				errs = append(errs, fmt.Errorf("%q is not a setting: keys are case-sensitive, write %s", key, spelling))
			}
		}
	}
	return errors.Join(errs...)
}
