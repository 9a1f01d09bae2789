package plan

import (
	"regexp"
	"strings"
	"sync"
)

// The patterns are compiled on first use, to keep that out of every command's start.
var (
	planID    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`,? ?\[(?:plan_)?id=#?\d+\]`) })
	nextField = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`,? [A-Z][A-Za-z]+: `) })
)

// WithoutIDs removes from a description the ids of expressions and exchanges, which differ from run to run.
func WithoutIDs(description string) string {
	if strings.Contains(description, "id=") {
		description = planID().ReplaceAllString(description, "")
	}
	text, rest, found := strings.Cut(description, "#")
	if !found {
		return description
	}
	var b strings.Builder
	for found { // an expression's id is "#12" or "#12L"
		b.WriteString(text)
		if afterID := strings.TrimLeft(rest, "0123456789"); len(afterID) < len(rest) {
			rest = strings.TrimPrefix(afterID, "L")
		} else {
			b.WriteByte('#')
		}
		text, rest, found = strings.Cut(rest, "#")
	}
	return b.String() + text
}

// cutWord cuts a text before its first space or opening bracket.
func cutWord(text string) (word, rest string) {
	for i := range len(text) {
		if c := text[i]; c == ' ' || c == '(' || c == '[' {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// split cuts a text at the commas that are outside all brackets. It stops at a closing bracket that was not opened.
func split(text string) (items []string) {
	depth, start, end := 0, 0, 0
	for ; end < len(text); end++ {
		switch text[end] {
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		case ',':
			if depth == 0 {
				items = append(items, strings.TrimSpace(text[start:end]))
				start = end + 1
			}
		}
		if depth < 0 {
			break
		}
	}
	if last := strings.TrimSpace(text[start:end]); last != "" {
		items = append(items, last)
	}
	return items
}

// list returns the items in a text's first square brackets, without ids. Spark may have cut the text short.
func list(text string) []string {
	_, inside, _ := strings.Cut(text, "[")
	items := split(inside)
	for i, item := range items {
		items[i] = WithoutIDs(item)
	}
	return items
}

// arguments returns the comma-separated items that follow the operator's name in its description.
func (o Operator) arguments() []string {
	name, rest := cutWord(strings.TrimPrefix(o.Description(), "Execute "))
	rest = strings.TrimPrefix(rest, "(skew=true)")
	return split(strings.TrimPrefix(rest, " "+name)) // Spark 2 gives a command's name twice
}

// field returns the value of a scan's "Key: value". It prefers the metadata, as the description cuts each value short.
func (o Operator) field(key string) string {
	if value := o.Plan.Query.Plan.Metadata(o.ID, key); value != "" {
		return value
	}
	_, value, _ := strings.Cut(o.Description(), " "+key+": ")
	if next := nextField().FindStringIndex(value); next != nil {
		return value[:next[0]]
	}
	return value
}
