package facts

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// lazyRegexp compiles a pattern on first use, to keep that out of every command's start.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// runIDs matches a UUID, a hash, or a date, time or serial number of at least four digits.
var runIDs = lazyRegexp(`(?i:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,})|` +
	`(?:(?:\b|_)\d\d?[-_./]\d\d?[-_./]\d{4}\b|\d{4,})(?:[-_:./T +]\d+)*Z?`)

// Recurring substitutes a star for the dates and ids in a name, so that each run of a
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
		text = text[len(word):]
		if strings.ContainsFunc(word, unicode.IsDigit) {
			word = "#"
		}
		pattern.WriteString(word)
	}
	return pattern.String()
}
