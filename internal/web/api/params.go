package api

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// reject makes the first error the answer. Whatever the call writes afterwards is dropped.
func (c *call) reject(err error) { c.err, c.gone = cmp.Or(c.err, err), true }

// number reads an integer. Spark's framework answers 404 to a bad one, and so do we.
func (c *call) number(name, text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		c.reject(notFound("Bad value for parameter %q. Expected an integer, got %q", name, text))
	}
	return n
}

func (c *call) intArg(i int) int { return c.bounded("id", c.args[i]) }

func (c *call) intParam(name string, fallback int) int {
	if !c.query.Has(name) {
		return fallback
	}
	return c.bounded(name, c.query.Get(name))
}

func (c *call) bounded(name, text string) int {
	n := c.number(name, text)
	if n != int64(int32(n)) {
		c.reject(notFound("Bad value for parameter %q. %d is out of range", name, n))
	}
	return int(n)
}

// boolParam takes anything but "true" for false, as Java does.
func (c *call) boolParam(name string, fallback bool) bool {
	if !c.query.Has(name) {
		return fallback
	}
	return strings.EqualFold(c.query.Get(name), "true")
}

// A filter is the upper-case values of a repeatable parameter.
type filter []string

// allows is true of everything if the parameter was not given.
func (f filter) allows(value string) bool { return len(f) == 0 || slices.Contains(f, value) }

func (c *call) filterParam(name string, allowed ...string) filter {
	var chosen filter
	for _, value := range c.query[name] {
		chosen = append(chosen, strings.ToUpper(value))
		if !slices.Contains(allowed, strings.ToUpper(value)) {
			c.reject(notFound("Bad value for parameter %q. Expected one of %s, got %q", name, strings.Join(allowed, ", "), value))
		}
	}
	return chosen
}

const maxQuantiles = 1001

func (c *call) quantilesParam(fallback string) []float64 {
	var quantiles []float64
	for text := range strings.SplitSeq(cmp.Or(c.query.Get("quantiles"), fallback), ",") {
		q, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(q) {
			c.reject(badRequest(`Bad value for parameter "quantiles". Expected a double, got %q`, text))
		}
		quantiles = append(quantiles, q)
		if len(quantiles) > maxQuantiles {
			c.reject(badRequest(`Bad value for parameter "quantiles". At most %d are allowed`, maxQuantiles))
			break
		}
	}
	slices.Sort(quantiles)
	return quantiles
}

// dateParam reads a time with milliseconds and a zone, or else the date that the text begins with.
func (c *call) dateParam(name, fallback string) int64 {
	text := cmp.Or(c.query.Get(name), fallback)
	if t, ok := parseInstant(text); ok {
		return t.UnixMilli()
	}
	date, _, _ := strings.Cut(text, "T")
	t, err := time.Parse("2006-1-2", date)
	if err != nil {
		c.reject(badRequest("Couldn't parse date: %s", text))
	}
	return t.UnixMilli()
}

// zoneHours holds the abbreviations that Go would silently take for GMT.
var zoneHours = map[string]time.Duration{
	"": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
}

func parseInstant(text string) (time.Time, bool) {
	const local = "2006-01-02T15:04:05.000"
	if len(text) <= len(local) {
		return time.Time{}, false
	}
	// A plus sign that was not escaped arrives as a space.
	clock, zone := text[:len(local)], strings.NewReplacer("GMT", "", "UTC", "", " ", "+", ":", "").Replace(text[len(local):])
	if hours, named := zoneHours[zone]; named {
		t, err := time.Parse(local, clock)
		return t.Add(-hours * time.Hour), err == nil
	}
	t, err := time.Parse(local+"Z0700", clock+zone)
	return t, err == nil
}

// pageParams reads the bounds of a page. Spark answers 500 to bad ones.
func (c *call) pageParams(offsetName string, length int) (int, int) {
	offset, length := c.intParam(offsetName, 0), c.intParam("length", length)
	if offset < 0 || length < 1 {
		c.reject(badRequest("%q must not be negative, and \"length\" must be positive", offsetName))
		return 0, 0
	}
	return offset, length
}

func page[T any](items []T, offset, length int) []T {
	items = items[min(offset, len(items)):]
	return items[:min(length, len(items))]
}
