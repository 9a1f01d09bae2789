package jsonstr_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

var awkward = rapid.Map(
	rapid.SliceOf(rapid.SampledFrom([]string{
		"plain text", "n", "!", "#", "]", " ", `"`, `\`, `\n`, `\u00e9`, `\uD83D`, "\n", "\x00", "\x7f", "é", "\xe9", "🔥",
	})),
	func(pieces []string) string { return strings.Join(pieces, "") })

func TestValidAgreesWithTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward.Draw(t, "text")
		for end := range len(text) + 1 {
			for _, quoted := range []string{`"` + text[:end] + `"`, `"` + text[:end], text[:end] + `"`} {
				if want := quoted[0] == '"' && jsontext.Value(quoted).IsValid(); jsonstr.Valid([]byte(quoted)) != want {
					t.Fatalf("Valid(%q) is not %v", quoted, want)
				}
			}
		}
	})
}

func TestWhatIsAppendedIsFoundAndReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkward.Draw(t, "text")
		quoted := jsonstr.Append(nil, text)
		var got string
		if err := json.Unmarshal(quoted, &got); err != nil || got != string([]rune(text)) {
			t.Fatalf("%s reads as %q, %v", quoted, got, err)
		}
		if n := jsonstr.Length(string(quoted) + `,"more"`); n != len(quoted) {
			t.Fatalf("%s is given the length %d", quoted, n)
		}
	})
}

func BenchmarkValid(b *testing.B) {
	line := "+- HashAggregate(keys=[customer#12], functions=[partial_sum(amount#15)], output=[customer#12, sum#31])\n"
	quoted := jsonstr.Append(nil, strings.Repeat(line, 500))
	b.SetBytes(int64(len(quoted)))
	b.ReportAllocs()
	for b.Loop() {
		jsonstr.Valid(quoted)
	}
}
