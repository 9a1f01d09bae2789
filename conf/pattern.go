package conf

import (
	"regexp"

	"github.com/dlclark/regexp2/v2"

	"github.com/sparklog/sparklog/internal/redact/credential"
)

var regex = kind[*pattern]{"a Java regular expression", compilePattern}

// A pattern is a regular expression in Java's syntax, compiled for each matcher that can run it.
type pattern struct {
	source string
	words  wordSet         // the fastest, if the pattern is only a choice of words, as most are
	linear *regexp.Regexp  // takes linear time on a long text, but has no lookarounds
	full   *regexp2.Regexp // has all of Java's syntax
}

func compilePattern(source string) (*pattern, error) {
	expression, err := fromJavaSyntax(source)
	if err != nil {
		return nil, err
	}
	p := &pattern{source: source}
	p.words, _ = compileWords(expression)
	p.linear, _ = regexp.Compile(expression) // nil leaves it to full
	p.full, err = regexp2.Compile(expression)
	return p, err
}

func (p *pattern) foundIn(text string) bool {
	if p.words != nil {
		return p.words.foundIn(text)
	}
	found, err := p.full.MatchString(text)
	return found || err != nil // what cannot be cleared is hidden
}

// findAll returns the matches that are not empty.
func (p *pattern) findAll(text string) (spans []credential.Span) {
	if p.words != nil && !p.words.foundIn(text) {
		return nil
	}
	var matches [][]int
	var err error
	if p.linear != nil {
		matches = p.linear.FindAllStringIndex(text, -1)
	} else if matches, err = p.full.FindAllStringIndex(text, -1); err != nil {
		matches = [][]int{{0, len(text)}}
	}
	for _, match := range matches {
		if match[1] > match[0] {
			spans = append(spans, credential.Span{Start: match[0], End: match[1]})
		}
	}
	return spans
}
