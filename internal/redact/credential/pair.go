package credential

import "strings"

// A pair is a name, what follows it, and the start of a value.
type pair struct {
	text      string
	name      string
	nameStart int
	quoted    bool   // the name is in quotes
	column    bool   // the name is that of a plan's column, with its number
	sign      string // between the name and the value, without blanks; " " if there are only blanks
	spaced    bool   // blanks stand beside the sign
	quote     string // that opens the value, with any backslashes that escape it
	value     int    // where the value begins, after the quote
}

var (
	// signs are what may stand between a name and its value, the longer first.
	signs = []string{
		": str =", ": String =", "</name>", `\u003d`, "%3D", "%3d", "IN (", "is ", "->", "=>", ":=", "==", "=", ":", ",", ">", "(",
	}
	// literalPrefixes may stand before the quote of a string in Python, Scala or SQL.
	literalPrefixes = []string{"", "b", "u", "r", "f", "s", "rb", "br", "N", "E", "[", "Some(", "SecretStr("}
)

// readPair reads what follows the name text[start:end], and reports whether a value could.
func readPair(text string, start, end int) (pair, bool) {
	if byteAt(text, end) == '>' && byteAt(text, end-1) == '-' { // "name->value"
		end--
	}
	p := pair{text: text, name: text[start:end], nameStart: start, column: byteAt(text, end) == '#'}
	if p.column {
		end = skip(text, end+1, maxName, isAlnum)
	}
	end, p.quoted = afterClosingQuote(text, start, end)
	p.readSign(end)
	if p.sign == "," { // as in {name: DB_PASSWORD, value: …}
		if next := skip(text, p.value, maxEscapes, isQuoteOrEscape); strings.HasPrefix(text[next:], "value") {
			end, _ = afterClosingQuote(text, next, next+len("value"))
			p.readSign(end)
		}
	}
	p.readQuote()
	isComparison := p.sign == "=" && p.spaced || p.sign == "IN ("
	return p, p.value < len(text) && (p.sign != " " || p.spaced || p.quote != "" && text[end] == '\n') && (!p.column || isComparison)
}

// afterClosingQuote passes over the quote that closes the name text[start:end], if it has one.
func afterClosingQuote(text string, start, end int) (int, bool) {
	quote := skip(text, end, maxEscapes, isBackslash)
	if !isQuote(byteAt(text, quote)) || byteAt(text, start-1) != text[quote] {
		return end, false
	}
	return skip(text, quote+1, 1, func(b byte) bool { return b == ']' }), true // as in conf["name"] = value
}

func (p *pair) readSign(from int) {
	p.sign, p.value = " ", skip(p.text, from, maxBlanks, isBlank)
	p.spaced = p.value > from
	for _, sign := range signs {
		if strings.HasPrefix(p.text[p.value:], sign) && (sign != "(" || !p.spaced) {
			end := p.value + len(sign)
			p.sign, p.value = sign, skip(p.text, end, maxBlanks, isBlank)
			p.spaced = p.spaced || p.value > end
			return
		}
	}
}

// readQuote passes over the quote that opens the value, if there is one. Only a quoted value may stand on the next line.
func (p *pair) readQuote() {
	from := skip(p.text, p.value, maxBlanks, isSpace)
	for _, prefix := range literalPrefixes {
		if !strings.HasPrefix(p.text[from:], prefix) || p.sign == "IN (" {
			continue
		}
		start := from + len(prefix)
		end := skip(p.text, start, maxEscapes, isBackslash) + 1
		if !isQuote(byteAt(p.text, end-1)) {
			continue
		}
		if triple := strings.Repeat(p.text[start:end], 3); strings.HasPrefix(p.text[start:], triple) {
			end = start + len(triple)
		}
		p.quote, p.value = p.text[start:end], end
		return
	}
}

func (p pair) isAssignment() bool { return !p.spaced && (p.sign == "=" || isOneOf(p.sign[0], `%\`)) }

// wordBefore returns, in lower case, the word that stands one space before the name.
func (p pair) wordBefore() string {
	if byteAt(p.text, p.nameStart-1) != ' ' {
		return ""
	}
	return strings.ToLower(p.text[skipBack(p.text, p.nameStart-1, maxName, isLetter) : p.nameStart-1])
}
