package binenc

import (
	"cmp"
	"errors"
	"fmt"
	"hash"
	"hash/fnv"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

type format int

const (
	snapshotFormat format = iota
	recordFormat
	keyFormat // a record in which equal values have equal bytes
)

// A coder encodes and decodes the value of one type at an address. It decodes into a zero value.
type coder struct {
	encode      func(*encoder, unsafe.Pointer)
	decode      func(*decoder, unsafe.Pointer)
	raw         bool // the encoding is a copy of the value's memory
	pointerFree bool
	minSize     int64 // of an encoded value; 0 only for a type of size 0

	// Only for the type of a whole value.
	layout uint64
	types  int // how many it is made of
}

var coders [keyFormat + 1]sync.Map // for each format, reflect.Type → *coder

func coderOf(t reflect.Type, f format) (*coder, error) {
	if t == nil {
		return nil, errors.New("a nil interface cannot be serialized")
	}
	if c, ok := coders[f].Load(t); ok {
		return c.(*coder), nil
	}
	b := builder{f, map[reflect.Type]*coder{}, fnv.New64a()}
	fmt.Fprint(b.layout, runtime.GOARCH)
	c, err := b.build(t)
	if err != nil {
		return nil, fmt.Errorf("%v cannot be serialized: %w", t, err)
	}
	c.layout, c.types = b.layout.Sum64(), len(b.built)
	coders[f].Store(t, c)
	return c, nil
}

// builder makes the coders of one type and of all the types in it.
type builder struct {
	format format
	built  map[reflect.Type]*coder
	layout hash.Hash64
}

func (b builder) build(t reflect.Type) (c *coder, err error) {
	if b.format == snapshotFormat {
		fmt.Fprint(b.layout, t, t.Size())
	}
	if c := b.built[t]; c != nil {
		return c, nil
	}
	c = &coder{minSize: 1}
	slabID := len(b.built)
	b.built[t] = c // before it is filled in, because a type may refer to itself
	if leaf, ok := b.leafCoder(t); ok {
		*c = leaf
		return c, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		*c, err = b.pointerCoder(t, slabID)
	case reflect.Slice:
		*c, err = b.sliceCoder(t, slabID)
	case reflect.Array:
		*c, err = b.arrayCoder(t)
	case reflect.Complex64:
		*c, err = b.arrayCoder(reflect.TypeFor[[2]float32]())
	case reflect.Complex128:
		*c, err = b.arrayCoder(reflect.TypeFor[[2]float64]())
	case reflect.Map:
		*c, err = b.mapCoder(t)
	case reflect.Struct:
		*c, err = b.structCoder(t)
	default:
		err = fmt.Errorf("%v is of the kind %v; use a concrete type that holds only data", t, t.Kind())
	}
	return c, err
}

// encodeEach encodes n consecutive values of the given size.
func (c *coder) encodeEach(e *encoder, first unsafe.Pointer, n int, size uintptr) {
	if c.raw || size == 0 {
		e.memory(first, uintptr(n)*size)
		return
	}
	for i := range uintptr(n) {
		c.encode(e, unsafe.Add(first, i*size))
	}
}

func (c *coder) decodeEach(d *decoder, first unsafe.Pointer, n int, size uintptr) {
	if c.raw || size == 0 {
		d.memory(first, uintptr(n)*size)
		return
	}
	for i := range uintptr(n) {
		c.decode(d, unsafe.Add(first, i*size))
	}
}

func (b builder) pointerCoder(t reflect.Type, slabID int) (coder, error) {
	if b.format == keyFormat {
		return coder{}, fmt.Errorf("a key cannot hold the pointer %v, whose identity does not survive a shuffle", t)
	}
	target, err := b.build(t.Elem())
	sliceType, size := reflect.SliceOf(t.Elem()), t.Elem().Size()
	return coder{
		minSize: 1,
		encode: func(e *encoder, p unsafe.Pointer) {
			to := *(*unsafe.Pointer)(p)
			if e.length(0, to == nil) {
				target.encode(e, to)
				e.levelsLeft++
			}
		},
		decode: func(d *decoder, p unsafe.Pointer) {
			if d.number() != 0 && d.claim(1, target.minSize) == 1 && d.descend() {
				to := d.slab(slabID).take(sliceType, size, 1)
				*(*unsafe.Pointer)(p) = to
				target.decode(d, to)
				d.levelsLeft++
			}
		},
	}, err
}

// sliceCoder treats every slice as a []byte, but only for its address and length, which all slices keep alike.
func (b builder) sliceCoder(t reflect.Type, slabID int) (coder, error) {
	item, err := b.build(t.Elem())
	size := t.Elem().Size()
	return coder{
		minSize: 1,
		encode: func(e *encoder, p unsafe.Pointer) {
			slice := *(*[]byte)(p)
			if e.length(len(slice), slice == nil) {
				item.encodeEach(e, unsafe.Pointer(unsafe.SliceData(slice)), len(slice), size)
				e.levelsLeft++
			}
		},
		decode: func(d *decoder, p unsafe.Pointer) {
			count := d.number()
			if count == 0 || !d.descend() {
				return
			}
			n := d.claim(count-1, item.minSize)
			if n == 0 || size == 0 { // no memory is needed
				*(*[]struct{})(p) = make([]struct{}, n)
			} else {
				first := d.slab(slabID).take(t, size, n)
				*(*[]byte)(p) = unsafe.Slice((*byte)(first), n)
				item.decodeEach(d, first, n, size)
			}
			d.levelsLeft++
		},
	}, err
}

func (b builder) arrayCoder(t reflect.Type) (coder, error) {
	item, err := b.build(t.Elem())
	n, size := t.Len(), t.Elem().Size()
	return coder{
		raw: item.raw, pointerFree: item.pointerFree, minSize: int64(n) * item.minSize,
		encode: func(e *encoder, p unsafe.Pointer) { item.encodeEach(e, p, n, size) },
		decode: func(d *decoder, p unsafe.Pointer) { item.decodeEach(d, p, n, size) },
	}, err
}

func (b builder) mapCoder(t reflect.Type) (coder, error) {
	keys, keyErr := b.build(t.Key())
	values, valueErr := b.build(t.Elem())
	slotSize := int64(t.Key().Size() + t.Elem().Size() + 1)
	return coder{
		minSize: 1,
		encode: func(e *encoder, p unsafe.Pointer) {
			m := reflect.NewAt(t, p).Elem()
			if !e.length(m.Len(), m.IsNil()) {
				return
			}
			key, value := reflect.New(t.Key()), reflect.New(t.Elem())
			for entry := m.MapRange(); entry.Next(); {
				key.Elem().SetIterKey(entry)
				value.Elem().SetIterValue(entry)
				keys.encode(e, key.UnsafePointer())
				values.encode(e, value.UnsafePointer())
			}
			e.levelsLeft++
		},
		decode: func(d *decoder, p unsafe.Pointer) {
			count := d.number()
			if count == 0 || !d.descend() {
				return
			}
			n := d.claim(count-1, keys.minSize+values.minSize)
			if keys.minSize == 0 { // such a type has only one value, and the input does not bound n
				n = min(n, 1)
			}
			m := reflect.MakeMapWithSize(t, n)
			d.heap.allocated += 48 + int64(max(n, 5))*slotSize*7/4 // a header, and a table that is over half full
			reflect.NewAt(t, p).Elem().Set(m)
			key, value := reflect.New(t.Key()), reflect.New(t.Elem())
			for range n {
				key.Elem().SetZero()
				value.Elem().SetZero()
				keys.decode(d, key.UnsafePointer())
				values.decode(d, value.UnsafePointer())
				m.SetMapIndex(key.Elem(), value.Elem())
			}
			d.levelsLeft++
		},
	}, cmp.Or(keyErr, valueErr)
}

// A member is a field of a struct, or in a snapshot a run of raw fields with the padding between them.
type member struct {
	offset uintptr
	*coder
}

// members returns what is encoded of a struct, and whether that is all its fields.
func (b builder) members(t reflect.Type) (members []member, all bool, err error) {
	tag := "serial"
	if b.format == snapshotFormat {
		tag = "snapshot"
	}
	all, inRun := true, false
	for field := range t.Fields() {
		if field.Name == "_" || field.Tag.Get(tag) == "-" {
			all, inRun = false, false
			continue
		}
		fmt.Fprint(b.layout, field.Name, field.Offset)
		c, err := b.build(field.Type)
		if err != nil {
			return nil, false, fmt.Errorf("field %s: %w", field.Name, err)
		}
		if c.raw && inRun {
			run := &members[len(members)-1]
			run.coder = new(rawCoder(field.Offset + field.Type.Size() - run.offset))
			continue
		}
		members = append(members, member{field.Offset, c})
		inRun = c.raw && b.format == snapshotFormat // padding would make equal keys differ
	}
	return members, all, nil
}

func (b builder) structCoder(t reflect.Type) (coder, error) {
	members, all, err := b.members(t)
	if b.format == snapshotFormat && all && len(members) == 1 && members[0].raw {
		return rawCoder(t.Size()), nil
	}
	c := coder{
		pointerFree: true,
		encode: func(e *encoder, p unsafe.Pointer) {
			for _, m := range members {
				m.encode(e, unsafe.Add(p, m.offset))
			}
		},
		decode: func(d *decoder, p unsafe.Pointer) {
			for _, m := range members {
				m.decode(d, unsafe.Add(p, m.offset))
			}
		},
	}
	for _, m := range members {
		c.minSize += m.minSize
		c.pointerFree = c.pointerFree && m.pointerFree
	}
	if c.minSize == 0 && t.Size() > 0 {
		return placeholderCoder, err
	}
	return c, err
}
