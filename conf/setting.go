package conf

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Setting is a declared key whose value has the type T.
type Setting[T any] struct {
	key      string
	kind     kind[T]
	fallback string // the default, written as a user would write it; "" is T's zero value

	complete func(*SparkConf, T) error // adds what other settings give to the value; may be nil
}

// Declaration describes a setting for reference pages and checks.
type Declaration struct {
	Key         string // may hold one placeholder, such as <queue>
	Default     string // empty if there is none
	Accepts     string
	Description string

	check func(c *SparkConf, key, value string) error
}

var declared []Declaration

// declare registers a setting. Each area keeps its own in a settings_*.go file.
// A key with a placeholder, as in "a.<queue>.b", stands for a family of keys;
// see [Setting.For].
func declare[T any](key string, k kind[T], fallback, description string) Setting[T] {
	declared = append(declared, Declaration{
		Key: key, Default: fallback, Accepts: k.accepts, Description: description,
		check: func(c *SparkConf, key, value string) error {
			_, err := k.read(c, key, value)
			return err
		},
	})
	return Setting[T]{key: key, kind: k, fallback: fallback}
}

func (s Setting[T]) completedBy(complete func(*SparkConf, T) error) Setting[T] {
	s.complete = complete
	return s
}

// Declarations lists every declared setting, sorted by key.
func Declarations() []Declaration {
	return slices.SortedFunc(slices.Values(declared), func(a, b Declaration) int { return strings.Compare(a.Key, b.Key) })
}

// Matches reports whether key is this setting, or one of this family.
func (d Declaration) Matches(key string) bool {
	spelling, ok := d.spelling(key)
	return ok && spelling == key
}

// spelling returns the declared spelling of key, if d covers it in any letter case.
func (d Declaration) spelling(key string) (string, bool) {
	before, after, isFamily := cutPlaceholder(d.Key)
	if !isFamily {
		return d.Key, strings.EqualFold(d.Key, key)
	}
	end := len(key) - len(after)
	if end <= len(before) || !strings.EqualFold(key[:len(before)], before) || !strings.EqualFold(key[end:], after) {
		return "", false
	}
	return before + key[len(before):end] + after, true
}

func cutPlaceholder(key string) (before, after string, found bool) {
	before, rest, _ := strings.Cut(key, "<")
	_, after, found = strings.Cut(rest, ">")
	return before, after, found
}

// Key returns the setting's key.
func (s Setting[T]) Key() string { return s.key }

// For returns the member of a family of settings that has name in the place of
// the key's placeholder. A setting without a placeholder is returned as it is.
func (s Setting[T]) For(name string) Setting[T] {
	if before, after, ok := cutPlaceholder(s.key); ok {
		s.key = before + name + after
	}
	return s
}

// Or returns s if c sets it, and other if not.
func (s Setting[T]) Or(c *SparkConf, other Setting[T]) Setting[T] {
	if s.IsSet(c) {
		return s
	}
	return other
}

// IsSet reports whether c gives the setting a value.
func (s Setting[T]) IsSet(c *SparkConf) bool {
	_, ok := c.Lookup(s.key)
	return ok
}

// Get returns the setting's value in c, or else its default, or else T's zero
// value. As in Spark, ${env:NAME} and ${other.key} in the value are replaced.
func (s Setting[T]) Get(c *SparkConf) (T, error) {
	var zero T
	if err := c.Err(); err != nil {
		return zero, err
	}
	text, ok := c.Lookup(s.key)
	if !ok {
		if s.fallback == "" {
			return zero, nil
		}
		text = s.fallback
	}
	value, err := s.kind.read(c, s.key, text)
	if err == nil && s.complete != nil {
		err = s.complete(c, value)
	}
	return value, err
}

// Read is Get for code that reads many settings and checks [Reader.Err] once.
func (s Setting[T]) Read(r *Reader) T {
	value, err := s.Get(r.conf)
	if err != nil && !errors.Is(r.err, err) {
		r.err = errors.Join(r.err, err)
	}
	return value
}

// Reader collects the errors of [Setting.Read].
type Reader struct {
	conf *SparkConf
	err  error
}

// Reader returns a new Reader of c.
func (c *SparkConf) Reader() *Reader { return &Reader{conf: c} }

// Err returns the errors of all reads so far.
func (r *Reader) Err() error { return r.err }

// ValueError reports a value that its setting does not accept.
type ValueError struct {
	Key, Value string
	Accepts    string
	Cause      error // may be nil
}

func (e *ValueError) Error() string {
	message := fmt.Sprintf("%s is %q, but must be %s", e.Key, e.Value, e.Accepts)
	if e.Cause != nil {
		message += ": " + e.Cause.Error()
	}
	return message
}

func (e *ValueError) Unwrap() error { return e.Cause }

var reference = regexp.MustCompile(`\$\{[^\s{}]+\}`)

// maxExpanded bounds a value whose references multiply it.
const maxExpanded = 1 << 20

// expand replaces the references in text. One that names nothing stays as it is.
func expand(c *SparkConf, text string, within []string, budget *int) (string, error) {
	var err error
	text = reference.ReplaceAllStringFunc(text, func(ref string) string {
		name := ref[2 : len(ref)-1]
		value, ok := c.Lookup(name)
		if variable, isEnv := strings.CutPrefix(name, "env:"); isEnv {
			value, ok = os.LookupEnv(variable)
		}
		*budget -= len(ref) + len(value)
		switch {
		case !ok || err != nil:
			return ref
		case slices.Contains(within, name):
			err = fmt.Errorf("%s refers to itself", ref)
		case *budget < 0:
			err = errors.New("its references expand to more than 1 MiB")
		default:
			value, err = expand(c, value, append(within, name), budget)
		}
		return value
	})
	return text, err
}
