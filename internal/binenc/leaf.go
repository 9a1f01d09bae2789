package binenc

import (
	"encoding"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"
)

// leafCoder returns the coder of a type that is not encoded by way of other types. This is where the formats differ most.
func (b builder) leafCoder(t reflect.Type) (c coder, ok bool) {
	kind := t.Kind()
	switch {
	case b.format == snapshotFormat && kind == reflect.String:
		return internedStringCoder, true
	case b.format == snapshotFormat:
		return rawCoder(t.Size()), kind <= reflect.Complex128
	case kind == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[time.Time]()):
		return timeCoder, true
	case marshalsItself(t):
		return marshalerCoder(t), true
	case b.format == keyFormat && kind == reflect.Float32:
		return floatKeyCoder[float32](), true
	case b.format == keyFormat && kind == reflect.Float64:
		return floatKeyCoder[float64](), true
	}
	switch kind {
	case reflect.String:
		return stringCoder, true
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		return varintCoder[int](), true
	case reflect.Int16:
		return varintCoder[int16](), true
	case reflect.Int32:
		return varintCoder[int32](), true
	case reflect.Int64, reflect.Uint64:
		return varintCoder[int64](), true
	}
	return rawCoder(t.Size()), kind <= reflect.Float64
}

func rawCoder(size uintptr) coder {
	return coder{
		raw: true, pointerFree: true, minSize: int64(size),
		encode: func(e *encoder, p unsafe.Pointer) { e.memory(p, size) },
		decode: func(d *decoder, p unsafe.Pointer) {
			if size > uintptr(len(d.unread)) {
				d.memory(p, size)
				return
			}
			copy(unsafe.Slice((*byte)(p), size), d.unread) // the common case, which saves a call
			d.unread = d.unread[size:]
		},
	}
}

// varintCoder uses the zigzag encoding, in which small negative numbers are short too.
func varintCoder[T int | int16 | int32 | int64]() coder {
	return coder{
		pointerFree: true, minSize: 1,
		encode: func(e *encoder, p unsafe.Pointer) {
			n := int64(*(*T)(p))
			e.number(uint64(n<<1 ^ n>>63))
		},
		decode: func(d *decoder, p unsafe.Pointer) {
			n := d.number()
			*(*T)(p) = T(int64(n>>1) ^ -int64(n&1))
		},
	}
}

// floatKeyCoder follows Spark: -0 is the same key as 0, and all NaNs are one key.
func floatKeyCoder[T float32 | float64]() coder {
	zero, nan := T(0), T(math.NaN())
	size := unsafe.Sizeof(zero)
	c := rawCoder(size)
	c.raw = false
	c.encode = func(e *encoder, p unsafe.Pointer) {
		if f := float64(*(*T)(p)); f == 0 {
			p = unsafe.Pointer(&zero)
		} else if math.IsNaN(f) {
			p = unsafe.Pointer(&nan)
		}
		e.memory(p, size)
	}
	return c
}

var stringCoder = coder{
	minSize: 1,
	encode:  func(e *encoder, p unsafe.Pointer) { e.text(*(*string)(p)) },
	decode:  func(d *decoder, p unsafe.Pointer) { *(*string)(p) = string(d.text()) },
}

var internedStringCoder = coder{
	minSize: 1,
	encode:  func(e *encoder, p unsafe.Pointer) { e.internedText(*(*string)(p)) },
	decode:  func(d *decoder, p unsafe.Pointer) { *(*string)(p) = d.internedText() },
}

// placeholderCoder writes one byte for a struct whose fields are all left out. So whatever takes up memory takes up input too.
var placeholderCoder = coder{
	minSize: 1,
	encode:  func(e *encoder, _ unsafe.Pointer) { e.number(0) },
	decode:  func(d *decoder, _ unsafe.Pointer) { d.number() },
}

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// marshalsItself reports whether t is a marshaler. A struct with an embedded field never counts: the methods may be
// that field's, and would lose the other fields.
func marshalsItself(t reflect.Type) bool {
	isEmbedded := func(f reflect.StructField) bool { return f.Anonymous }
	return reflect.PointerTo(t).Implements(reflect.TypeFor[marshaler]()) &&
		(t.Kind() != reflect.Struct || !slices.ContainsFunc(slices.Collect(t.Fields()), isEmbedded))
}

func marshalerCoder(t reflect.Type) coder {
	at := func(p unsafe.Pointer) marshaler { return reflect.NewAt(t, p).Interface().(marshaler) }
	return coder{
		minSize: int64(min(t.Size(), 1)),
		encode: func(e *encoder, p unsafe.Pointer) {
			data, err := at(p).MarshalBinary()
			e.fail(err)
			e.number(uint64(len(data)))
			e.buffer = append(e.buffer, data...)
		},
		decode: func(d *decoder, p unsafe.Pointer) { d.fail(at(p).UnmarshalBinary(slices.Clone(d.text()))) },
	}
}

// timeCoder keeps a time's location. MarshalBinary keeps only the offset, which
// gives wrong dates and hours in arithmetic across a daylight saving change.
var timeCoder = coder{
	minSize: 1,
	encode: func(e *encoder, p unsafe.Pointer) {
		t := (*time.Time)(p)
		_, offset := t.Zone()
		e.number(uint64(t.Unix()))
		e.number(uint64(t.Nanosecond()))
		e.number(uint64(uint32(offset)))
		e.text(t.Location().String())
	},
	decode: func(d *decoder, p unsafe.Pointer) {
		seconds, nanos, offset := int64(d.number()), int64(d.number()), int(int32(d.number()))
		name := string(d.text())
		t := time.Unix(seconds, nanos).In(locationNamed(name))
		if _, found := t.Zone(); found != offset || t.Location().String() != name {
			t = t.In(time.FixedZone(name, offset))
		}
		*(*time.Time)(p) = t
	},
}

var locations sync.Map // name → *time.Location

// locationNamed returns UTC for a name that the time zone database lacks.
func locationNamed(name string) *time.Location {
	if l, ok := locations.Load(name); ok {
		return l.(*time.Location)
	}
	l, err := time.LoadLocation(name)
	if err != nil {
		l = time.UTC
	}
	locations.Store(name, l)
	return l
}
