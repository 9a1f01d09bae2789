package conf

import (
	"bytes"
	"regexp"

	"github.com/dlclark/regexp2/v2"
)

// Redacted stands in the place of a secret, as it does in Spark.
const Redacted = "*********(redacted)"

// RedactionRegex yields the [Redactor] that tells secrets from other settings.
var RedactionRegex = declare("spark.redaction.regex", kind[*Redactor]{"a Java regular expression", newRedactor},
	"(?i)secret|password|token|access[.]?key",
	"A property whose key or value holds a match is a secret: its value is hidden in logs, messages and pages.")

// Redactor finds secrets. It is safe for concurrent use.
type Redactor struct {
	pattern string

	words wordSet         // if the pattern is only a choice of words, as most are
	regex *regexp2.Regexp // otherwise; unlike package regexp, it has Java's lookarounds
}

func newRedactor(javaPattern string) (*Redactor, error) {
	pattern, err := fromJavaSyntax(javaPattern)
	if err != nil {
		return nil, err
	}
	if words, ok := compileWords(pattern); ok {
		return &Redactor{pattern: javaPattern, words: words}, nil
	}
	regex, err := regexp2.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return &Redactor{pattern: javaPattern, regex: regex}, nil
}

// Fingerprint differs between Redactors that hide different things. What was
// derived from a log under another fingerprint is stale.
func (r *Redactor) Fingerprint() string { return r.pattern }

// Redact returns [Redacted] if the property is a secret, and value if not.
func (r *Redactor) Redact(key, value string) string {
	if r.Match([]byte(key)) || r.Match([]byte(value)) {
		return Redacted
	}
	return value
}

// Match reports whether a key or a value marks its property as a secret.
// Credentials for NATS always do, whatever the pattern.
func (r *Redactor) Match(text []byte) bool {
	if holdsNATSCredentials(text) {
		return true
	}
	if r.regex == nil {
		return r.words.foundIn(text)
	}
	found, err := r.regex.MatchString(string(text))
	return found || err != nil // what cannot be cleared is hidden
}

var natsURLWithUser = regexp.MustCompile(`(?i)\b(nats|tls|wss?)://\S*@`)

func holdsNATSCredentials(text []byte) bool {
	return bytes.Contains(text, []byte(NATSToken.key)) || bytes.Contains(text, []byte(NATSPassword.key)) ||
		bytes.IndexByte(text, '@') >= 0 && natsURLWithUser.Match(text)
}
