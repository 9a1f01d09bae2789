package analysis_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/analysis"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/apptest"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// jsonShape returns the JSON tags of a type, nested, with the kind of each value.
func jsonShape(t reflect.Type) any {
	switch t.Kind() {
	case reflect.Pointer:
		return jsonShape(t.Elem())
	case reflect.Slice:
		return []any{jsonShape(t.Elem())}
	case reflect.Struct:
		shape := map[string]any{}
		for field := range t.Fields() {
			if field.Anonymous {
				maps.Copy(shape, jsonShape(field.Type).(map[string]any))
			} else if tag := field.Tag.Get("json"); field.IsExported() && tag != "-" {
				shape[field.Name+" "+tag] = jsonShape(field.Type)
			}
		}
		return shape
	}
	return t.Kind().String()
}

func TestThePublicTypesHaveEveryKeyThatTheCommandsPrint(t *testing.T) {
	for public, internal := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[analysis.Report]():     reflect.TypeFor[findings.Report](),
		reflect.TypeFor[analysis.Comparison](): reflect.TypeFor[compare.Comparison](),
	} {
		if diff := cmp.Diff(jsonShape(internal), jsonShape(public)); diff != "" {
			t.Errorf("%v (-internal +public):\n%s", public, diff)
		}
	}
	for public, internal := range map[analysis.Outcome]facts.Outcome{
		analysis.Succeeded: facts.Succeeded, analysis.FailedJobs: facts.FailedJobs, analysis.Failed: facts.Failed,
		analysis.Running: facts.Running, analysis.Silent: facts.Silent,
	} {
		if string(public) != string(internal) {
			t.Errorf("%q stands for %q", public, internal)
		}
	}
}

func TestResultsAreThoseOfTheCommands(t *testing.T) {
	text := func(v any) string { return string(testkit.Must(json.Marshal(v))) }
	samples := logtest.Samples(t)
	first, firstOpened := testkit.Must(analysis.Load(t.Context(), samples[0], nil)), apptest.Open(t, samples[0])
	for _, path := range append(samples, apptest.Fault("skew")) {
		app, opened := testkit.Must(analysis.Load(t.Context(), path, nil)), apptest.Open(t, path)
		if diff := cmp.Diff(text(analyze.Report(opened)), text(testkit.Must(app.Report()))); diff != "" {
			t.Errorf("the report on %s:\n%s", path, diff)
		}
		if diff := cmp.Diff(text(analyze.Compare(firstOpened, opened)), text(testkit.Must(analysis.Compare(first, app)))); diff != "" {
			t.Errorf("the comparison with %s:\n%s", path, diff)
		}
	}
}

func TestSecretsAreHiddenByDefaultAndByTheSettings(t *testing.T) {
	load := func(c *conf.SparkConf, settings ...events.Entry[string]) *analysis.Application {
		all := logtest.Start("app", 1000)
		all[1] = &events.EnvironmentUpdate{SparkProperties: settings}
		path := logtest.Append(t, filepath.Join(t.TempDir(), "app"), logtest.Encode(t, all...))
		return testkit.Must(analysis.Load(t.Context(), path, c))
	}
	settings := events.Properties{{Key: "spark.db.password", Value: "hunter2"}, {Key: "spark.db.colour", Value: "magenta"}}
	for c, showsColour := range map[*conf.SparkConf]bool{nil: true, conf.Empty().Set("spark.redaction.regex", "password|colour"): false} {
		text := string(testkit.Must(json.Marshal(testkit.Must(analysis.Compare(load(c), load(c, settings...))))))
		if !strings.Contains(text, "spark.db.password") || strings.Contains(text, "hunter2") ||
			strings.Contains(text, "magenta") != showsColour {
			t.Error(text)
		}
	}
}

func TestAnErrorNamesTheFileOnce(t *testing.T) {
	for _, content := range []string{"hello\n", `{"Event":"Other"}` + "\n"} {
		path := logtest.Append(t, filepath.Join(t.TempDir(), "notes"), []byte(content))
		_, err := analysis.Load(t.Context(), path, nil)
		if !errors.Is(err, eventlog.ErrNotALog) || strings.Count(err.Error(), path) != 1 {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestItLinksNoWebPagesNATSOrCloudSDK(t *testing.T) {
	linked := string(testkit.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()))
	for banned := range strings.FieldsSeq("internal/web internal/history html/template nats aws azure oauth2 hdfs parquet") {
		if strings.Contains(linked, banned) {
			t.Errorf("it links %s", banned)
		}
	}
}
