package main

import (
	"os"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
)

func TestTheJobIsLogged(t *testing.T) {
	c := conf.Empty().SetPairs("spark.eventLog.dir="+t.TempDir(), "spark.eventLog.rolling.enabled=false", "spark.eventLog.compress=false")
	var out strings.Builder
	if err := run(t.Context(), c, &out); err != nil {
		t.Fatal(err)
	}
	_, location, found := strings.Cut(strings.TrimSpace(out.String()), "9592 primes\nlog: ")
	logged, err := os.ReadFile(location)
	if !found || err != nil || strings.Count(string(logged), "SparkListenerTaskEnd") != tasks {
		t.Errorf("printed %s\nlogged %s\nerror %v", &out, logged, err)
	}
}
