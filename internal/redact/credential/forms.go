package credential

import "strings"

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
	rest := text[at+len("identified "):]
	if hasPrefixFold(rest, "with ") { // and the name of a plugin
		rest = strings.TrimPrefix(rest[skip(rest, len("with "), maxName, inName):], " ")
	}
	if !hasPrefixFold(rest, "by ") || len(rest) == len("by ") {
		return Span{}
	}
	p := pair{text: text, name: "password", sign: " ", spaced: true, value: len(text) - len(rest) + len("by ")}
	if strings.HasPrefix(rest, "BY ") { // SQL, and no sentence
		p.sign = "="
	}
	p.readQuote()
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
	isName := f.prefix == "sk-" && !contains(token, isUpper) && strings.Contains(token, "-") // as in sk-learn-…
	if len(token) < f.length || isName || f.prefix == "eyJ" && strings.Count(token, ".") < 2 {
		return Span{}
	}
	if strings.HasSuffix(f.prefix, "/") { // an address, of which only the path is secret
		return Span{start, start + len(token)}
	}
	return Span{at, start + len(token)}
}
