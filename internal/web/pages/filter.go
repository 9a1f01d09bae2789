package pages

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// A filter is a block of controls whose values go into the URL.
type filter struct {
	States, Views links
	Fields        []field
	Kept          []field // the other parameters, which stay as they are
	Clear         string  // the address without the filter; empty if none is set
}

type field struct {
	Name, Label string
	Type        string // that of an input element, or "select"
	Value       string
	Options     []option
}

type option struct{ Value, Label string }

func searchField(name, label string) field { return field{Name: name, Label: label, Type: "search"} }

// newFilter fills the fields in from the request. A change to any of them leads back to the first page.
func (v *view) newFilter(states links, fields ...field) *filter {
	f := &filter{States: states, Fields: fields}
	var clearing []string
	for i := range fields {
		fields[i].Value = v.query.Get(fields[i].Name)
		if fields[i].Value != "" {
			clearing = append(clearing, fields[i].Name, "")
		}
	}
	if clearing != nil {
		f.Clear = v.with(clearing...)
	}
	for _, name := range slices.Sorted(maps.Keys(v.query)) {
		isField := slices.ContainsFunc(fields, func(f field) bool { return f.Name == name })
		if !isField && name != "page" && !strings.HasSuffix(name, ".page") {
			f.Kept = append(f.Kept, field{Name: name, Value: v.query.Get(name)})
		}
	}
	return f
}

// A tally keeps the rows in the state that a request asks for, and counts those in every state.
type tally struct {
	parameter, wanted string
	counts            []stateCount
}

type stateCount struct {
	state
	slug string
	rows int
}

func (v *view) newTally(parameter string) *tally {
	return &tally{parameter: parameter, wanted: strings.ToLower(v.query.Get(parameter))}
}

func (t *tally) keeps(s state) bool {
	i := slices.IndexFunc(t.counts, func(c stateCount) bool { return c.word == s.word })
	if i < 0 {
		i = len(t.counts)
		t.counts = append(t.counts, stateCount{state: s, slug: slug(s.word)})
	}
	t.counts[i].rows++
	return t.wanted == "" || t.wanted == t.counts[i].slug
}

// links leads to each state that any row is in, the most urgent first.
func (t *tally) links(v *view, pageParameter string) links {
	slices.SortFunc(t.counts, func(a, b stateCount) int {
		return 2*int(b.urgency()-a.urgency()) + strings.Compare(a.word, b.word)
	})
	all := links{{Text: "all", Href: v.with(t.parameter, "", pageParameter, ""), Current: t.wanted == ""}}
	for _, c := range t.counts {
		all[0].Count += c.rows
		all = append(all, link{Text: c.word, Href: v.with(t.parameter, c.slug, pageParameter, ""),
			Class: "state " + c.class, Count: c.rows, Current: t.wanted == c.slug})
	}
	return all
}

// filtered returns the rows that match a table's parameters q and status, and the controls for those.
func filtered[R any](v *view, options tableOptions, label string, rows []R,
	stateOf func(R) state, matches func(search, R) bool) ([]R, *filter) {
	words, states := v.search(options.parameter("q")), v.newTally(options.parameter("status"))
	var kept []R
	for _, row := range rows {
		if (len(words) == 0 || matches(words, row)) && states.keeps(stateOf(row)) {
			kept = append(kept, row)
		}
	}
	return kept, v.newFilter(states.links(v, options.parameter("page")), searchField(options.parameter("q"), label))
}

// A search is words in lower case, all of which must be found.
type search []string

func (v *view) search(parameter string) search {
	const maxWords = 16
	return firstOf(strings.Fields(strings.ToLower(v.query.Get(parameter))), maxWords)
}

// in reports whether each word is in one of the texts, in any letter case.
func (s search) in(texts ...string) bool {
	for _, word := range s {
		if !slices.ContainsFunc(texts, func(text string) bool { return containsFold(text, word) }) {
			return false
		}
	}
	return true
}

// containsFold reports whether a text contains a lower-case word, in any letter case. It copies the text only if it is not ASCII.
func containsFold(text, word string) bool {
	first := word[0]
	for i := range len(text) {
		switch c := text[i]; {
		case c >= utf8.RuneSelf:
			return strings.Contains(strings.ToLower(text), word)
		case lowerASCII(c) == first && strings.EqualFold(text[i:min(i+len(word), len(text))], word):
			return true
		}
	}
	return false
}
