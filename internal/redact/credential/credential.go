// Package credential finds passwords, keys and tokens in free text, such as a query plan or an error message.
//
// It works in two steps. A fast search finds the hints: words such as "password" or "://", one of which comes with
// every known form of credential. The rule of each hint then reads the text around it and says which bytes, if any, are secret.
package credential

import (
	"cmp"
	"slices"
	"strings"
)

// Redacted stands in the place of a secret, as it does in Spark.
const Redacted = "*********(redacted)"

// Version changes whenever the rules do, so that what was derived under other rules is made again.
const Version = "1"

// A Span is the bytes text[Start:End] of a secret. The zero Span is no secret.
type Span struct{ Start, End int }

// Find returns the credentials in text.
func Find(text string) []Span {
	var found []Span
	var last Span // the one that ends last
	for at, h := range hintsIn(text) {
		if last.Start <= at && at < last.End { // a hint inside a secret is no hint
			continue
		}
		if span := h.rule(text, at); span.End > span.Start {
			found = append(found, span)
			if span.End > last.End {
				last = span
			}
		}
	}
	return found
}

// Hide replaces each span of text with [Redacted]. Spans that overlap or touch become one.
func Hide(text string, spans []Span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var out strings.Builder
	done := 0
	for i, span := range spans {
		if i == 0 || span.Start > done {
			out.WriteString(text[done:span.Start])
			out.WriteString(Redacted)
		}
		done = max(done, span.End)
	}
	out.WriteString(text[done:])
	return out.String()
}
