package pages

import (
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

// Short names for the formatters that most columns use.
var (
	clip     = format.Clip
	count    = format.Count
	duration = format.Duration
	size     = format.Size
)

// shortTitle makes one line of a name or description.
func shortTitle(text string) string { return clip(facts.LabelWithin(maxLine, text), maxLine) }

// slug makes a title fit to be a parameter or an id: "Shuffle read" gives "shuffle-read".
func slug(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return strings.Join(words, "-")
}

func decimal[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// permille formats a share that a column holds as an integer.
func permille(n int64) string { return format.Percent(float64(n) / 1000) }

// share returns part as thousandths of whole.
func share(part, whole int64) int64 {
	if whole <= 0 {
		return 0
	}
	return int64(1000 * float64(part) / float64(whole))
}

// compact formats a number in few characters: 0.25, 12.5, 340K.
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
