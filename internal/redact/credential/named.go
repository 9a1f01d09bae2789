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
	case p.column && kind != certain:
		return Span{}
	case strings.EqualFold(p.name, "token") && parserWords[before]:
		return Span{}
	case strings.EqualFold(p.name, "key") && isOneOf(byteAt(text, start-1), "?&"):
		kind = possible
	case p.name == "code" && isOneOf(byteAt(text, start-1), "?&"):
		kind = ambiguous
	case strings.EqualFold(p.name, "key") && before != "" && kindOf(before+" key") == certain: // as in "API key: …"
		kind = likely
	}
	if kind == ordinary {
		return Span{}
	}
	span := p.secret(kind)
	if kind == ambiguous && !looksRandom(text[span.Start:min(span.End, span.Start+maxValue)]) {
		return Span{}
	}
	return span
}

// queryCode finds the key that Azure's functions take as ?code=.
func queryCode(text string, at int) Span { return namedValue(text, at+1) }

// FindNamed returns the values in text of the names that isSecret accepts: those written as name=value or in quotes.
func FindNamed(text string, isSecret func(name string) bool) []Span {
	var found []Span
	for start := 0; start < len(text); {
		end := skip(text, start, len(text), inName)
		if end > start {
			p, ok := readPair(text, start, end)
			if ok && (p.isAssignment() || p.quote != "") && isSecret(p.name) {
				if span := p.secret(likely); span.End > span.Start {
					found, end = append(found, span), span.End
				}
			}
		}
		start = max(end, start+1)
	}
	return found
}

// secret returns the pair's value, unless the pair is better read as something else.
func (p pair) secret(kind nameKind) Span {
	var span Span
	switch {
	case strings.HasPrefix(p.text[p.value:], Redacted):
	case p.sign == ">" || p.sign == "</name>":
		span = p.element()
	case p.sign == "," && !strings.HasPrefix(p.name, "-"): // after a flag, it is that of a list of arguments
		span = p.secondOfTwo(kind)
	case p.sign == "(":
		span = p.onlyArgument(kind)
	case p.sign == "IN (":
		span = quotedValue(p.text, p.value, ")")
	case p.quote != "":
		if kind != possible || p.sign != " " || strings.HasPrefix(p.name, "-") {
			span = quotedValue(p.text, p.value, p.quote)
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
		start = skip(p.text, start, maxBlanks, isSpace)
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
	opening := skipBack(p.text, p.nameStart, maxBlanks, func(b byte) bool { return isQuoteOrEscape(b) || p.quoted && isSpace(b) })
	quote := p.quote
	if byteAt(p.text, opening-1) != '(' || p.quoted != (quote != "") || !p.quoted && p.spaced {
		return Span{}
	}
	span := Span{p.value, skip(p.text, p.value, maxValue, func(b byte) bool { return inWord(b) && b != ')' && b != ',' })}
	if p.quoted {
		span = quotedValue(p.text[:min(len(p.text), p.value+16*maxValue)], p.value, quote)
	}
	isColumn := kind != certain && len(wordsOf(p.name)) == 1 && !looksRandom(p.text[span.Start:span.End])
	if !closesCall(p.text, span.End+len(quote)) || isColumn && !hasSuffixFold(p.text[:opening], "option(") {
		return Span{}
	}
	return span
}

// onlyArgument returns the value of setPassword("value"). The argument of a getter is a name.
func (p pair) onlyArgument(kind nameKind) Span {
	method := wordsOf(p.name[strings.LastIndexByte(p.name, '.')+1:])
	if p.quote == "" || kind < likely || len(method) > 1 && method[0] != "set" && method[0] != "with" {
		return Span{}
	}
	return quotedValue(p.text, p.value, p.quote)
}

func closesCall(text string, at int) bool {
	return byteAt(text, skip(text, at, maxBlanks, isSpace)) == ')'
}

// bareValue returns a value that has no quotes.
func (p pair) bareValue(kind nameKind) Span {
	text, start := p.text, p.value
	scheme := skip(text, start, maxName, isLetter)
	switch first := text[start]; {
	case hasSuffixFold(p.name, "authorization") && byteAt(text, scheme) == ' ' && isAuthScheme(text[start:scheme]):
		return Span{scheme + 1, valueEnd(text, scheme+1, len(text))}
	case p.isAssignment() && first == '{' && byteAt(text, start+1) != '{': // as in JDBC for SQL Server
		return quotedValue(text, start+1, "}")
	case p.isAssignment() && first == '[' && kind != certain: // a header's values, or else a plan's columns
		if span := quotedValue(text[:min(len(text), start+16*maxValue)], start+1, "]"); !strings.Contains(text[start:span.End], "#") {
			return span
		}
		return Span{}
	case !p.hidesBare(kind):
		return Span{}
	}
	end := valueEnd(text, start, len(text))
	if p.sign == "->" {
		end = phraseEnd(text, end, ',', "->")
	} else if p.isAssignment() {
		end = phraseEnd(text, end, ';', "=")
	}
	return Span{start, end}
}

// hidesBare decides about a value that has no quotes. The less sure the name and the looser the sign, the more the value must show.
func (p pair) hidesBare(kind nameKind) bool {
	end := valueEnd(p.text, p.value, maxValue)
	value := p.text[p.value:end]
	switch {
	case value == "", isCode(p.text[p.value:], p.spaced), p.column && strings.Contains(value, "#"):
		return false
	case kind != certain && (isOneOf(value[0], "[({") || isSmallNumber(value) && len(value) < 4):
		return false
	case p.isAssignment() && kind != certain && byteAt(p.text, p.nameStart-1) == '/': // a partition's directory
		directory, _, _ := strings.Cut(value, "/")
		return looksRandom(directory)
	case p.isAssignment(), strings.EqualFold(p.name, "cookie") && strings.Contains(value, "="):
		return true
	case strings.HasPrefix(p.name, "-") && p.sign == " ": // a flag
		return value[0] != '-'
	case kind == possible || isProse(value, p.name):
		return false
	case p.sign == " " || p.sign == "is ":
		return looksRandom(value) && !isLocation(value) && (kind == certain || !isIdentifier(value))
	case kind == certain || p.sign == "->":
		return true
	case isLocation(value) || p.sign != ":":
		return looksRandom(value) && !isLocation(value) || !contains(value, isLower) && !isIdentifier(value) && !isLocation(value)
	}
	return byteAt(p.text, end) != ' ' || !isOneWord(value) && !isIdentifier(value)
}
