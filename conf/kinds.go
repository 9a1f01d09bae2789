package conf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// kind is a type of value: how to parse it, and how to tell a user what it accepts.
type kind[T any] struct {
	accepts string
	parse   func(string) (T, error)
}

// errRejected is a parse error that has nothing to add to what the kind accepts.
var errRejected = errors.New("rejected")

func (k kind[T]) read(c *SparkConf, key, written string) (T, error) {
	var zero T
	expanded, err := expand(c, written, []string{key}, new(maxExpanded))
	if err != nil {
		return zero, fmt.Errorf("%s: %w", key, err)
	}
	value, err := k.parse(expanded)
	if err == nil {
		return value, nil
	}
	if errors.Is(err, errRejected) || errors.Is(err, strconv.ErrSyntax) {
		err = nil
	}
	return zero, &ValueError{Key: key, Value: written, Accepts: k.accepts, Cause: err}
}

// where narrows k to the values that ok allows; condition says which, as in "above 0".
func (k kind[T]) where(condition string, ok func(T) bool) kind[T] {
	return kind[T]{k.accepts + ", " + condition, func(s string) (T, error) {
		value, err := k.parse(s)
		if err == nil && !ok(value) {
			err = errRejected
		}
		return value, err
	}}
}

func positive[T cmp.Ordered](k kind[T]) kind[T] {
	var zero T
	return k.where("above 0", func(v T) bool { return v > zero })
}

var (
	text = kind[string]{"text", func(s string) (string, error) { return s, nil }}

	boolean = kind[bool]{"true or false", func(s string) (bool, error) {
		word, err := oneOf("true", "false").parse(s)
		return word == "true", err
	}}

	integer = kind[int]{"a whole number", func(s string) (int, error) { return strconv.Atoi(strings.TrimSpace(s)) }}

	list = kind[[]string]{"a comma-separated list", func(s string) ([]string, error) {
		var items []string
		for item := range strings.SplitSeq(s, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items, nil
	}}
)

// oneOf accepts the given words in any letter case, and yields them as given here.
func oneOf(words ...string) kind[string] {
	last := len(words) - 1
	return kind[string]{strings.Join(words[:last], ", ") + " or " + words[last], func(s string) (string, error) {
		i := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, strings.TrimSpace(s)) })
		if i < 0 {
			return "", errRejected
		}
		return words[i], nil
	}}
}

var sizeUnits = map[string]int64{
	"b": 1, "k": 1 << 10, "kb": 1 << 10, "m": 1 << 20, "mb": 1 << 20, "g": 1 << 30, "gb": 1 << 30,
	"t": 1 << 40, "tb": 1 << 40, "p": 1 << 50, "pb": 1 << 50,
}

var timeUnits = map[string]time.Duration{
	"us": time.Microsecond, "ms": time.Millisecond, "s": time.Second,
	"m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// size yields bytes. A number without a unit counts in bareUnit, such as "m".
func size(bareUnit string) kind[int64] {
	return kind[int64]{
		"a size (a whole number and b, k, m, g, t or p; " + bareUnit + " if none)",
		func(s string) (int64, error) {
			n, err := parseQuantity(s, sizeUnits, bareUnit)
			if n < 0 {
				return 0, errRejected
			}
			return n, err
		},
	}
}

// duration is a time. A number without a unit counts in bareUnit, such as "ms".
func duration(bareUnit string) kind[time.Duration] {
	return kind[time.Duration]{
		"a time (a whole number and us, ms, s, m, min, h or d; " + bareUnit + " if none)",
		func(s string) (time.Duration, error) { return parseQuantity(s, timeUnits, bareUnit) },
	}
}

func parseQuantity[T ~int64](s string, units map[string]T, bareUnit string) (T, error) {
	s = strings.ToLower(strings.TrimSpace(s))
	digits := strings.TrimRight(s, "abcdefghijklmnopqrstuvwxyz")
	unit, ok := units[cmp.Or(s[len(digits):], bareUnit)]
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case !ok || errors.Is(err, strconv.ErrSyntax):
		return 0, errRejected
	case err != nil || T(n) > math.MaxInt64/unit || T(n) < math.MinInt64/unit:
		return 0, errors.New("it is too large")
	}
	return T(n) * unit, nil
}
