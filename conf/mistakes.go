package conf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Java's format takes any line, so a mistake gives another key or value without a word.
// These find the ones that people make.

var (
	// strayKey is a key behind what was pasted with it: --conf, a quote, a brace, a tag, an invisible character.
	strayKey = lazyRegexp(`^(?:\W*(?:conf|config|export|name|set)\W+|\W+)(spark\.[\w.-]+)`)
	// gluedKey is a key before something that looks like a separator, and is none.
	gluedKey    = lazyRegexp(`^(spark\.[\w.-]+)[\p{Z}\p{Cf},;"']`)
	quoted      = lazyRegexp(`^["'“‘].*["'”’]$`)
	endComment  = lazyRegexp(`[ \t]#`)
	windowsPath = lazyRegexp(`^(file:/*)?[A-Za-z]:\\[^\\]`)
)

func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// findMistake takes a line, and its key and value as written. No error shows the value, which may be a secret.
func findMistake(line, key, written string) error {
	if strings.HasPrefix(line, `{\rtf`) {
		return errors.New("the file is rich text; save it as plain text")
	}
	if strings.HasPrefix(line, "//") || strings.HasPrefix(line, ";") { // meant to be ignored, and it is
		return nil
	}
	if found := misplacedKey(line, key); found != nil {
		return fmt.Errorf("%s would be ignored, because it is written as %+q; write only the key, a space and the value",
			found[1], found[0])
	}
	if !strings.ContainsAny(written, `"'“‘#\`) || isFreeText(key) {
		return nil
	}
	switch {
	case quoted().MatchString(written):
		return fmt.Errorf(`the quotes would be part of the value of %s; remove them, or put \ before the first`, key)
	case endComment().MatchString(written):
		return fmt.Errorf(`the comment would be part of the value of %s; give it a line of its own, or write \#`, key)
	case windowsPath().MatchString(written):
		return fmt.Errorf(`the path in %s would lose its backslashes; write each as / or \\`, key)
	}
	return nil
}

// misplacedKey returns the text that hides one of Spark's keys, and that key.
func misplacedKey(line, key string) []string {
	if strings.HasPrefix(line, "spark.") {
		return gluedKey().FindStringSubmatch(key)
	}
	return strayKey().FindStringSubmatch(line)
}

// isFreeText reports whether any value of key could be meant as it stands, or is not ours to judge.
func isFreeText(key string) bool {
	return slices.Contains([]string{AppName.Key(), HistoryTitle.Key(), NATSToken.Key()}, key) ||
		strings.HasSuffix(strings.ToLower(key), "password") ||
		strings.HasPrefix(key, ExecutorEnv.For("").Key()) ||
		!slices.ContainsFunc(declared, func(d Declaration) bool { return d.Matches(key) })
}
