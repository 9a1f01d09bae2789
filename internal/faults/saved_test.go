//go:build unix

package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/web"
	"github.com/sparklog/sparklog/status"
)

// shown returns all that Spark's API says about an application.
func shown(t *testing.T, opened *apps.Opened) (text string) {
	var all []string
	opened.Store.Read(func(app *status.App) { all = addresses(app) })
	handler := web.New(oneAttempt{apps.Live(opened.Store), opened}, web.Options{Logger: quiet})
	for _, address := range all {
		if strings.HasPrefix(address, "/api/v1/") {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
			body := jsontext.Value(answer.Body.Bytes())
			if answer.Code == http.StatusOK { // a plan keeps the escapes that its log had
				testkit.Check(t, body.Format(jsontext.AllowDuplicateNames(true)))
			}
			text += fmt.Sprintln(address, answer.Code, body)
		}
	}
	return text
}

func TestALogThatWasSavedAgainShowsTheSame(t *testing.T) {
	synctest.Test(t, compareSavedForms) // some answers depend on the time
}

func compareSavedForms(t *testing.T) {
	formatted := func(options ...jsontext.Options) func([]byte) []byte {
		return func(line []byte) []byte {
			value := jsontext.Value(slices.Clone(line))
			testkit.Check(t, value.Format(options...))
			return append(value, '\n')
		}
	}
	around := func(before, after string) func([]byte) []byte {
		return func(line []byte) []byte { return fmt.Append(nil, before, string(bytes.TrimSpace(line)), after) }
	}
	forms := map[string]func(line []byte) []byte{
		"CRLF":                  around("", "\r\n"),
		"CRLF converted twice":  around("", "\r\r\n"),
		"blank lines":           around(" \n", "\n\n"),
		"indents and blanks":    around("    ", " \t\n"),
		"spaces between tokens": formatted(jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true)),
		"escapes":               formatted(jsontext.EscapeForHTML(true)),
	}
	samples := thinSamples(t)
	for _, lines := range samples[:sized(2, len(samples), len(samples))] {
		want := shown(t, replayedText(t, bytes.Join(lines, nil)))
		for form, save := range forms {
			text := []byte("\uFEFF")
			for _, line := range lines {
				text = append(text, save(line)...)
			}
			opened := replayedText(t, text)
			if opened == nil || opened.Damage.Count > 0 {
				t.Fatalf("with %s, the log opens as %+v", form, opened)
			}
			if diff := cmp.Diff(want, shown(t, opened)); diff != "" {
				t.Fatalf("with %s:\n%.2000s", form, diff)
			}
		}
	}
}

func TestALineThatWasSpoiledInSavingIsNamedWithItsCause(t *testing.T) {
	for line, cause := range map[string]string{
		`{"Event":"SparkListenerJobEnd","Job ID":1.0}`:    `key "Job ID": want a whole number, found 1.0`,
		`{"Event":"SparkListenerJobEnd","Job ID":"1"}`:    `key "Job ID": want int, found string`,
		"\uFEFF" + `{"Event":"SparkListenerJobEnd"}`:      `'\ufeff'`,
		`{“Event”:“SparkListenerJobEnd”}`:                 `'“'`,
		`{"Event":"SparkListenerJobEnd"}{"Event":"Next"}`: "byte 31",
	} {
		damage := replayedText(t, []byte(`{"Event":"SparkListenerLogStart","Spark Version":"4"}`+"\n"+line)).Damage
		if damage.Count != 1 || damage.Problems[0].Line != 2 || !strings.Contains(damage.Problems[0].Cause, cause) {
			t.Errorf("%s gives %v", line, damage.Problems)
		}
	}
}
