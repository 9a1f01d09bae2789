package storage_test

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
)

func TestLocalKeepsTheContract(t *testing.T) {
	storagetest.Run(t, storagetest.Traits{Appends: true, Directories: true}, func(t *testing.T) (storage.Store, string) {
		return storage.Local{}, filepath.ToSlash(t.TempDir()) + "/logs"
	})
}

func TestOpenTakesPathsAndFileURLs(t *testing.T) {
	for location, want := range map[string]string{
		"logs/":                  "logs",
		"a:b":                    "a:b",
		"run:2/logs":             "run:2/logs",
		"/a/100%25":              "/a/100%25",
		"file:/a/b/":             "/a/b",
		"FILE:///a/b":            "/a/b",
		"file://localhost/a":     "/a",
		"file:///my%20logs":      "/my logs",
		"file:///my logs/5%?a#b": "/my logs/5%?a#b",
	} {
		want, err := filepath.Abs(want)
		if err != nil {
			t.Fatal(err)
		}
		if _, got, err := storage.Open(t.Context(), location, nil); err != nil || got != filepath.ToSlash(want) {
			t.Errorf("%s: got %s, %v; want %s", location, got, err, want)
		}
	}
}

func init() {
	storage.Register("echo", func(_ context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
		region, _ := c.Lookup("spark.hadoop.region")
		return nil, fmt.Errorf("asked for %s at %s in %s", u.Path, u.Host, region)
	})
}

func TestOpenExplainsFailuresWithoutCredentials(t *testing.T) {
	for location, want := range map[string]string{
		"":                             "empty",
		"file://tmp/logs":              "write file:///tmp/logs",
		"nope://me:hunter2@bucket/a":   "no storage back end for nope: URLs; this program has file, echo, memory",
		"echo://me:hunter2/x@bucket/a": "not valid",
		"ECHO://me:hunter2@bucket/a/":  "asked for /a at bucket in north",
	} {
		_, _, err := storage.Open(t.Context(), location, conf.Empty().Set("spark.hadoop.region", "north"))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", location, err, want)
		}
	}
}

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "logs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	store, root, err := storage.Open(ctx, dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	if err := store.Mkdir(ctx, root+"/eventlog_v2_app-1"); err != nil {
		log.Fatal(err)
	}
	entries, err := store.List(ctx, root)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(entries[0].Name, entries[0].IsDir)
	// Output: eventlog_v2_app-1 true
}
