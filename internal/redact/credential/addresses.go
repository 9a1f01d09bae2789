package credential

import "strings"

// maxUserInfo is the longest user and password that is looked for in an address.
const maxUserInfo = 2048

// tokenSchemes are those of NATS, whose URLs may have a token in the user's place.
var tokenSchemes = setOf("nats tls ws wss")

// urlPassword finds the password of scheme://user:password@host. People paste passwords without
// escaping them, so one may hold a slash or an at sign.
func urlPassword(text string, at int) Span {
	start := skip(text, at+1, 4, func(b byte) bool { return b == '/' || isBackslash(b) })
	userEnd := skip(text, start, maxUserInfo, func(b byte) bool { return inWord(b) && !isOneOf(b, ":/?;,[") })
	if byteAt(text, userEnd) == ':' && !isPort(text, userEnd+1) {
		if span := beforeAtSign(text, userEnd+1); span.End > 0 {
			return span
		}
	}
	// A user alone is mostly a container or an endpoint, as in abfss://logs@account.
	user, _, found := strings.Cut(text[start:userEnd], "@")
	scheme := strings.ToLower(text[skipBack(text, at, maxName, isLetter):at])
	if found && (tokenSchemes[scheme] || strings.HasPrefix(scheme, "http") && len(user) >= 16 && looksRandom(user)) {
		return Span{start, start + len(user)}
	}
	return Span{}
}

// isPort tells a port from a password that begins with digits.
func isPort(text string, start int) bool {
	end := skip(text, start, 5, isDigit)
	if end == start || inWord(byteAt(text, end)) && !isOneOf(text[end], "/?;,)].") {
		return false
	}
	return byteAt(text, skip(text, end+1, maxName, func(b byte) bool { return inWord(b) && !isOneOf(b, "/?;=:@") })) != '@'
}

// encodedURLPassword finds the password of an address that is itself a parameter, and so percent-encoded.
func encodedURLPassword(text string, at int) Span {
	start := at + len("%3A%2F%2F")
	userInfo, _, hasUser := strings.Cut(text[start:skip(text, start, maxUserInfo, inToken)], "%40")
	colon := strings.Index(strings.ToUpper(userInfo), "%3A")
	if !hasUser || colon < 0 {
		return Span{}
	}
	return Span{start + colon + len("%3A"), start + len(userInfo)}
}

// beforeAtSign returns the text from start to the at sign that comes before a host, or to the dots where Spark cut the address short.
func beforeAtSign(text string, start int) Span {
	end := 0
	for i := start; i < min(len(text), start+maxUserInfo) && inWord(text[i]) && !strings.HasPrefix(text[i:], "://"); i++ {
		if text[i] == '@' {
			end = i
		} else if end == 0 && strings.HasPrefix(text[i:], "...") && text[start] != '/' {
			end = i
			break
		} else if end > 0 && isOneOf(text[i], "/?,;") && strings.ContainsAny(text[end:i], ".:") { // that was a host
			break
		}
	}
	if end == 0 || isPlaceholder(text[start:end]) || strings.HasPrefix(text[end:], "@sha256:") { // an image's tag
		return Span{}
	}
	return Span{start, end}
}

// oraclePassword finds the password of jdbc:oracle:thin:user/password@host.
func oraclePassword(text string, at int) Span {
	slash := skip(text, at, maxName, func(b byte) bool { return inName(b) || isOneOf(b, ":#$") })
	switch {
	case byteAt(text, slash) != '/':
		return Span{}
	case byteAt(text, slash+1) == '"':
		return quotedValue(text, slash+2, `"`)
	}
	return beforeAtSign(text, slash+1)
}

// mysqlPassword finds the password of user:password@tcp(host), as Go programs write it.
func mysqlPassword(text string, at int) Span {
	start := skipBack(text, at, maxName, inWord)
	colon := strings.IndexByte(text[start:at], ':')
	if colon < 0 {
		return Span{}
	}
	return Span{start + colon + 1, at}
}
