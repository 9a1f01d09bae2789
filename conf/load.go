package conf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// maxFileSize is far above any file of settings, and stops a log given by mistake.
const maxFileSize = 16 << 20

// Dir returns $SPARK_CONF_DIR, or else $SPARK_HOME/conf, or else "".
func Dir() string {
	dir := os.Getenv("SPARK_CONF_DIR")
	if home := os.Getenv("SPARK_HOME"); dir == "" && home != "" {
		dir = filepath.Join(home, "conf")
	}
	return dir
}

// LoadDefaults loads spark-defaults.conf from [Dir]. The file need not exist.
func (c *SparkConf) LoadDefaults() *SparkConf {
	dir := Dir()
	if dir == "" {
		return c
	}
	path := filepath.Join(dir, "spark-defaults.conf")
	err := c.loadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
		if _, missing := os.Stat(path + ".txt"); missing == nil { // Notepad adds this, and Explorer hides it
			err = fmt.Errorf("loading settings: %s.txt would be ignored; take .txt off its name", path)
		}
	}
	return c.fail(err)
}

// LoadFile loads a Java properties file, as Spark's --properties-file does.
func (c *SparkConf) LoadFile(path string) *SparkConf { return c.fail(c.loadFile(path)) }

func (c *SparkConf) loadFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("loading settings: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return fmt.Errorf("loading settings: %w", err)
	}
	if len(data) > maxFileSize {
		return fmt.Errorf("loading settings: %s is larger than %d MiB", path, maxFileSize>>20)
	}
	values, err := parseProperties(data)
	if err != nil {
		return fmt.Errorf("loading settings: %s: %w", path, err)
	}
	c.SetAll(values)
	return nil
}

var variableToKey = strings.NewReplacer("___", "-", "__", "_", "_", ".")

// LoadEnvironment loads the variables whose names start with "spark_" or
// "spark.", as the package's description sets out.
func (c *SparkConf) LoadEnvironment() *SparkConf {
	for _, variable := range os.Environ() {
		switch name, value, _ := strings.Cut(variable, "="); {
		case strings.HasPrefix(name, "spark."):
			c.Set(name, value)
		case strings.HasPrefix(name, "spark_"):
			c.Set(variableToKey.Replace(name), value)
		}
	}
	return c
}

// SetPairs sets each "key=value" of pairs, the form that --conf takes.
func (c *SparkConf) SetPairs(pairs ...string) *SparkConf {
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			// The rest may be a secret that followed a space or a colon.
			if i := strings.IndexAny(key, " \t:"); i >= 0 {
				key = key[:i]
			}
			c.fail(fmt.Errorf("setting %q has no value: write key=value", key))
			continue
		}
		c.Set(strings.TrimSpace(key), value)
	}
	return c
}
