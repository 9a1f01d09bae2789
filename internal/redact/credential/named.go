package credential

import "strings"

const (
	// maxBlanks is the most white space that is read between a name and its value.
	maxBlanks = 40
	// maxEscapes is the most backslashes before a quote, which is that of JSON inside JSON inside JSON.
	maxEscapes = 8
	// maxValue is how much of a value is read to decide about it. A secret is then followed to its end.
	maxValue = 256
)

// parserWords come before the "token" of a syntax error.
var parserWords = setOf("unrecognized unexpected expected current next last previous on near of")

// A pair is a name, what follows it, and the start of a value.
type pair struct {
	text      string
	name      string
	nameStart int
	quoted    bool   // the name is in quotes
	sign      string // between the name and the value, without blanks; " " if there are only blanks
	spaced    bool   // blanks stand beside the sign
	value     int
}

// signs are what may stand between a name and its value, the longer first.
var signs = []string{"</name>", "%3D", "%3d", "->", "=>", ":=", "==", "=", ":", ",", ">", "is "}

// namedValue finds the value of a credential's name, in any of the ways that programs and people write the two.
func namedValue(text string, at int) Span {
	start, end := skipBack(text, at, maxName, inName), skip(text, at, maxName, inName)
	if end == at+maxName {
		return Span{}
	}
	p, ok := readPair(text, start, end)
	if !ok {
		return Span{}
	}
	kind := kindOf(p.name)
	switch before := p.wordBefore(); {
	case byteAt(text, start-1) == '/' && p.sign == ":" && !p.spaced: // as in /etc/passwd:/etc/passwd:ro
		return Span{}
	case strings.EqualFold(p.name, "token") && parserWords[before]:
		return Span{}
	case strings.EqualFold(p.name, "key") && isOneOf(byteAt(text, start-1), "?&"):
		kind = possible
	case strings.EqualFold(p.name, "key") && before != "" && kindOf(before+" key") == certain: // as in "API key: …"
		kind = likely
	}
	if kind == ordinary {
		return Span{}
	}
	return p.secret(kind)
}

// FindNamed returns the values in text of the names that isSecret accepts: those written as name=value or in quotes.
func FindNamed(text string, isSecret func(name string) bool) []Span {
	var found []Span
	for start := 0; start < len(text); {
		end := skip(text, start, len(text), inName)
		if end > start {
			p, ok := readPair(text, start, end)
			if ok && (p.isAssignment() || p.openingQuote() != "") && isSecret(p.name) {
				if span := p.secret(likely); span.End > span.Start {
					found, end = append(found, span), span.End
				}
			}
		}
		start = max(end, start+1)
	}
	return found
}

// readPair reads what follows the name text[start:end], and reports whether a value could.
func readPair(text string, start, end int) (pair, bool) {
	if byteAt(text, end) == '>' && byteAt(text, end-1) == '-' { // "name->value"
		end--
	}
	p := pair{text: text, name: text[start:end], nameStart: start}
	if byteAt(text, end) == '#' { // a column of a plan, with its number
		end = skip(text, end+1, maxName, isAlnum)
		if !strings.HasPrefix(text[end:], " = ") {
			return p, false
		}
	}
	if quote := skip(text, end, maxEscapes, isBackslash); isQuote(byteAt(text, quote)) && byteAt(text, start-1) == text[quote] {
		p.quoted, end = true, quote+1
		if byteAt(text, end) == ']' { // conf["name"] = value
			end++
		}
	}
	p.value = skip(text, end, maxBlanks, isBlank)
	p.spaced = p.value > end
	for _, sign := range signs {
		if strings.HasPrefix(text[p.value:], sign) {
			end = p.value + len(sign)
			p.sign, p.value = sign, skip(text, end, maxBlanks, isBlank)
			p.spaced = p.spaced || p.value > end
			return p, p.value < len(text)
		}
	}
	p.sign = " "
	return p, p.spaced && p.value < len(text)
}

func (p pair) isAssignment() bool { return !p.spaced && (p.sign == "=" || p.sign[0] == '%') }

// wordBefore returns, in lower case, the word that stands one space before the name.
func (p pair) wordBefore() string {
	if byteAt(p.text, p.nameStart-1) != ' ' {
		return ""
	}
	return strings.ToLower(p.text[skipBack(p.text, p.nameStart-1, maxName, isLetter) : p.nameStart-1])
}

// openingQuote returns the quote that the value begins with, after any backslashes that escape it.
func (p pair) openingQuote() string {
	end := skip(p.text, p.value, maxEscapes, isBackslash)
	if !isQuote(byteAt(p.text, end)) {
		return ""
	}
	return p.text[p.value : end+1]
}

// secret returns the pair's value, unless the pair is better read as something else.
func (p pair) secret(kind nameKind) Span {
	var span Span
	switch quote := p.openingQuote(); {
	case p.sign == ">" || p.sign == "</name>":
		span = p.element()
	case p.sign == ",":
		span = p.secondOfTwo(kind)
	case quote != "":
		if kind != possible || p.sign != " " {
			span = quotedValue(p.text, p.value+len(quote), quote)
		}
	default:
		span = p.bareValue(kind)
	}
	if value := p.text[span.Start:span.End]; isPlaceholder(value) || isPath(p.name, value) {
		return Span{}
	}
	return span
}

// element returns the value of <name>value</name>, or of a property in Hadoop's XML.
func (p pair) element() Span {
	start := p.value
	if p.sign == "</name>" {
		start = skip(p.text, start, maxBlanks, func(b byte) bool { return b <= ' ' })
		if !strings.HasPrefix(p.text[start:], "<value>") {
			return Span{}
		}
		start += len("<value>")
	} else if byteAt(p.text, p.nameStart-1) != '<' {
		return Span{}
	}
	end := skip(p.text, start, len(p.text), func(b byte) bool { return b != '<' })
	if !strings.HasPrefix(p.text[end:], "</") {
		return Span{}
	}
	return Span{start, end}
}

// secondOfTwo returns the value of option("name", "value") or of Scala's (name,value). A longer list is one of columns.
func (p pair) secondOfTwo(kind nameKind) Span {
	opening := skipBack(p.text, p.nameStart, maxEscapes, func(b byte) bool { return isQuote(b) || isBackslash(b) })
	quote := p.openingQuote()
	if byteAt(p.text, opening-1) != '(' || p.quoted != (quote != "") || !p.quoted && p.spaced {
		return Span{}
	}
	span := Span{p.value, skip(p.text, p.value, maxValue, func(b byte) bool { return inWord(b) && b != ')' && b != ',' })}
	if p.quoted {
		span = quotedValue(p.text[:min(len(p.text), p.value+16*maxValue)], p.value+len(quote), quote)
	}
	isColumn := kind != certain && len(wordsOf(p.name)) == 1 && !looksRandom(p.text[span.Start:span.End])
	if byteAt(p.text, span.End+len(quote)) != ')' || isColumn && !hasSuffixFold(p.text[:opening], "option(") {
		return Span{}
	}
	return span
}

// bareValue returns a value that has no quotes.
func (p pair) bareValue(kind nameKind) Span {
	text, start := p.text, p.value
	if hasSuffixFold(p.name, "authorization") { // the scheme is no secret
		if end := skip(text, start, maxName, isLetter); authSchemes[strings.ToLower(text[start:end])] && byteAt(text, end) == ' ' {
			return Span{end + 1, valueEnd(text, end+1, len(text))}
		}
	}
	if p.isAssignment() && text[start] == '{' && byteAt(text, start+1) != '{' { // as in JDBC for SQL Server
		return quotedValue(text, start+1, "}")
	}
	end := valueEnd(text, start, maxValue)
	value := text[start:end]
	var hide bool
	switch {
	case isOneOf(text[start], "[({") && kind != certain, isExpression(value):
	case p.isAssignment():
		hide = true
	case kind == possible:
	case p.sign == " " && strings.HasPrefix(p.name, "-"): // a flag
		hide = text[start] != '-'
	case p.sign == " " || p.sign == "is ":
		hide = looksRandom(value) && !isLocation(value)
	case isProse(value, p.name):
	case kind == certain || p.sign == "->":
		hide = true
	default:
		continues := byteAt(text, end) == ' ' || p.sign != ":"
		hide = !isLocation(value) && (looksRandom(value) || !isOneWord(value) || !continues)
	}
	if !hide {
		return Span{}
	}
	return Span{start, valueEnd(text, start, len(text))}
}
