package conf_test

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/conf"
)

func saved(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spark-defaults.conf")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// testdata/syntax.json is what Spark 4.1.2's Utils.getPropertiesFromFile makes of syntax.conf.
func TestAFileReadsAsInSparkHoweverItWasSaved(t *testing.T) {
	data, err := os.ReadFile("testdata/syntax.conf")
	if err != nil {
		t.Fatal(err)
	}
	answer, err := os.ReadFile("testdata/syntax.json")
	if err != nil {
		t.Fatal(err)
	}
	var want map[string]string
	if err := json.Unmarshal(answer, &want); err != nil {
		t.Fatal(err)
	}
	clean := string(data)
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	for form, content := range map[string]string{
		"clean":            clean,
		"CRLF":             windows,
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"byte order mark":  "\uFEFF" + windows,
		"no final newline": strings.TrimSuffix(clean, "\n"),
		"trailing blanks":  clean + " \t\n\n",
		"Latin-1 comment":  "# caf\xe9\n" + clean,
		"UTF-16LE":         asUTF16(windows, binary.LittleEndian),
		"UTF-16BE":         asUTF16(windows, binary.BigEndian),
	} {
		c := conf.Empty().LoadFile(saved(t, content))
		if diff := cmp.Diff(want, maps.Collect(c.All())); diff != "" || c.Err() != nil {
			t.Errorf("%s: %v\n%s", form, c.Err(), diff)
		}
	}
}

func TestABadFileIsNamedWithItsLineByEveryRead(t *testing.T) {
	for content, cause := range map[string]string{
		"a 1\nb C:\\users\n":   `\u needs four`,
		"a 1\nb \\u12":         `\u needs four`,
		"a 1\r\nb caf\xe9\r\n": "not UTF-8",
	} {
		path := saved(t, content)
		c := conf.Empty().LoadFile(path)
		wantError(t, c.Validate(), path, "line 2", cause)
		_, err := conf.EventLogDir.Get(c.Clone())
		wantError(t, err, path, "line 2", cause)
	}
	wantError(t, conf.Empty().LoadFile("missing.conf").Err(), "missing.conf")
	wantError(t, conf.Empty().LoadFile(saved(t, strings.Repeat("#", 17<<20))).Err(), "larger than 16 MiB")
}

func TestNewLoadsTheDefaultsFileAndThenTheEnvironment(t *testing.T) {
	t.Setenv("SPARK_CONF_DIR", filepath.Dir(saved(t, "spark.test.a file\nspark.test.b file\nspark.test.c file\n")))
	t.Setenv("spark_test_b", "environment")
	t.Setenv("spark_test_c", "environment")
	t.Setenv("spark_test_odd__key___name", "escaped")
	t.Setenv("spark.test.as_is", "dotted")
	t.Setenv("SPARK_TEST_A", "not a setting")
	got := maps.Collect(conf.New().SetPairs("spark.test.c=a=b").WithPrefix("spark.test."))
	want := map[string]string{"a": "file", "b": "environment", "c": "a=b", "odd_key-name": "escaped", "as_is": "dotted"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := maps.Collect(conf.Empty().All()); len(got) != 0 {
		t.Errorf("Empty holds %v", got)
	}
	t.Setenv("SPARK_CONF_DIR", t.TempDir())
	if err := conf.New().Err(); err != nil {
		t.Errorf("without a defaults file: %v", err)
	}
}

func TestAPairWithoutAValueIsReportedWithoutItsSecret(t *testing.T) {
	err := conf.Empty().SetPairs("spark.db.password hunter2").Err()
	wantError(t, err, "spark.db.password", "key=value")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the secret is in %q", err)
	}
}

func TestAMistakeThatJavaWouldTakeInSilenceIsNamed(t *testing.T) {
	for line, cause := range map[string]string{
		"--conf spark.eventLog.dir=/hunter2":        "spark.eventLog.dir would be ignored",
		"export spark.eventLog.dir=/hunter2":        "spark.eventLog.dir would be ignored",
		`  "spark.eventLog.dir": "/hunter2",`:       "spark.eventLog.dir would be ignored",
		`[{"spark.hadoop.key":"hunter2"}]`:          "spark.hadoop.key would be ignored",
		"<name>spark.eventLog.dir</name>":           "spark.eventLog.dir would be ignored",
		"spark.eventLog.dir,/hunter2":               "spark.eventLog.dir would be ignored",
		"spark.eventLog.dir\u00a0/hunter2":          `"spark.eventLog.dir\u00a0"`,
		"\u200bspark.eventLog.dir /hunter2":         `"\u200bspark.eventLog.dir"`,
		`spark.redaction.regex "(?i)hunter2"`:       "the quotes",
		"spark.eventLog.dir = “/hunter2” ":          "the quotes",
		"spark.eventLog.dir /hunter2 # shared":      "the comment",
		`spark.eventLog.dir C:\temp\hunter2`:        "backslashes",
		`spark.eventLog.dir file:///C:\users\logs`:  "backslashes",
		`{\rtf1\ansi spark.eventLog.dir /hunter2 }`: "rich text",
	} {
		path := saved(t, "# settings\n"+line+"\n")
		err := conf.Empty().LoadFile(path).Err()
		wantError(t, err, path, "line 2", cause)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the value is in %q", err)
		}
	}
}

func TestWhatOnlyLooksLikeAMistakeIsKept(t *testing.T) {
	for line, want := range map[string]string{
		`spark.eventLog.dir C:\\logs`:                     `C:\logs`,
		`spark.eventLog.dir /logs \#1`:                    "/logs #1",
		`spark.eventLog.dir \"logs"`:                      `"logs"`,
		`spark.files a.zip#b`:                             "a.zip#b",
		`spark.app.name "load" #1 "again"`:                `"load" #1 "again"`,
		`spark.driver.extraJavaOptions "x"`:               `"x"`,
		`spark.kubernetes.label.a/b c`:                    "c",
		`spark.ssl.historyServer.keyStorePassword 'a #1'`: "'a #1'",
		`other spark.master`:                              "spark.master",
		`// spark.master local`:                           "spark.master local",
	} {
		c := conf.Empty().LoadFile(saved(t, line))
		if got, _ := c.Lookup(strings.Fields(line)[0]); got != want || c.Err() != nil {
			t.Errorf("%s gives %q, %v", line, got, c.Err())
		}
	}
}

func TestAnEscapeKeepsASeparatorInAKey(t *testing.T) {
	c := conf.Empty().LoadFile(saved(t, `spark.executorEnv.Program\ Files x`))
	if got, _ := c.Lookup("spark.executorEnv.Program Files"); got != "x" || c.Err() != nil {
		t.Errorf("got %q, %v", got, c.Err())
	}
}

func TestADefaultsFileThatNotepadNamedIsNotPassedOver(t *testing.T) {
	path := saved(t, "spark.master local\n")
	if err := os.Rename(path, path+".txt"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SPARK_CONF_DIR", filepath.Dir(path))
	wantError(t, conf.New().Err(), path+".txt")
}
