package credential

import "strings"

var (
	// placeholders stand where there is no secret.
	placeholders = setOf("null none nil true false yes no ? redacted [redacted] <redacted> (redacted) kerberos ldap nosasl simple plain")
	// proseWords follow a credential's name in sentences and schemas.
	proseWords = setOf("a an the is was not must cannot can could please required missing invalid expired empty failed " +
		"too incorrect wrong should does has unable " +
		"string varchar char text binary int integer bigint smallint tinyint long double float decimal boolean date timestamp " +
		"array struct map void variant")
	authSchemes = setOf("bearer basic token negotiate digest apikey sharedkey splunk")
)

// isPlaceholder reports whether value is empty, masked already, or a reference to a secret that is kept elsewhere.
func isPlaceholder(value string) bool {
	isReference := strings.HasSuffix(value, "}") && (strings.HasPrefix(value, "${") || strings.HasPrefix(value, "{{"))
	return len(value) <= maxValue && (isReference || strings.Trim(value, "* ") == "" || value == Redacted ||
		placeholders[strings.ToLower(value)])
}

// isProse reports whether what follows a name is a type, a sentence, an exception, or the same column of another table.
func isProse(value, name string) bool {
	first := skip(value, 0, len(value), isLetter)
	if proseWords[strings.ToLower(value[:first])] && (first == len(value) || isOneOf(value[first], "<>(,")) {
		return true
	}
	column := name[strings.LastIndexByte(name, '.')+1:]
	return strings.HasSuffix(value, "Exception") || strings.HasSuffix(value, "Error") || hasSuffixFold(value, "."+column)
}

// isCode reports whether text begins with a call or a lookup, as in os.environ["NAME"]. One without a dot counts only if bare is set.
func isCode(text string, bare bool) bool {
	end := skip(text, 0, maxName, func(b byte) bool { return isAlnum(b) || b == '_' || b == '.' })
	return end > 0 && isOneOf(byteAt(text, end), "([") && text[:end] != "Some" &&
		(bare || strings.Contains(text[:end], ".") && !contains(text[:end], isDigit))
}

// isIdentifier reports whether value is words with underscores between, as the name of a table or a variable is.
func isIdentifier(value string) bool {
	_, last, found := strings.Cut(value, "_")
	return found && len(last) >= 4 && !contains(last, func(b byte) bool { return !isLetter(b) && b != '_' }) &&
		(!contains(value, isLower) || !contains(value, isUpper))
}

func isSmallNumber(value string) bool { return skip(value, 0, 5, isDigit) == len(value) }

// looksRandom reports whether value is unlike a word, a number or a size.
func looksRandom(value string) bool {
	return len(value) >= 6 && contains(value, isDigit) && contains(value, isLetter)
}

func isOneWord(value string) bool {
	return skip(value, skip(value, 0, 1, isUpper), len(value), isLower) == len(value) || isSmallNumber(value)
}

// isLocation reports whether value is a URL, a path or a setting, which the other rules look into.
func isLocation(value string) bool {
	return strings.Contains(value, ":/") || strings.HasPrefix(value, "/") || strings.Contains(strings.TrimRight(value, "="), "=")
}

// quotedValue returns the text from start to the closing quote. Plans and messages are cut short, so if the line
// has none, the value ends with the line.
func quotedValue(text string, start int, quote string) Span {
	for end := start; end < len(text); end++ {
		switch rest := text[end:]; {
		case end > start && strings.HasPrefix(rest, quote+quote) && quote != `"`: // SQL and ODBC double a quote to escape it
			end += 2*len(quote) - 1
		case strings.HasPrefix(rest, quote) || rest[0] == '\n':
			return Span{start, end}
		case rest[0] == '\\':
			end++
		}
	}
	return Span{start, len(text)}
}

// valueEnd returns where a value without quotes ends. A password may hold any punctuation, so
// a mark ends it only where the mark reads as the start of the next parameter or the end of a clause.
func valueEnd(text string, start, limit int) int {
	end, open := start, 0
	for limit = min(len(text), start+limit); end < limit && text[end] > ' '; end++ {
		next := byteAt(text, end+1)
		lastInClause := !inWord(next) || isOneOf(next, ")]},;")
		switch b := text[end]; {
		case isOneOf(b, "([{"):
			open++
		case isOneOf(b, ")]}") && open > 0:
			open--
		case isOneOf(b, ")]}") && (lastInClause || isOneOf(next, ".:([")),
			isOneOf(b, "&;,") && (!inWord(next) || startsParameter(text, end+1)),
			isQuote(b) && !isAlnum(next),
			isOneOf(b, ".:") && next <= ' ',
			b == '\\' && (isQuote(next) || next == '\\' || hasPrefixFold(text[end:], `\u0026`)),
			b == '<' && next == '/',
			b == '%' && strings.HasPrefix(text[end:], "%26") && startsParameter(text, end+3):
			return end
		}
	}
	return end
}

func startsParameter(text string, at int) bool {
	end := skip(text, at, maxName, inName)
	return end > at && (byteAt(text, end) == '=' || hasPrefixFold(text[end:], "%3D")) ||
		hasPrefixFold(text[at:], "amp;") || byteAt(text, end) == ' ' && byteAt(text, at-1) == ';' // as in ";User Id="
}

// phraseEnd returns the end of a value with spaces in it, if the next of a list of settings soon follows, and otherwise end.
func phraseEnd(text string, end int, separator byte, sign string) int {
	const longestPhrase = 64
	stop := skip(text, end, longestPhrase, func(b byte) bool { return b >= ' ' && b != separator && !isOneOf(b, "=:>()") })
	name := skip(text, stop+1, maxName, func(b byte) bool { return inName(b) || b == ' ' })
	if byteAt(text, end) == ' ' && byteAt(text, stop) == separator && strings.Contains(text[stop:min(len(text), name+1)], sign) {
		return stop
	}
	return end
}

func isAuthScheme(word string) bool {
	return authSchemes[strings.ToLower(word)] || word != "" && !contains(word, isLower)
}
