package conf

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"unicode/utf16"
)

// FuzzProperties holds that what any file says survives being written out again,
// and that a setting takes any value or refuses it.
func FuzzProperties(f *testing.F) {
	f.Add([]byte("# note\r\nspark.a = 10g \\\n  b\n\\u0041:\\t1.5s\nspark.b (?i)a|\\\\Qb\\\\E"))
	f.Add([]byte("\xff\xfea\x00=\x001\x00"))
	escaped := func(text string) string {
		var b strings.Builder
		for _, unit := range utf16.Encode([]rune(text)) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
		return b.String()
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		values, err := parseProperties(data)
		if err != nil {
			return
		}
		var again []byte
		for key, value := range values {
			again = fmt.Appendf(again, "%s=%s\n", escaped(key), escaped(value))
			c := Empty().SetAll(values)
			for _, d := range declared {
				if err := d.check(c, d.Key, value); err != nil && !strings.Contains(err.Error(), d.Key) {
					t.Errorf("%s refuses %q without naming itself: %v", d.Key, value, err)
				}
			}
		}
		if got, err := parseProperties(again); err != nil || !maps.Equal(got, values) {
			t.Errorf("%q came back as %q, %v", values, got, err)
		}
	})
}
