package pages

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

// A link with no Href is drawn as text.
type link struct {
	Text, Href string
	Class      string
	Count      int
	Current    bool
}

// links is a block of links side by side, to choose one from.
type links []link

// A cell is one value in a table or among facts.
type cell struct {
	Text, Href  string
	Class, Hint string
	Time        *moment
	Links       []link
	Sub         string // a second, quieter line
	Sparks      []spark
	Bar         chart.Percent // drawn under the text
}

func (c cell) empty() bool { return c.Text == "" && c.Time == nil && len(c.Links) == 0 }

// textCell holds any text of a log.
func textCell(text string) cell { return cell{Text: clip(text, maxLine)} }

// titleCell is the name of a row, with another below it if that says something else.
func titleCell(title, sub, href string) cell {
	c := cell{Text: shortTitle(title), Href: href, Sub: shortTitle(sub)}
	if c.Text == "" || c.Text == c.Sub {
		c.Text, c.Sub = c.Sub, ""
	}
	return c
}

// errorCell is the line that matters of an error's text.
func errorCell(text, href string) cell {
	return cell{Text: clip(facts.Headline(text), maxLine), Href: href, Class: "error"}
}

// linksCell links to the first few of some things.
func linksCell[T any](all []T, most int, linkTo func(T) link) cell {
	c := cell{Links: mapped(firstOf(all, most), linkTo)}
	if more := len(all) - most; more > 0 {
		c.Links = append(c.Links, link{Text: fmt.Sprintf("+%d more", more)})
	}
	return c
}

// logsCell is the one place where addresses from a log become links, and only those of the web do.
func logsCell(logs events.Properties) cell {
	return linksCell(logs, 6, func(log events.Entry[string]) link {
		l := link{Text: clip(log.Key, maxWord)}
		u, err := url.Parse(log.Value)
		if err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && len(log.Value) <= maxParagraph {
			l.Href = u.String()
		}
		return l
	})
}

// The layouts of times. The script knows their fields too.
const (
	dateAndTime = time.DateTime
	timeOfDay   = time.TimeOnly
)

// A moment is drawn in UTC, and moved to the reader's zone by the script.
type moment struct {
	Millis int64
	Layout string
}

func (m *moment) String() string { return time.UnixMilli(m.Millis).UTC().Format(m.Layout) }

func timeCell(millis int64, layout string) cell {
	if millis <= 0 {
		return cell{}
	}
	return cell{Time: &moment{millis, layout}}
}

// A state is a status as it is shown: a word and a CSS class.
type state struct{ word, class string }

var (
	failed     = state{"failed", "bad"}
	unfinished = state{"unfinished", "warn"}
	killed     = state{"killed", "idle"}
	running    = state{"running", "run"}
	pending    = state{"pending", "idle"}
	skipped    = state{"skipped", "idle"}
	succeeded  = state{"succeeded", "ok"}
)

func (s state) cell() cell { return cell{Text: s.word, Class: "state " + s.class} }

// urgency sorts failures before successes.
func (s state) urgency() int64 { return int64(slices.Index(classesByUrgency, s.class)) }

var classesByUrgency = []string{"idle", "ok", "run", "warn", "bad"}

// A factList is a block of labelled values.
type factList []fact

// tiles is a block of a few facts in large type.
type tiles factList

type fact struct {
	Label string
	Value cell
}

// add leaves out a fact that has no value.
func (f *factList) add(label string, value cell) {
	if !value.empty() {
		*f = append(*f, fact{label, value})
	}
}

func (f *factList) text(label, text string) { f.add(label, textCell(text)) }

// amount leaves out a zero.
func (f *factList) amount(label string, format func(int64) string, n int64) {
	if n != 0 {
		f.text(label, format(n))
	}
}

// A notice is a block that stands out.
type notice struct {
	Class       string // that of a state
	Title, Text string
	Message     string // the text of an error
	Facts       factList
	Links       []link
	Detail      *listing // folded
}

// errorNotice shows the line that matters of an error, and opens to show its whole text, if there is more.
func errorNotice(message, text string) *notice {
	n := &notice{Class: "bad", Title: "Why it failed", Message: message}
	if text != "" && strings.TrimSpace(text) != message {
		n.Detail = newListing(text)
	}
	return n
}

// A listing is a block of text that keeps its lines.
type listing struct {
	Text  string
	Whole string // the address of the text, unclipped
}

// newListing cuts the middle from a long text: a stack trace ends with its first cause.
func newListing(text string) *listing {
	if over := len(text) - maxListing; over > 0 {
		text = fmt.Sprintf("%s\n\n[… %s left out …]\n\n%s", text[:maxListing/2], size(int64(over)), text[len(text)-maxListing/2:])
	}
	return &listing{Text: strings.ToValidUTF8(strings.Trim(text, "\n"), "\uFFFD")}
}

// A remark is a block of one quiet paragraph.
type remark string

// A subheading is a block that titles those after it.
type subheading string

// progress is a block that shows how much of a log has been read.
type progress struct {
	Share float64
	Size  int64
}

func (p *progress) String() string { return format.Percent(p.Share) + " of " + size(p.Size) }

// breakdown is a block that divides one bar into phases.
type breakdown []chart.Slice

// newBreakdown labels each phase with its time and its share. See [chart.Divide].
func newBreakdown(phases []chart.Phase, least chart.Percent) breakdown {
	parts := chart.Divide(phases, least)
	for i, part := range parts {
		parts[i].Label = fmt.Sprintf("%s %s (%s)", part.Label, duration(part.Amount), format.Percent(float64(part.Width)/100))
	}
	return parts
}

func firstOf[T any](all []T, n int) []T { return all[:min(n, len(all))] }

// mapped returns what f makes of each element, or nil if f is nil.
func mapped[T, U any](all []T, f func(T) U) []U {
	if f == nil {
		return nil
	}
	results := make([]U, len(all))
	for i, one := range all {
		results[i] = f(one)
	}
	return results
}
