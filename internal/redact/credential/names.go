package credential

import (
	"slices"
	"strings"
)

// maxName is the longest name that is read on either side of a hint.
const maxName = 200

// A nameKind says how surely a name is that of a credential, and so in which forms its value is hidden.
type nameKind int

const (
	ordinary nameKind = iota
	// ambiguous names, such as "customer_key", are those of columns too. Only a value that looks random counts.
	ambiguous
	// possible names, such as "sig" or "PASSWORD_PROD", count in name=value and before a quoted value.
	possible
	// likely names, such as "token", are words of prose too. What follows them must not read as prose.
	likely
	// certain names, such as "password", count in every form.
	certain
)

var (
	passwordEndings = []string{"password", "passwd", "passphrase", "passcode", "pwd", "authuserinfo", "sharedaccesssignature"}
	secretEndings   = []string{"secret", "token", "credential", "credentials", "authorization"}
	possibleWords   = setOf("pass pw sig sas signature cookie auth delegation")
	// secretKeys are the kinds of key that are secret, unlike a partition key or a primary key.
	secretKeys    = strings.Fields("api access secret private pvt encryption symmetric provided auth signing ssh sse sas aws")
	ambiguousKeys = strings.Fields("account subscription license master shared storage app application client customer service session")
	// formWords end a name without changing what it names, as in "private_key_base64".
	formWords = setOf("value string text base b pem encoded")
	// describing words end a name that tells about a credential, as in "password.file".
	describing = setOf("file path dir url uri endpoint location type name provider class enabled required length bits size count " +
		"interval period timeout ttl ms expiry algorithm version mode format method regex scope id arn date time at reset " +
		"java scala py go")
)

// IsSetting reports whether a setting, or a member of a JSON object, holds a credential.
func IsSetting(key, value string) bool {
	if len(key) > 2*maxName || !Hinted(key+"=") || isPlaceholder(value) || isPath(key, value) {
		return false
	}
	kind := kindOf(key)
	return kind > ambiguous || kind == ambiguous && looksRandom(value)
}

func kindOf(name string) nameKind {
	words := wordsOf(name)
	for len(words) > 1 && formWords[words[len(words)-1]] {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return ordinary
	}
	joined, last := strings.Join(words, ""), words[len(words)-1]
	endsWith := func(ending string) bool { return strings.HasSuffix(joined, ending) }
	isKey := func(kind string) bool { return endsWith(kind+"key") || endsWith(kind+"keyid") }
	switch {
	case slices.ContainsFunc(passwordEndings, endsWith), slices.ContainsFunc(secretKeys, isKey):
		return certain
	case slices.ContainsFunc(secretEndings, endsWith), len(words) > 1 && (last == "pass" || last == "pw"):
		return likely
	case describing[last]:
		return ordinary
	case strings.EqualFold(name, "AccountKey"), strings.Contains(name, "fs.azure.account.key.") || strings.Contains(name, "fs.azure.sas."):
		return certain
	case slices.ContainsFunc(ambiguousKeys, isKey) && strings.HasSuffix(name, ".key"): // a setting, not a column
		return certain
	case slices.ContainsFunc(ambiguousKeys, isKey), strings.HasSuffix(name, "_KEY"), hasSuffixFold(name, ".connectionString"):
		return ambiguous
	case possibleWords[last] || slices.Contains(words, "password") || slices.Contains(words, "secret"):
		return possible
	}
	return ordinary
}

// wordsOf returns the words of a name in lower case: "dbPassword2" and "DB_PASSWORD" both give "db" and "password".
func wordsOf(name string) []string {
	var words []string
	for start := 0; start < len(name); {
		end := skip(name, skip(name, start, len(name), isUpper), len(name), isLower)
		if end > start {
			words = append(words, strings.ToLower(name[start:end]))
		}
		start = max(end, start+1)
	}
	return words
}

// isPath tells the working directory from a password, and a file of credentials from the credentials.
func isPath(name, value string) bool {
	return len(value) <= maxValue && strings.HasPrefix(value, "/") && (strings.HasSuffix(name, "PWD") || hasSuffixFold(name, "credentials"))
}
