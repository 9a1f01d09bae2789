package hadoop_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage/internal/hadoop"
)

func load(t *testing.T, site string, pairs ...string) (*hadoop.Settings, error) {
	dir := t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", dir)
	if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(site), 0o600); err != nil {
		t.Fatal(err)
	}
	return hadoop.Load(conf.Empty().SetPairs(pairs...))
}

func TestSparkOverridesTheSiteFiles(t *testing.T) {
	t.Setenv("ZONE", "north")
	s, err := load(t, "\ufeff<?xml version=\"1.0\"?>\r\n<configuration>\r\n"+
		"<property><name> a </name><value>\r\n site\r\n</value></property>"+
		"<property><name>b</name><value>site</value></property></configuration>",
		"spark.hadoop.b=spark", "spark.hadoop.c=${a}-${env.ZONE}-${env.UNSET_ZONE:-south}", "spark.hadoop.d=${d}", "spark.hadoop.e=${none}")
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"a": "site", "b": "spark", "c": "site-north-south", "d": "${d}", "e": "${none}"} {
		if got := s.Get("unset", key); got != want {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}

func TestADamagedSiteFileIsNamed(t *testing.T) {
	if _, err := load(t, "<configuration>\n<property>"); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
