package facts

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// lazily keeps the cost of compiling out of the start of every command.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	planIDs = lazily(`#\d+L?|,? ?\[(?:plan_)?id=#?\d+\]`)
	// A UUID, a hash, or a date, time or serial number of at least four digits.
	runIDs = lazily(`(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,})|(?:(?:\b|_)\d\d?[-_./]\d\d?[-_./]\d{4}\b|\d{4,})(?:[-_:./T +]\d+)*Z?`)
)

// WithoutIDs takes from an operator's description the numbers that differ from run to run.
func WithoutIDs(description string) string {
	if !strings.ContainsAny(description, "#=") {
		return description
	}
	return planIDs().ReplaceAllString(description, "")
}

// Recurring puts a star for the dates and ids in a name, so that each run of a
// scheduled application has the same one. Short numbers stay: q1 is not q2.
func Recurring(name string) string {
	if !strings.ContainsAny(name, "0123456789") {
		return name
	}
	return runIDs().ReplaceAllString(name, "*")
}

// Pattern replaces each word that holds a digit, so that texts which differ only
// in ids, sizes, addresses or dates compare equal.
func Pattern(text string) string {
	var pattern strings.Builder
	for text != "" {
		n := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if n < 0 {
			n = len(text)
		}
		word := text[:max(n, 1)]
		if text = text[len(word):]; strings.ContainsFunc(word, unicode.IsDigit) {
			word = "#"
		}
		pattern.WriteString(word)
	}
	return pattern.String()
}
