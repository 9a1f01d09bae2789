package bus

import (
	"bytes"
	"reflect"

	"github.com/sparklog/sparklog/events"
)

const (
	// blockBytes ends a block early, so that a run of huge events is not encoded or loaded all at once.
	blockBytes = 1 << 20
	// keptCost is the least that an event kept in memory counts against the overflow's size, so that this limits them too.
	keptCost = 1 << 10
)

// block is a run of a queue's events, most of them as lines in the overflow file.
type block struct {
	kept    []events.Event // an entry for each event, nil if it is in the file
	encoded int            // how many are in the file
	cost    int64
	extent  extent
}

type blockEncoder struct {
	limit int64 // the size of the file
	data  []byte
}

// encode makes a block of at least the first event of batch. Its lines are valid until the next call.
func (enc *blockEncoder) encode(batch []events.Event) (*block, []byte) {
	blk := &block{kept: make([]events.Event, 0, len(batch))}
	enc.data = enc.data[:0]
	for _, e := range batch {
		if blk.cost > min(blockBytes, enc.limit/4) {
			break
		}
		data, survives := appendChecked(enc.data, e)
		size := int64(len(data)-len(enc.data)) + 1
		if survives && size <= enc.limit/2 {
			enc.data = append(data, '\n')
			blk.kept = append(blk.kept, nil)
			blk.encoded++
			blk.cost += size
		} else {
			blk.kept = append(blk.kept, e)
			blk.cost += max(size, keptCost)
		}
	}
	return blk, enc.data
}

// appendChecked appends e's line to dst, and reports whether decoding it gives e back. It may not: a type can have
// unexported fields, a string bytes that are not UTF-8, and a field of type any an int that returns as a float64.
func appendChecked(dst []byte, e events.Event) (data []byte, survives bool) {
	defer func() {
		if recover() != nil { // in the event's own methods
			data, survives = dst, false
		}
	}()
	if !events.Registered(e) {
		return dst, false
	}
	data, err := events.Append(dst, e)
	if err != nil {
		return dst, false
	}
	line := data[len(dst):]
	back, err := events.Decode(line)
	return data, err == nil && bytes.IndexByte(line, '\n') < 0 && same(reflect.ValueOf(e), reflect.ValueOf(back))
}

// decode appends an entry for each of the block's events to batch. Of a run of events that data does not give back,
// the first becomes a gap and the others nil, so that later events keep their positions.
func (blk *block) decode(batch []events.Event, data []byte, newGap func() *events.Gap) (_ []events.Event, lost int64, cause error) {
	var gap *events.Gap
	for _, e := range blk.kept {
		var err error
		if e == nil {
			var line []byte
			line, data, _ = bytes.Cut(data, []byte{'\n'})
			e, err = events.Decode(line)
		}
		if err == nil {
			batch, gap = append(batch, e), nil
			continue
		}
		if gap == nil {
			gap = newGap()
			batch = append(batch, gap)
		} else {
			batch = append(batch, nil)
		}
		gap.Dropped++
		lost++
		cause = err
	}
	return batch, lost, cause
}

// same is reflect.DeepEqual, except that a nil slice or map equals an empty one, as they do in an event log.
// It ends because b was decoded from JSON, and so has no cycle.
func same(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() {
		return a.IsValid() == b.IsValid()
	}
	return a.Type() == b.Type() && sameOfOneType(a, b)
}

func sameOfOneType(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.String:
		return a.String() == b.String()
	case reflect.Int, reflect.Int64:
		return a.Int() == b.Int()
	case reflect.Bool:
		return a.Bool() == b.Bool()
	case reflect.Pointer, reflect.Interface:
		return same(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range a.NumField() {
			if !sameOfOneType(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Slice, reflect.Array:
		if a.Len() != b.Len() {
			return false
		}
		if a.Kind() == reflect.Slice && a.Type().Elem().Kind() == reflect.Uint8 {
			return bytes.Equal(a.Bytes(), b.Bytes())
		}
		for i := range a.Len() {
			if !sameOfOneType(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		for key, value := range a.Seq2() {
			if !same(value, b.MapIndex(key)) {
				return false
			}
		}
		return a.Len() == b.Len()
	case reflect.Func:
		return a.IsNil() && b.IsNil()
	default:
		return a.Equal(b)
	}
}
