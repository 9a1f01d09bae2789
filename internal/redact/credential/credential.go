// Package credential finds passwords, keys and tokens in free text, such as a query plan or an error message.
//
// It works in two steps. A fast search finds the hints, four bytes each, that every known form of credential
// contains. The rule of each hint then reads the text around it and says which bytes, if any, are secret.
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
	for from := 0; ; {
		at, rules := nextHint(text, from)
		if rules == nil {
			return found
		}
		if last.Start <= at && at < last.End { // a hint inside a secret is no hint
			from = last.End
			continue
		}
		for _, rule := range rules {
			if span := rule(text, at); span.End > span.Start {
				found = append(found, span)
				if span.End > last.End {
					last = span
				}
			}
		}
		from = at + 1
	}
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
