package events

import "strings"

// An accumulableTemplate is the text of one accumulator around its two values.
// Every task of a stage repeats it, and it is over half of a large log's bytes.
// Comparing it in two runs takes a third of the time of reading its seven keys.
type accumulableTemplate struct {
	head, tail string // empty until learnt
	value      Accumulable
	misses     uint8
}

// learnAfter spares stages of a few tasks the cost of learning.
const learnAfter = 4

const (
	idKey     = `{"ID":`
	updateKey = `,"Update":`
	valueKey  = `,"Value":`
)

// scanAccumulableItem reads a list's item by its template if it can.
func (d *Decoder) scanAccumulableItem(s string, v *Accumulable) string {
	if len(s) <= len(idKey) {
		return failed
	}
	id, _ := scanInt64(s[len(idKey):])
	t := &d.templates[uint8(id)]
	if rest := t.scan(d, s, v); rest != failed {
		return rest
	}
	rest := d.scanAccumulable(s, v)
	if rest == failed {
		return failed
	}
	if t.value.ID != v.ID {
		t.value.ID, t.head, t.misses = v.ID, "", 0
		return rest
	}
	t.misses++
	if t.misses == learnAfter {
		t.learn(s[:len(s)-len(rest)], v)
	}
	return rest
}

func (t *accumulableTemplate) scan(d *Decoder, s string, v *Accumulable) string {
	n := len(t.head)
	if n == 0 || len(s) < n || s[:n] != t.head {
		return failed
	}
	*v = t.value
	s = d.scanAccumValue(s[n:], &v.Update)
	if len(s) < len(valueKey) || s[:len(valueKey)] != valueKey {
		return failed
	}
	s = d.scanAccumValue(s[len(valueKey):], &v.Value)
	if n = len(t.tail); len(s) < n || s[:n] != t.tail {
		return failed
	}
	return s[n:]
}

// learn takes only an item that is exactly what we would write, so that where its values stand is certain.
func (t *accumulableTemplate) learn(text string, v *Accumulable) {
	var buffer [256]byte
	if v.Update.IsZero() || v.Value.IsZero() || string(appendAccumulable(buffer[:0], v)) != text {
		return
	}
	t.value = *v
	t.value.Update, t.value.Value = AccumNumber(0), AccumNumber(0)
	head, tail, _ := strings.Cut(string(appendAccumulable(buffer[:0], &t.value)), updateKey+"0"+valueKey+"0")
	t.head, t.tail = head+updateKey, tail
}
