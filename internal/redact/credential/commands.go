package credential

import "strings"

// restOfLine returns where the line ends, or where a command's options surely have.
func restOfLine(text string, at int) int {
	return skip(text, at, maxValue, func(b byte) bool { return b != '\n' })
}

func isArgumentGap(b byte) bool { return isQuoteOrEscape(b) || b == ' ' || b == ',' }

// curlPassword finds the password of -u user:password.
func curlPassword(text string, at int) Span {
	user := skip(text, skip(text, at+1, maxName, inName), maxEscapes, isArgumentGap)
	colon := skip(text, user, maxName, func(b byte) bool { return inName(b) || b == '@' })
	if byteAt(text, colon) != ':' || byteAt(text, colon+1) == '/' || text[user:colon] == "jdbc" { // beeline's -u takes an address
		return Span{}
	}
	return Span{colon + 1, skip(text, colon+1, len(text), inWord)}
}

// dashP finds the password of a command that takes it as -p.
func dashP(text string, at int) Span {
	line := text[at:restOfLine(text, at)]
	flag := max(strings.Index(line, " -p"), strings.Index(line, "'-p"))
	if flag < 0 {
		return Span{}
	}
	start := skip(text, at+flag+len(" -p"), maxEscapes, isArgumentGap)
	if byteAt(text, start) == '-' {
		return Span{}
	}
	return Span{start, skip(text, start, len(text), inWord)}
}

// sqlplusPassword finds the password of sqlplus user/password@database.
func sqlplusPassword(text string, at int) Span {
	slash := strings.IndexByte(text[at:restOfLine(text, at)], '/')
	if slash < 0 {
		return Span{}
	}
	return beforeAtSign(text, at+slash+1)
}

// arguments returns those of the call whose name begins at text[at], without the space around them.
func arguments(text string, at int) (all []Span) {
	start := skip(text, at, maxName, func(b byte) bool { return b != '(' && b != ',' }) + 1
	for end, depth := start, 0; end < min(len(text), at+16*maxValue); end++ {
		switch b := text[end]; {
		case isQuote(b):
			end = quotedValue(text[:min(len(text), at+16*maxValue)], end+1, string(b)).End
		case b == '(':
			depth++
		case b == ')' && depth > 0:
			depth--
		case b == ')' || b == ',' && depth == 0:
			all = append(all, Span{skip(text, start, end-start, isSpace), skipBack(text, end, end-start, isSpace)})
			if b == ')' {
				return all
			}
			start = end + 1
		}
	}
	return all
}

// unquoted returns the inside of an argument that is a string, and otherwise no secret.
func unquoted(text string, argument Span) Span {
	if argument.End-argument.Start < 2 || !isQuote(text[argument.Start]) || isPlaceholder(text[argument.Start+1:argument.End-1]) {
		return Span{}
	}
	return Span{argument.Start + 1, argument.End - 1}
}

// lastArgument finds the password of auth=("user", "password") and getConnection(url, "user", "password").
func lastArgument(text string, at int) Span {
	all := arguments(text, at)
	if len(all) < 2 {
		return Span{}
	}
	return unquoted(text, all[len(all)-1])
}

// aesKey finds the key of aes_encrypt(data, key), unless it is a column or a call. A plan prints it without quotes.
func aesKey(text string, at int) Span {
	all := arguments(text, at)
	if len(all) < 2 || all[1].End <= all[1].Start {
		return Span{}
	}
	const shortestKey = 16
	key := text[all[1].Start:all[1].End]
	if !isQuote(key[0]) && len(key) >= shortestKey && !strings.ContainsAny(key, "#( ") {
		return all[1]
	}
	return unquoted(text, all[1])
}
