package eventlog_test

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

func redactorOf(t testing.TB, settings ...string) *conf.Redactor {
	t.Helper()
	r, err := conf.RedactionRegex.Get(conf.Empty().SetPairs(settings...))
	testkit.Check(t, err)
	return r
}

func TestRedactLineChangesOnlySecretValues(t *testing.T) {
	r := redactorOf(t)
	// What stands between « and » is to be hidden.
	for _, marked := range []string{
		`{"Event":"SparkListenerJobStart","Properties":{"a":"b","db.password":«"x"»,"url":«"h?token=1"»,"z":"\u00e9"}}`,
		`{"JVM Information":{"secret":«"x"»},"Spark Properties":{"secret":«""»},` +
			`"Hadoop Properties":{"fs.access.key":«"x"»},"Classpath Entries":{"token.jar":"System"}}`,
		`{"description":"secret","modifiedConfigs":{"secret":«"x"»},"after":{"secret":«"x"»}}`,
		`{"Event":"org.example.New","options":{"db.password":«"x"»,"n":1,"tags":["a"],"credentials":{"b":[«"y"»]}},"apiKey":«"z"»}`,
		"{ \"Properties\" :\t{ \"secret\" : «\"x\"» , \"a\" : \"b\" } }\r",
		`{"Properties":{"pass\u0077ord":«"x"»,"a":«"\"sec\u0072et\""»}}`,
		`{"Properties":{"token":«12»,"a":«{"secret":1}»,"b":null,"token":«"again"»}}`,
		"{\"Properties\":{\"a\":\"\xff\",\"secret\":«\"\xff\"»}}",
		`{"Details":"\"Properties\":{\"a\":\"secret\"}","Name":"Properties","Properties":null}`,
		`{"Properties":{"spark.job.description":"tokenize the corpus"}}`,
		`{"Properties":{}}`,
		``,
	} {
		var line, want strings.Builder
		for i, piece := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
			line.WriteString(piece)
			if i%2 == 1 {
				piece = `"` + conf.Redacted + `"`
			}
			want.WriteString(piece)
		}
		given := []byte(line.String())
		if got := eventlog.RedactLine(given, r); string(got) != want.String() || string(given) != line.String() {
			t.Errorf("got  %s\nwant %s\nfrom %s", got, &want, given)
		}
	}
}

func TestALineCutAnywhereKeepsItsSecret(t *testing.T) {
	r := redactorOf(t)
	line := `{"Properties":{"a":"b","password":"@@@","url":"@@@?token","c":"d"}}`
	for end := range len(line) {
		once := eventlog.RedactLine([]byte(line[:end]), r)
		if strings.Contains(string(once), "@") || string(eventlog.RedactLine(once, r)) != string(once) {
			t.Errorf("%s gives %s", line[:end], once)
		}
	}
}

func TestRedactLineKeepsTheRestOfAText(t *testing.T) {
	for line, want := range map[string]string{
		`{"Message":"no driver for h2:\/\/a:b@c\n"}`:                   `{"Message":"no driver for h2://a:X@c\n"}`,
		`{"Classpath Entries":{"http://a:b@c/d.jar":"User"}}`:          `{"Classpath Entries":{"http://a:X@c/d.jar":"User"}}`,
		`{"Scope":"{\"id\":\"1\",\"name\":\"password 'cut sho\"}"}`:    `{"Scope":"{\"id\":\"1\",\"name\":\"password 'X\"}"}`,
		`{"Event":"A","Stage{"Event":"B","Properties":{"secret":"b"}}`: `{"Event":"A","Stage{"`,
	} {
		got := string(eventlog.RedactLine([]byte(line), redactorOf(t)))
		if want = strings.ReplaceAll(want, "X", conf.Redacted); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAWidePatternLeavesJobsTiedToTheirQueries(t *testing.T) {
	line := `{"Properties":{"spark.sql.execution.id":"7","id":"8"}}`
	got := string(eventlog.RedactLine([]byte(line), redactorOf(t, "spark.redaction.regex=id")))
	if want := strings.Replace(line, "8", conf.Redacted, 1); got != want {
		t.Errorf("got %s", got)
	}
}

func TestRedactLineAgreesWithRedactingTheProperties(t *testing.T) {
	r := redactorOf(t)
	text := rapid.StringMatching(`(sec|ret|TOKEN|"|\\|\n|\}|😀|Properties":\{|a){0,4}`)
	rapid.Check(t, func(t *rapid.T) {
		plain := &events.StageSubmitted{Stage: events.StageInfo{Name: text.Draw(t, "name")}}
		hidden := *plain
		for _, p := range events.MapOf(rapid.MapOfN(text, text, 0, 5).Draw(t, "properties")) {
			plain.Properties = append(plain.Properties, p)
			p.Value = r.Redact(p.Key, p.Value)
			hidden.Properties = append(hidden.Properties, p)
		}
		line, _ := events.Append(nil, plain)
		want, _ := events.Append(nil, &hidden)
		if got := eventlog.RedactLine(line, r); string(got) != string(want) {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}

func FuzzRedactLine(f *testing.F) {
	f.Add([]byte(`{"Properties":{"secret":"x","a":{"modifiedConfigs":{"b":"token"}}},"JVM Information":{"a":1}}`))
	f.Add([]byte(`{"modifiedConfigs" : {"secret":"x",`))
	r := redactorOf(f)
	f.Fuzz(func(t *testing.T, line []byte) {
		once := eventlog.RedactLine(line, r)
		if twice := eventlog.RedactLine(once, r); string(twice) != string(once) {
			t.Errorf("once  %q\ntwice %q", once, twice)
		}
		if json.Valid(line) && !json.Valid(once) {
			t.Errorf("%q is not JSON", once)
		}
	})
}
