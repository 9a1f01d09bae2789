package credential

import "strings"

const (
	letters = "abcdefghijklmnopqrstuvwxyz"
	digits  = "0123456789"
)

func isLower(b byte) bool         { return 'a' <= b && b <= 'z' }
func isUpper(b byte) bool         { return 'A' <= b && b <= 'Z' }
func isLetter(b byte) bool        { return isLower(b) || isUpper(b) }
func isDigit(b byte) bool         { return '0' <= b && b <= '9' }
func isAlnum(b byte) bool         { return isLetter(b) || isDigit(b) }
func isBlank(b byte) bool         { return b == ' ' || b == '\t' }
func isQuote(b byte) bool         { return b == '"' || b == '\'' || b == '`' }
func isBackslash(b byte) bool     { return b == '\\' }
func isSpace(b byte) bool         { return b <= ' ' }
func isQuoteOrEscape(b byte) bool { return isQuote(b) || isBackslash(b) }
func inName(b byte) bool          { return isAlnum(b) || b == '_' || b == '.' || b == '-' }
func inToken(b byte) bool         { return inName(b) || isOneOf(b, "+/=~%") }

// inWord is true of all but white space and quotes.
func inWord(b byte) bool { return b > ' ' && !isQuote(b) }

func isOneOf(b byte, set string) bool { return strings.IndexByte(set, b) >= 0 }

// byteAt returns text[i], or 0 outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

// skip returns the end of the run of bytes that begins at text[from], looking at no more than limit of them.
func skip(text string, from, limit int, in func(byte) bool) int {
	end := min(len(text), from+limit)
	for from < end && in(text[from]) {
		from++
	}
	return from
}

// skipBack returns the start of the run of bytes that ends before text[from], looking at no more than limit of them.
func skipBack(text string, from, limit int, in func(byte) bool) int {
	start := max(0, from-limit)
	for from > start && in(text[from-1]) {
		from--
	}
	return from
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func hasSuffixFold(s, suffix string) bool {
	return len(s) >= len(suffix) && strings.EqualFold(s[len(s)-len(suffix):], suffix)
}

func contains(s string, is func(byte) bool) bool {
	return skip(s, 0, len(s), func(b byte) bool { return !is(b) }) < len(s)
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
