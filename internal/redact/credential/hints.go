package credential

import (
	"iter"
	"strings"
)

// A rule looks at the text around the hint whose word begins at text[at], and returns the secret that it finds.
type rule func(text string, at int) Span

// A hint is a word that a kind of credential comes with, in any letter case.
type hint struct {
	word   string
	offset int // where in word the four bytes that are searched for begin
	rule   rule
}

const (
	// foldCase makes four bytes lower case. It changes some punctuation too, which only makes the search less strict.
	foldCase  = 0x20202020
	tableBits = 15
)

var (
	// hints has the hints by the four bytes that are searched for.
	hints = map[uint32][]hint{}
	// inHint marks the hashes of the first three of those bytes, and of the last three.
	inHint [1 << tableBits]bool
)

// In each word, | marks the start of the four bytes to search for, which are chosen to be rare in logs.
func init() {
	const afterName = `=:,#%>"'\ _-.](0123456789` + "`\t\n"
	for word := range strings.FieldsSeq("pas|sword pa|sswd pas|sphrase |secret |token |credential si|gnature auth|orization " +
		"|cookie pas|scode de|legation= connecti|onstring |keyid |keyvalue acce|sskey acces|s.key use|r.info") {
		addHint(namedValue, word)
	}
	addHint(queryCode, "?|code=", "&|code=")
	addHints("|key", afterName, namedValue)
	addHints("|pwd", afterName, namedValue)
	addHints("|pass", afterName, namedValue)
	addHints("|auth", `=:"'\ `, namedValue)
	addHints("|_pw", afterName, namedValue)
	addHints("|sas", `=:"'\ _.`, namedValue)
	addHints("|sig", "=%", namedValue)
	addHints("|://", ":%$"+letters+digits, urlPassword)
	addHint(privateKey, "private |key-----")
	addHint(bearerToken, "|bearer ")
	addHint(identifiedBy, "identi|fied ")
	addHint(oraclePassword, "jdbc:or|acle:")
	addHint(mysqlPassword, "|@tcp(")
	addHint(urlPassword, `|:\/\/`)
	addHint(encodedURLPassword, "|%3a%2f%2f")
	addHint(curlPassword, "| -u ", "|'-u'", `|"-u"`, "|--user ")
	addHint(dashP, "|mysql ", "|mysql'", "mysq|ldump ", "|beeline ", "|sshpass ")
	addHint(sqlplusPassword, "s|qlplus ")
	addHint(lastArgument, "|auth=(", "basic|auth(", "ge|tconnection(")
	addHint(aesKey, "|aes_encrypt(", "|aes_decrypt(", "|aesencrypt,", "|aesdecrypt,")
	for _, format := range tokenFormats {
		if len(format.prefix) > 3 {
			addHint(format.find, "|"+format.prefix)
		} else {
			addHints("|"+format.prefix, letters+digits, format.find)
		}
	}
	// In JSON, an escape could spell any hint.
	addHint(func(string, int) Span { return Span{} }, `|\u00`)
}

func addHints(start, ends string, r rule) {
	for _, end := range strings.Split(ends, "") {
		addHint(r, start+end)
	}
}

func addHint(r rule, words ...string) {
	for _, marked := range words {
		before, after, _ := strings.Cut(marked, "|")
		four := load32(after) | foldCase
		inHint[hash(four)], inHint[hash(four>>8)] = true, true
		hints[four] = append(hints[four], hint{before + after, len(before), r})
	}
}

// Hinted reports whether text, which may be JSON, could hold a credential or the name of one.
func Hinted(text string) bool {
	for at, h := range hintsIn(text) {
		// Addresses are common, and only those with an at sign, or cut short, have a password.
		rest := text[at:min(len(text), at+2*maxUserInfo)]
		if !strings.HasPrefix(h.word, "://") || strings.Contains(rest, "@") || strings.Contains(rest, "...") {
			return true
		}
	}
	return false
}

// hintsIn yields each hint in text, with where its word begins.
//
// Wherever four bytes stand, three of them begin at an odd offset. So one table lookup
// for every two bytes rules out nearly all of a text, at several gigabytes a second.
func hintsIn(text string) iter.Seq2[int, *hint] {
	return func(yield func(int, *hint) bool) {
		for at := 0; at+4 <= len(text); {
			at = skipUnhinted(text, at)
			for end := min(at+8, len(text)-3); at < end; at++ {
				four := load32(text[at:]) | foldCase
				if !inHint[hash(four)] || !inHint[hash(four>>8)] {
					continue
				}
				candidates := hints[four]
				for i := range candidates {
					h := &candidates[i]
					if at >= h.offset && hasPrefixFold(text[at-h.offset:], h.word) && !yield(at-h.offset, h) {
						return
					}
				}
			}
		}
	}
}

// skipUnhinted passes over runs of eight bytes in which no hint begins.
func skipUnhinted(text string, at int) int {
	for ; at+11 <= len(text); at += 8 {
		next := text[at+1 : at+11]
		if inHint[hash(load32(next)|foldCase)] || inHint[hash(load32(next[2:])|foldCase)] ||
			inHint[hash(load32(next[4:])|foldCase)] || inHint[hash(load32(next[6:])|foldCase)] {
			break
		}
	}
	return at
}

// hash hashes the low three bytes of word.
func hash(word uint32) uint32 { return word * (0x9E3779 << 8) >> (32 - tableBits) }

func load32(s string) uint32 {
	_ = s[3]
	return uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24
}
