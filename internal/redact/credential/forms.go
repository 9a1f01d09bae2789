package credential

import "strings"

// maxUserInfo is the longest user and password that is looked for in an address.
const maxUserInfo = 2048

// tokenSchemes are those of NATS, whose URLs may have a token in the user's place.
var tokenSchemes = setOf("nats tls ws wss")

// urlPassword finds the password of scheme://user:password@host. People paste passwords without
// escaping them, so one may hold a slash or an at sign.
func urlPassword(text string, at int) Span {
	start := at + len("://")
	userEnd := skip(text, start, maxUserInfo, func(b byte) bool { return inWord(b) && !isOneOf(b, ":/?;,[") })
	portEnd := skip(text, userEnd+1, 5, isDigit)
	isPort := portEnd > userEnd+1 && (!inWord(byteAt(text, portEnd)) || isOneOf(text[portEnd], "/?;,)]"))
	if byteAt(text, userEnd) == ':' && !isPort {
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

// beforeAtSign returns the text from start to the at sign that comes before a host.
func beforeAtSign(text string, start int) Span {
	end := 0
	for i := start; i < min(len(text), start+maxUserInfo) && inWord(text[i]) && !strings.HasPrefix(text[i:], "://"); i++ {
		if text[i] == '@' {
			end = i
		} else if end > 0 && isOneOf(text[i], "/?,;") && strings.ContainsAny(text[end:i], ".:") { // that was a host
			break
		}
	}
	if end == 0 || isPlaceholder(text[start:end]) {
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

// curlPassword finds the password of -u user:password.
func curlPassword(text string, at int) Span {
	user := skip(text, at+2, maxName, inWord) + 1
	user = skip(text, user, 1, isQuote)
	colon := skip(text, user, maxName, func(b byte) bool { return inName(b) || b == '@' })
	if byteAt(text, colon) != ':' || byteAt(text, colon+1) == '/' || text[user:colon] == "jdbc" { // beeline's -u takes an address
		return Span{}
	}
	return Span{colon + 1, skip(text, colon+1, len(text), inWord)}
}

// bearerToken finds the token of "Bearer token", but not the word after "bearer" in a sentence.
func bearerToken(text string, at int) Span {
	start := at + len("bearer ")
	end := skip(text, start, len(text), inToken)
	end = start + len(strings.TrimRight(text[start:end], "."))
	if token := text[start:end]; len(token) < 6 || isOneWord(token) || isLocation(token) && !looksRandom(token) {
		return Span{}
	}
	return Span{start, end}
}

// identifiedBy finds the password of SQL's IDENTIFIED BY.
func identifiedBy(text string, at int) Span {
	p := pair{text: text, name: "password", sign: " ", value: at + len("identified by ")}
	if p.value == len(text) {
		return Span{}
	}
	return p.secret(certain)
}

// privateKey finds the body of a private key in PEM.
func privateKey(text string, at int) Span {
	if !strings.Contains(text[max(0, at-len("BEGIN ENCRYPTED ")):at], "BEGIN ") {
		return Span{}
	}
	start := at + len("PRIVATE KEY-----")
	body, _, _ := strings.Cut(text[start:], "-----END")
	return Span{start, start + len(body)}
}

// A tokenFormat is a kind of token that its issuer marks with a prefix.
type tokenFormat struct {
	prefix string
	length int // the least that follows the prefix
	in     func(byte) bool
}

func inAWSKey(b byte) bool { return isUpper(b) || isDigit(b) }

var tokenFormats = []tokenFormat{
	{"AKIA", 16, inAWSKey}, {"ASIA", 16, inAWSKey}, // AWS
	{"AIza", 35, inName}, {"ya29.", 20, inName}, // Google
	{"dapi", 32, isAlnum},                                                                            // Databricks
	{"ghp_", 30, isAlnum}, {"gho_", 30, isAlnum}, {"ghs_", 30, isAlnum}, {"github_pat_", 30, inName}, // GitHub
	{"glpat-", 20, inName},                       // GitLab
	{"xoxb-", 20, inName}, {"xoxp-", 20, inName}, // Slack
	{"hooks.slack.com/services/", 20, inToken},
	{"hf_", 30, isAlnum}, // Hugging Face
	{"sk-", 32, inName},  // OpenAI and Anthropic
	{"eyJ", 24, inName},  // a JSON Web Token
}

func (f tokenFormat) find(text string, at int) Span {
	if !strings.HasPrefix(text[at:], f.prefix) || inName(byteAt(text, at-1)) {
		return Span{}
	}
	start := at + len(f.prefix)
	token := strings.TrimRight(text[start:skip(text, start, len(text), f.in)], ".")
	if len(token) < f.length || f.prefix == "eyJ" && strings.Count(token, ".") < 2 {
		return Span{}
	}
	if strings.HasSuffix(f.prefix, "/") { // an address, of which only the path is secret
		return Span{start, start + len(token)}
	}
	return Span{at, start + len(token)}
}
