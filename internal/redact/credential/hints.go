package credential

import "strings"

// A rule looks at the text around the hint that begins at text[at], and returns the secret that it finds.
type rule func(text string, at int) Span

const (
	// foldCase makes four bytes lower case. It changes some punctuation too, which only makes the search less strict.
	foldCase  = 0x20202020
	tableBits = 15
)

var (
	hints = map[uint32][]rule{}
	// inHint marks the hashes of each hint's first three bytes and its last three.
	inHint [1 << tableBits]bool
)

func init() {
	const afterName = `=:,#%>"'\ _-.]0123456789` + "`\t"
	for _, word := range []string{"pass", "secr", "toke", "cred", "sign", "keyi", "sske", "s.ke", "oriz", "cook", "r.in"} {
		addHint(word, namedValue)
	}
	addHints("key", afterName, namedValue)
	addHints("pwd", afterName, namedValue)
	addHints("sas", `=:"'\ _.`, namedValue)
	addHints("sig", "=%", namedValue)
	addHints("://", ":%$"+letters+digits, urlPassword)
	addHint("key-", privateKey)
	addHint("arer", bearerToken)
	addHint("ed b", identifiedBy)
	addHint("acle", oraclePassword)
	addHint("@tcp", mysqlPassword)
	addHint(" -u ", curlPassword)
	addHint("--us", curlPassword)
	for _, format := range tokenFormats {
		if len(format.prefix) > 3 {
			addHint(format.prefix, format.find)
		} else {
			addHints(format.prefix, letters+digits, format.find)
		}
	}
	// In JSON, an escape could spell any hint.
	addHint(`\u00`, nil)
	addHint(`:\/\`, nil)
}

func addHints(start, ends string, r rule) {
	for _, end := range strings.Split(ends, "") {
		addHint(start+end, r)
	}
}

func addHint(hint string, r rule) {
	word := load32(hint) | foldCase
	inHint[hash(word)], inHint[hash(word>>8)] = true, true
	if hints[word] == nil {
		hints[word] = []rule{}
	}
	if r != nil {
		hints[word] = append(hints[word], r)
	}
}

// Hinted reports whether text, which may be JSON, could hold a credential or the name of one.
func Hinted[T string | []byte](text T) bool {
	_, rules := nextHint(text, 0)
	return rules != nil
}

// nextHint returns the first hint in text[from:], or no rules.
//
// A hint covers three bytes that begin at an even offset, wherever it stands. So one table lookup for every two bytes
// rules out nearly all of a text, at several gigabytes a second.
func nextHint[T string | []byte](text T, from int) (int, []rule) {
	for at := from; at+4 <= len(text); {
		for ; at+10 <= len(text); at += 8 {
			next := text[at+1 : at+10]
			word := uint64(load32(next)) | uint64(load32(next[4:]))<<32 | foldCase<<32 | foldCase
			last := load32(next[5:])>>8 | foldCase
			if inHint[hash(uint32(word))] || inHint[hash(uint32(word>>16))] || inHint[hash(uint32(word>>32))] || inHint[hash(last)] {
				break
			}
		}
		for end := min(at+8, len(text)-3); at < end; at++ {
			word := load32(text[at:]) | foldCase
			if inHint[hash(word)] && inHint[hash(word>>8)] && hints[word] != nil {
				return at, hints[word]
			}
		}
	}
	return 0, nil
}

// hash hashes the low three bytes of word.
func hash(word uint32) uint32 { return word * (0x9E3779 << 8) >> (32 - tableBits) }

func load32[T string | []byte](s T) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}
