package conf_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/conf"
)

func redactor(pattern string) (*conf.Redactor, error) {
	return conf.RedactionRegex.Get(conf.Empty().Set("spark.redaction.regex", pattern))
}

func TestDefaultRedactionLooksAtKeysAndValues(t *testing.T) {
	r, err := conf.RedactionRegex.Get(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ key, value, want string }{
		{"spark.my.PassWord", "x", conf.Redacted},
		{"fs.s3a.access.key", "x", conf.Redacted},
		{"awsAccessKeyId", "x", conf.Redacted},
		{"url", "jdbc:db?a=b&token=x", conf.Redacted},
		{"sort-key", "x", "x"},
		{"sec", "ret", "ret"},
	} {
		if got := r.Redact(c.key, c.value); got != c.want {
			t.Errorf("%s=%s gives %s, want %s", c.key, c.value, got, c.want)
		}
	}
}

func TestRedactionTakesJavasSyntax(t *testing.T) {
	for _, c := range []struct{ pattern, secret, plain string }{
		{`(?i)token(?!izer)`, "my.Token", "Tokenizer"},
		{`(?<!public\.)key`, "private.key", "public.key"},
		{`^spark\.x$`, "spark.x\n", "spark.xy"},
		{`\Qa.b-c\E|\Q(z`, "a.b-c", "aXb-c"},
		{`key\p{Digit}+`, "key12", "keyx"},
		{`[\p{Upper}\_]{3}\d`, "A_B1", "a_b1"},
		{`pass\w++\.x`, "password.x", "password.y"},
		{`(?>ab)c`, "abc", "abd"},
		{`(?<q>['"]).*\k<q>`, `'a'`, `'a"`},
		{`(?i).*secret.*`, "a SECRET b", "secre t"},
		{`(?iu)пароль`, "ПАРОЛЬ", "парол"},
		{`(?x) api \. key`, "api.key", "api key"},
		{`\bpwd\b`, "db.pwd", "pwdx"},
		{`\u0041\x42`, "AB", "ab"},
	} {
		r, err := redactor(c.pattern)
		if err != nil {
			t.Errorf("%s: %v", c.pattern, err)
		} else if !r.Match([]byte(c.secret)) || r.Match([]byte(c.plain)) {
			t.Errorf("%s should match %q and not %q", c.pattern, c.secret, c.plain)
		}
	}
}

func TestRedactionRefusesWhatItWouldMisread(t *testing.T) {
	for _, pattern := range []string{``, `(a`, `[a-z&&[^x]]`, `[a[0-9]]`, `\p{javaLowerCase}`} {
		if _, err := redactor(pattern); err == nil || !strings.Contains(err.Error(), "spark.redaction.regex") {
			t.Errorf("%s: got %v, want an error that names the key", pattern, err)
		}
	}
}

func TestRedactionAgreesWithPackageRegexp(t *testing.T) {
	atom := rapid.SampledFrom([]string{"a", "b", "B", "ab", `\.`, "[.]?", "[ab]", "(a|bb)", "a?", "b+", "abababababababababababab",
		"(?i:a)"})
	rapid.Check(t, func(t *rapid.T) {
		var choices []string
		for _, atoms := range rapid.SliceOfN(rapid.SliceOfN(atom, 1, 4), 1, 6).Draw(t, "choices") {
			choices = append(choices, strings.Join(atoms, ""))
		}
		pattern := rapid.SampledFrom([]string{"", "(?i)"}).Draw(t, "flags") + strings.Join(choices, "|")
		r, err := redactor(pattern)
		if err != nil {
			t.Fatal(err)
		}
		want := regexp.MustCompile(pattern)
		for _, text := range rapid.SliceOfN(rapid.StringMatching(`([abAB.é]|abababababab){0,8}`), 20, 20).Draw(t, "texts") {
			if got := r.Match([]byte(text)); got != want.MatchString(text) {
				t.Fatalf("%s on %q: got %v", pattern, text, got)
			}
		}
	})
}

func BenchmarkRedactor(b *testing.B) {
	text := []byte("spark.sql.adaptive.coalescePartitions.initialPartitionNum")
	for name, pattern := range map[string]string{
		"words": `(?i)secret|password|token|access[.]?key`,
		"regex": `(?i)secret|password|token|access.*key`,
	} {
		b.Run(name, func(b *testing.B) {
			r, err := redactor(pattern)
			if err != nil {
				b.Fatal(err)
			}
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				r.Match(text)
			}
		})
	}
}
