package conf_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/conf"
)

func wantValues[T any](t *testing.T, s conf.Setting[T], values map[string]T) {
	t.Helper()
	for text, want := range values {
		got, err := s.Get(conf.Empty().Set(s.Key(), text))
		if err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s=%q gives %v, %v; want %v", s.Key(), text, got, err, want)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestValuesAreReadAsSparkReadsThem(t *testing.T) {
	wantValues(t, conf.EventLogEnabled, map[string]bool{"true": true, " TRUE ": true, "False": false})
	wantValues(t, conf.EventLogMaxFileSize, map[string]int64{"2097152": 2 << 20, "10M": 10 << 20, " 1gb": 1 << 30, "1p": 1 << 50})
	wantValues(t, conf.EventLogBuffer, map[string]int64{"64": 64 << 10, "2048b": 2048})
	wantValues(t, conf.EventLogWriteTimeout, map[string]time.Duration{
		"5": 5 * time.Second, "7us": 7 * time.Microsecond, "9MS": 9 * time.Millisecond,
		"2m": 2 * time.Minute, "2min": 2 * time.Minute, "1h": time.Hour, "7d": 168 * time.Hour,
	})
	wantValues(t, conf.EventLogExcluded, map[string][]string{"": nil, " a, b c,,": {"a", "b c"}})
	wantValues(t, conf.EventLogCodec, map[string]string{"LZ4": "lz4", "org.apache.spark.io.ZStdCompressionCodec": "zstd"})
}

func TestABadValueNamesItsKeyAndWhatIsAccepted(t *testing.T) {
	for _, c := range []struct{ key, value, accepts string }{
		{"spark.eventLog.enabled", "yes", "true or false"},
		{"spark.eventLog.enabled", "", "true or false"},
		{"spark.eventLog.dir", "", "not empty"},
		{"spark.eventLog.compression.codec", "gzip", "none, lz4, lzf, snappy or zstd"},
		{"spark.eventLog.rolling.maxFileSize", "1.5g", "a whole number"},
		{"spark.eventLog.rolling.maxFileSize", "1m", "at least 2m"},
		{"spark.eventLog.rolling.maxFileSize", "-4m", "a size"},
		{"spark.eventLog.rolling.maxFileSize", "99999p", "too large"},
		{"spark.eventLog.writeTimeout", "1w", "us, ms, s"},
		{"spark.eventLog.writeTimeout", "0", "above 0"},
	} {
		err := conf.Empty().Set(c.key, c.value).Validate()
		wantError(t, err, c.key, c.accepts)
		if bad, ok := errors.AsType[*conf.ValueError](err); !ok || bad.Value != c.value {
			t.Errorf("%s=%s: got %#v, want a ValueError", c.key, c.value, err)
		}
	}
}

func TestEveryDeclarationIsUniqueAndAcceptsItsDefault(t *testing.T) {
	seen := map[string]bool{}
	for _, d := range conf.Declarations() {
		if seen[d.Key] || d.Description == "" {
			t.Errorf("%s is declared twice, or has no description", d.Key)
		}
		seen[d.Key] = true
		if err := conf.Empty().Set(d.Key, d.Default).Validate(); d.Default != "" && err != nil {
			t.Error(err)
		}
	}
}

func TestValidateNamesAKeyInTheWrongCaseAndLetsUnknownKeysPass(t *testing.T) {
	wantError(t, conf.Empty().Set("spark.eventlog.enabled", "true").Validate(), "write spark.eventLog.enabled")
	if err := conf.Empty().Set("spark.sql.whatever", "?").Validate(); err != nil {
		t.Error(err)
	}
}

func TestAFamilyCoversEveryNameInItsPlaceholder(t *testing.T) {
	family := conf.Declaration{Key: "a.<name>.b"}
	for key, want := range map[string]bool{"a.x.b": true, "a.x.y.b": true, "a.b": false, "a..b": false, "A.x.b": false} {
		if got := family.Matches(key); got != want {
			t.Errorf("%s: got %v", key, got)
		}
	}
}

func TestReferencesAreReplaced(t *testing.T) {
	t.Setenv("LOG_ROOT", "/logs")
	c := conf.Empty().SetAppName("${team}-etl").Set("team", "ads").Set("spark.eventLog.dir", "${env:LOG_ROOT}/${spark.app.name}/${unset}")
	if got, err := conf.EventLogDir.Get(c); err != nil || got != "/logs/ads-etl/${unset}" {
		t.Errorf("got %q, %v", got, err)
	}
	wantError(t, c.Set("team", "${spark.app.name}").Validate(), "spark.app.name", "refers to itself")

	for i := range 60 {
		c.Set(fmt.Sprint("k", i), fmt.Sprintf("${k%d}${k%[1]d}", i+1))
	}
	wantError(t, c.Set("team", "${k0}").Validate(), "more than 1 MiB")
}

func TestAReaderCollectsEveryError(t *testing.T) {
	r := conf.Empty().SetPairs("spark.eventLog.enabled=1", "spark.eventLog.compress=0").Reader()
	conf.EventLogEnabled.Read(r)
	conf.EventLogCompress.Read(r)
	if dir := conf.EventLogDir.Read(r); dir != "/tmp/spark-events" {
		t.Errorf("got %s", dir)
	}
	wantError(t, r.Err(), "spark.eventLog.enabled", "spark.eventLog.compress")
}

func TestAClonesChangesAreItsOwn(t *testing.T) {
	original := conf.Empty().Set("p.a", "1").Set("p.b", "2").Set("q", "3")
	clone := original.Clone().Remove("p.a").SetIfMissing("p.b", "no").SetIfMissing("p.c", "4")
	for c, want := range map[*conf.SparkConf]map[string]string{original: {"a": "1", "b": "2"}, clone: {"b": "2", "c": "4"}} {
		if diff := cmp.Diff(want, maps.Collect(c.WithPrefix("p."))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestConcurrentSettersLoseNothing(t *testing.T) {
	c := conf.Empty()
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { c.Set(fmt.Sprint(i), "x").Clone() })
	}
	wg.Wait()
	if got := maps.Collect(c.All()); len(got) != 8 {
		t.Errorf("got %v", got)
	}
}
