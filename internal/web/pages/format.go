package pages

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

// How much of a log's text a page shows in one place.
const (
	maxWord      = 40 // characters
	maxLine      = 200
	maxParagraph = 1000
	maxListing   = 48 << 10 // bytes
	maxLinks     = 20
)

func clip(text string, most int) string {
	n := 0
	for i := range text {
		if n++; n > most {
			text = text[:i] + "…"
			break
		}
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// shortTitle makes one line of a name or description.
func shortTitle(text string) string { return clip(facts.LabelWithin(maxLine, text), maxLine) }

// slug makes a title fit to be a parameter or an id: "Shuffle read" gives "shuffle-read".
func slug(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(words, "-")
}

func duration(ms int64) string {
	const second, minute, hour, day = 1000, 60_000, 3_600_000, 86_400_000
	switch {
	case ms < second:
		return fmt.Sprintf("%d ms", ms)
	case ms < minute:
		return fmt.Sprintf("%d.%d s", ms/second, ms%second/100)
	case ms < hour:
		return fmt.Sprintf("%d min %02d s", ms/minute, ms%minute/second)
	case ms < 2*day:
		return fmt.Sprintf("%d h %02d min", ms/hour, ms%hour/minute)
	}
	return fmt.Sprintf("%d d %d h", ms/day, ms%day/hour)
}

func nanoseconds(ns int64) string {
	if 0 < ns && ns < 10e6 {
		return fmt.Sprintf("%.1f ms", float64(ns)/1e6)
	}
	return duration(ns / 1e6)
}

func size(bytes int64) string { return strings.Replace(format.Bytes(bytes), ".0 B", " B", 1) }

func count(n int64) string { return format.Count(n) }

func decimal[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// permille words a share that a column holds as an integer.
func permille(n int64) string { return format.Percent(float64(n) / 1000) }

// share returns part as thousandths of whole.
func share(part, whole int64) int64 {
	if whole <= 0 {
		return 0
	}
	return int64(1000 * float64(part) / float64(whole))
}

// compact words a number in few characters: 0.25, 12.5, 340K.
func compact(v float64) string {
	suffixes := []string{"", "K", "M", "B", "T"}
	for v >= 1000 && len(suffixes) > 1 {
		v, suffixes = v/1000, suffixes[1:]
	}
	scale := 10.0
	if v < 10 {
		scale = 100
	}
	return strconv.FormatFloat(math.Round(v*scale)/scale, 'f', -1, 64) + suffixes[0]
}

var (
	countUnit    = chart.Unit{Format: compact, Whole: true}
	rateUnit     = chart.Unit{Format: compact}
	sizeUnit     = chart.Unit{Format: func(v float64) string { return size(int64(v)) }, Bytes: true}
	durationUnit = chart.Unit{Format: func(v float64) string { return duration(int64(v)) }, Whole: true}
)
