package conf

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/sparklog/sparklog/internal/redact/credential"
)

// Redacted stands in the place of a secret, as it does in Spark.
const Redacted = credential.Redacted

const defaultRedaction = "(?i)secret|password|token|access[.]?key"

var (
	// RedactionRegex yields the [Redactor], which also applies the two patterns for text.
	RedactionRegex = declare("spark.redaction.regex", kind[*Redactor]{regex.accepts, newRedactor}, defaultRedaction,
		"A setting whose key or value holds a match is a secret, and its value is hidden. See [secrets](secrets.md).").
		completedBy(addTextPatterns)

	textRedaction = declare("spark.redaction.string.regex", regex, "",
		"Each match is hidden in every text: plans, errors, descriptions and settings. See [secrets](secrets.md).")
	sqlTextRedaction = declare("spark.sql.redaction.string.regex", regex, "",
		"A second pattern like `spark.redaction.string.regex`. If both are set, both apply.")
)

var defaultPattern, _ = compilePattern(defaultRedaction) // it is valid

// A Redactor hides secrets: the settings that spark.redaction.regex matches, the matches of spark.redaction.string.regex,
// and, whatever the patterns are, credentials in their usual forms. It is safe for concurrent use.
type Redactor struct {
	settings *pattern
	texts    []*pattern
}

func newRedactor(javaPattern string) (*Redactor, error) {
	settings, err := compilePattern(javaPattern)
	return &Redactor{settings: settings}, err
}

func addTextPatterns(c *SparkConf, r *Redactor) error {
	reader := c.Reader()
	for _, setting := range []Setting[*pattern]{textRedaction, sqlTextRedaction} {
		if p := setting.Read(reader); p != nil {
			r.texts = append(r.texts, p)
		}
	}
	return reader.Err()
}

// Fingerprint differs between Redactors that hide different things. What was
// derived from a log under another fingerprint is stale.
func (r *Redactor) Fingerprint() string {
	sources := []string{credential.Version, r.settings.source}
	for _, p := range r.texts {
		sources = append(sources, p.source)
	}
	return fmt.Sprintf("%q", sources)
}

// Redact returns a setting's value as it may be shown: [Redacted] if the setting is a secret, and otherwise as [Redactor.RedactText] does.
func (r *Redactor) Redact(key, value string) string {
	switch {
	case isExecutionID(key, value):
		return value
	case r.settings.foundIn(key) || credential.IsSetting(key, value) || !labels[key] && r.settings.foundIn(value):
		return Redacted
	}
	return r.RedactText(value)
}

// labels are the settings that name work. They are text, so a job may be called "tokenize the corpus".
var labels = map[string]bool{
	"spark.app.name": true, "spark.job.description": true, "spark.jobGroup.id": true, "spark.job.tags": true,
	"spark.scheduler.pool": true, "spark.rdd.scope": true, "callSite.short": true, "callSite.long": true,
}

// isExecutionID finds the numbers that tie a job to its query. Spark parses them,
// so a wide pattern that hid them would spoil the log.
func isExecutionID(key, value string) bool {
	return (key == "spark.sql.execution.id" || key == "spark.sql.execution.root.id") && strings.Trim(value, "0123456789") == ""
}

// RedactText returns text with [Redacted] in the place of each secret in it. The rest is kept.
func (r *Redactor) RedactText(text string) string {
	secrets := credential.Find(text)
	if r.settings.source != defaultRedaction {
		secrets = append(secrets, credential.FindNamed(text, r.isAddedName)...)
	}
	for _, p := range r.texts {
		secrets = append(secrets, p.findAll(text)...)
	}
	if len(secrets) > 0 { // a match inside an earlier mark must not break it up
		secrets = append(secrets, marks(text)...)
	}
	return credential.Hide(text, secrets)
}

// isAddedName reports whether the user's pattern makes a name secret. Spark's own words are
// left to the rules for credentials, which can tell "token=…" from "tokenizer=…".
func (r *Redactor) isAddedName(name string) bool {
	return r.settings.foundIn(name) && !defaultPattern.foundIn(name)
}

func marks(text string) (spans []credential.Span) {
	for from := 0; ; from += len(Redacted) {
		next := strings.Index(text[from:], Redacted)
		if next < 0 {
			return spans
		}
		from += next
		spans = append(spans, credential.Span{Start: from, End: from + len(Redacted)})
	}
}

// Match reports whether a key or a value makes its setting a secret under spark.redaction.regex.
func (r *Redactor) Match(text []byte) bool { return r.settings.foundIn(string(text)) }

// MayRedact is a quick test of a line of JSON. If it is false, nothing in the line needs hiding.
func (r *Redactor) MayRedact(line []byte) bool {
	text := unsafe.String(unsafe.SliceData(line), len(line)) // with a copy, redacting a log of tasks takes twice as long
	switch {
	case len(r.texts) > 0 || r.settings.words == nil || credential.Hinted(text):
		return true
	case r.settings.source == defaultRedaction: // each of its words has a hint
		return false
	}
	return r.settings.words.foundIn(text)
}
