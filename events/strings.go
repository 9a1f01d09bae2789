package events

import (
	"hash/maphash"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

const (
	cachedStrings   = 1 << 12
	guessBits       = 13
	maxCachedLength = 8 << 10
)

// A site is a place in the schema where a string stands. Those of struct fields are generated.
type site uint8

const siteMapKey site = 0

// stringCache interns strings and guesses the next. Logs say the same things in
// the same order, so the last string at a site, with the last one anywhere,
// nearly always predicts the next: one comparison then replaces the search for
// the closing quote, the unescaping and the allocation.
type stringCache struct {
	entries [cachedStrings]struct{ quoted, text string }
	guesses [1 << guessBits]uint16
	lastAt  [256]uint16
	last    uint16
	evicted uint16
}

var stringSeed = maphash.MakeSeed()

func (d *Decoder) scanString(s string, at site) (string, string) {
	c := &d.strings
	history := uint32(c.lastAt[at]) | uint32(c.last)<<12 | uint32(at)<<24
	guess := &c.guesses[history*0x9E3779B1>>(32-guessBits)]
	slot := *guess % cachedStrings
	entry := &c.entries[slot]
	if n := len(entry.quoted); n > 0 && len(s) >= n && s[:n] == entry.quoted {
		c.lastAt[at], c.last = slot, slot
		return entry.text, s[n:]
	}

	n := jsonstr.Length(s)
	if n == 0 {
		if isNull(s) {
			return "", s[4:]
		}
		return "", failed
	}
	text, slot, ok := d.intern(s[:n])
	if !ok {
		return "", failed
	}
	*guess, c.lastAt[at], c.last = slot, slot, slot
	return text, s[n:]
}

// intern decodes a quoted string, or finds it in one of the two slots where it may be.
func (d *Decoder) intern(quoted string) (text string, slot uint16, ok bool) {
	c := &d.strings
	if len(quoted) > maxCachedLength {
		text, ok = d.unquote(quoted)
		return strings.Clone(text), 0, ok
	}
	slot = uint16(maphash.String(stringSeed, quoted) % cachedStrings)
	for range 2 {
		if c.entries[slot].quoted == quoted {
			return c.entries[slot].text, slot, true
		}
		slot ^= 1
	}
	if text, ok = d.unquote(quoted); !ok {
		return "", 0, false
	}
	c.evicted++
	slot ^= c.evicted & 1
	entry := &c.entries[slot]
	if len(text) == len(quoted)-2 {
		entry.quoted = strings.Clone(quoted)
		entry.text = entry.quoted[1 : len(quoted)-1]
	} else {
		entry.quoted, entry.text = strings.Clone(quoted), strings.Clone(text)
	}
	return entry.text, slot, true
}

// unquote decodes a string into memory that the next call reuses.
func (d *Decoder) unquote(quoted string) (text string, ok bool) {
	if inner := quoted[1 : len(quoted)-1]; jsonstr.PlainPrefix(inner) == len(inner) {
		return inner, true
	}
	decoded, err := jsontext.AppendUnquote(d.scratch[:0], quoted)
	if cap(decoded) <= 1<<20 {
		d.scratch = decoded
	}
	return view(decoded), err == nil
}
