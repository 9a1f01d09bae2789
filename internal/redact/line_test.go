package redact_test

import (
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/redact"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestPatternsSpareOnlyWhatSparkParses(t *testing.T) {
	r := testkit.Must(conf.RedactionRegex.Get(conf.Empty().Set("spark.redaction.string.regex", `Job\w+`)))
	for line, want := range map[string]string{
		`{"Event":"SparkListenerJobEnd","Result":"JobFailed","Message":"a JobA"}`: `{"Event":"SparkListenerJobEnd",` +
			`"Result":"JobFailed","Message":"a X"}`,
		`{"Event":"org.example.JobDone","Result":"JobFailed"}`: `{"Event":"org.example.JobDone","Result":"X"}`,
	} {
		if got := string(redact.Line([]byte(line), r)); got != strings.ReplaceAll(want, "X", conf.Redacted) {
			t.Errorf("got %s", got)
		}
	}
}

func TestANameBesideAValueIsItsKey(t *testing.T) {
	const line = `{"Event":"a.Pod","env":[{"name":"DB_PASSWORD","value":"hunter2"},{"name":"HOME","value":"/"}]}`
	if got := string(redact.Line([]byte(line), redact.Default())); got != strings.Replace(line, "hunter2", conf.Redacted, 1) {
		t.Errorf("got %s", got)
	}
}
