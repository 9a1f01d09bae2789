package conf

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// wordSet searches for several short words at once by the shift-and method, at a
// table lookup for each byte. Redaction reads every property of every job and
// stage; BenchmarkRedactor compares this with a regular expression.
type wordSet []wordGroup

// wordGroup gives each letter of its words one bit.
type wordGroup struct {
	allows      [256]uint64 // for each byte, the letters that it can be
	first, last uint64
}

// word holds, for each of its letters, the bytes that may stand there.
type word []string

const (
	lettersPerGroup = 64
	maxWords        = 256
)

func (s wordSet) foundIn(text string) bool {
	for i := range s {
		g := &s[i]
		var matched uint64
		for j := range len(text) {
			matched = (matched<<1 | g.first) & g.allows[text[j]]
			if matched&g.last != 0 {
				return true
			}
		}
	}
	return false
}

// compileWords succeeds if pattern matches only a few short words of ASCII.
func compileWords(pattern string) (wordSet, bool) {
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, false
	}
	var set wordSet
	used := lettersPerGroup
	for _, w := range wordsOf(re) {
		if len(w) == 0 || len(w) > lettersPerGroup {
			return nil, false
		}
		if used+len(w) > lettersPerGroup {
			set, used = append(set, wordGroup{}), 0
		}
		g := &set[len(set)-1]
		g.first |= 1 << used
		for _, letter := range w {
			for _, b := range []byte(letter) {
				g.allows[b] |= 1 << used
			}
			used++
		}
		g.last |= 1 << (used - 1)
	}
	return set, len(set) > 0
}

// wordsOf lists all that re matches, or returns nil if that is not a few words.
func wordsOf(re *syntax.Regexp) []word {
	var words []word
	switch re.Op {
	case syntax.OpEmptyMatch:
		words = []word{{}}
	case syntax.OpLiteral:
		words = wordOfLiteral(re)
	case syntax.OpCharClass:
		words = wordOfClass(re)
	case syntax.OpCapture:
		words = wordsOf(re.Sub[0])
	case syntax.OpQuest:
		if words = wordsOf(re.Sub[0]); words != nil {
			words = append(words, word{})
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := wordsOf(sub)
			if more == nil {
				return nil
			}
			words = append(words, more...)
		}
	case syntax.OpConcat:
		words = []word{{}}
		for _, sub := range re.Sub {
			words = join(words, wordsOf(sub))
		}
	}
	return words
}

func join(heads, tails []word) (words []word) {
	if len(heads)*len(tails) > maxWords {
		return nil
	}
	for _, head := range heads {
		for _, tail := range tails {
			words = append(words, slices.Concat(head, tail))
		}
	}
	return words
}

func wordOfLiteral(re *syntax.Regexp) []word {
	var w word
	for _, r := range re.Rune {
		if r >= utf8.RuneSelf {
			return nil
		}
		letter := string(r)
		if re.Flags&syntax.FoldCase != 0 {
			letter = string([]rune{unicode.ToLower(r), unicode.ToUpper(r)})
		}
		w = append(w, letter)
	}
	return []word{w}
}

func wordOfClass(re *syntax.Regexp) []word {
	var letter []byte
	for bounds := range slices.Chunk(re.Rune, 2) {
		if bounds[1] >= utf8.RuneSelf {
			return nil
		}
		for r := bounds[0]; r <= bounds[1]; r++ {
			letter = append(letter, byte(r))
		}
	}
	return []word{{string(letter)}}
}
