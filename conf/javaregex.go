package conf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// javaClasses spells out the classes that Java alone has, or alone keeps to ASCII.
var javaClasses = map[string]string{
	`\d`: `0-9`, `\w`: `0-9A-Za-z_`, `\s`: ` \t-\r`, `\h`: ` \t\xA0`,
	`\p{Lower}`: `a-z`, `\p{Upper}`: `A-Z`, `\p{Alpha}`: `A-Za-z`, `\p{Digit}`: `0-9`,
	`\p{Alnum}`: `0-9A-Za-z`, `\p{XDigit}`: `0-9A-Fa-f`, `\p{Space}`: ` \t-\r`, `\p{Blank}`: ` \t`,
	`\p{Punct}`: `!-/:-@\x5B-\x60{-~`, `\p{Graph}`: `!-~`, `\p{Print}`: ` -~`, `\p{ASCII}`: `\x00-\x7F`,
}

// javaToken matches quoted text, an escape, a class intersection or one character.
var javaToken = regexp.MustCompile(`(?s)\\Q(.*?)(?:\\E|$)|\\[pP]\{\w+\}|\\.|&&|.`)

// fromJavaSyntax rewrites what Java's expressions have and the matchers here lack.
// It refuses what they would take to mean something else, which could leak a secret.
func fromJavaSyntax(pattern string) (string, error) {
	var out strings.Builder
	inClass := false
	for _, match := range javaToken.FindAllStringSubmatch(pattern, -1) {
		token := match[0]
		members, isClass := javaClasses[token]
		switch {
		case strings.HasPrefix(token, `\Q`):
			token = strings.ReplaceAll(regexp.QuoteMeta(match[1]), "-", `\-`)
		case isClass && inClass:
			token = members
		case isClass:
			token = "[" + members + "]"
		case token == `\_`:
			token = "_"
		case inClass && (token == "[" || token == "&&"):
			return "", fmt.Errorf("%s inside a character class is not supported; list the class's members", token)
		case token == "[":
			inClass = true
		case token == "]":
			inClass = false
		}
		out.WriteString(token)
	}
	if out.Len() == 0 {
		return "", errors.New("an empty one would hide every value")
	}
	return out.String(), nil
}
