package binenc

import (
	"fmt"
	"hash"
	"hash/fnv"
	"reflect"
	"runtime"
	"sync"
	"unsafe"
)

// A coder saves and loads the value of one type at an address.
type coder struct {
	encode    func(*encoder, unsafe.Pointer)
	decode    func(*decoder, unsafe.Pointer)
	plain     bool  // it is saved as it lies in memory
	leastSize int64 // of a saved value

	// Only for the type of a whole value.
	layout uint64
	types  int // how many it is made of
}

var coders sync.Map // reflect.Type → *coder

func coderOf(t reflect.Type) *coder {
	if c, ok := coders.Load(t); ok {
		return c.(*coder)
	}
	b := builder{map[reflect.Type]*coder{}, fnv.New64a()}
	fmt.Fprint(b.layout, runtime.GOARCH)
	c := b.build(t)
	c.layout, c.types = b.layout.Sum64(), len(b.built)
	coders.Store(t, c)
	return c
}

type builder struct {
	built  map[reflect.Type]*coder
	layout hash.Hash64
}

func (b builder) build(t reflect.Type) *coder {
	fmt.Fprint(b.layout, t, t.Size())
	if c := b.built[t]; c != nil {
		return c
	}
	c := &coder{leastSize: 1}
	id := len(b.built)
	b.built[t] = c // filled in below: a type may point to itself
	switch kind := t.Kind(); {
	case kind == reflect.String:
		c.encode = func(e *encoder, p unsafe.Pointer) { e.text(*(*string)(p)) }
		c.decode = func(d *decoder, p unsafe.Pointer) { *(*string)(p) = d.text() }
	case kind == reflect.Pointer:
		c.forPointer(id, t.Elem(), b.build(t.Elem()))
	case kind == reflect.Slice:
		c.forSlice(id, t.Elem(), b.build(t.Elem()))
	case kind == reflect.Map:
		c.forMap(t, b.build(t.Key()), b.build(t.Elem()))
	case kind == reflect.Array:
		c.forArray(t, b.build(t.Elem()))
	case kind == reflect.Struct:
		c.forStruct(b.members(t))
	case kind <= reflect.Complex128:
		*c = *plain(t.Size())
	default:
		panic(fmt.Sprintf("flat: cannot save %v", t))
	}
	return c
}

func plain(size uintptr) *coder {
	return &coder{
		encode:    func(e *encoder, p unsafe.Pointer) { e.memory(p, size) },
		decode:    func(d *decoder, p unsafe.Pointer) { d.memory(p, size) },
		plain:     true,
		leastSize: int64(size),
	}
}

func (c *coder) encodeEach(e *encoder, first unsafe.Pointer, n int, size uintptr) {
	if c.plain {
		e.memory(first, uintptr(n)*size)
		return
	}
	for i := range uintptr(n) {
		c.encode(e, unsafe.Add(first, i*size))
	}
}

func (c *coder) decodeEach(d *decoder, first unsafe.Pointer, n int, size uintptr) {
	if c.plain {
		d.memory(first, uintptr(n)*size)
		return
	}
	for i := range uintptr(n) {
		c.decode(d, unsafe.Add(first, i*size))
	}
}

func (c *coder) forPointer(id int, target reflect.Type, item *coder) {
	size := target.Size()
	c.encode = func(e *encoder, p unsafe.Pointer) {
		if p = *(*unsafe.Pointer)(p); p == nil {
			e.number(0)
			return
		}
		e.number(1)
		item.encode(e, p)
	}
	c.decode = func(d *decoder, p unsafe.Pointer) {
		if d.number() != 0 && d.claim(1, item.leastSize) == 1 {
			value := d.slabs[id].take(target, size, 1)
			*(*unsafe.Pointer)(p) = value
			item.decode(d, value)
		}
	}
}

// forSlice writes 0 for nil, and else one more than the length.
func (c *coder) forSlice(id int, element reflect.Type, item *coder) {
	size := element.Size()
	c.encode = func(e *encoder, p unsafe.Pointer) {
		slice := *(*[]byte)(p) // only for its address and length, which every slice has alike
		if slice == nil {
			e.number(0)
			return
		}
		e.number(uint64(len(slice)) + 1)
		item.encodeEach(e, unsafe.Pointer(unsafe.SliceData(slice)), len(slice), size)
	}
	c.decode = func(d *decoder, p unsafe.Pointer) {
		switch count := d.number(); count {
		case 0:
		case 1:
			*(*[]struct{})(p) = []struct{}{}
		default:
			if n := d.claim(count-1, item.leastSize); n > 0 {
				first := d.slabs[id].take(element, size, n)
				*(*[]byte)(p) = unsafe.Slice((*byte)(first), n)
				item.decodeEach(d, first, n, size)
			}
		}
	}
}

func (c *coder) forArray(t reflect.Type, item *coder) {
	n, size := t.Len(), t.Elem().Size()
	c.plain, c.leastSize = item.plain, int64(n)*item.leastSize
	c.encode = func(e *encoder, p unsafe.Pointer) { item.encodeEach(e, p, n, size) }
	c.decode = func(d *decoder, p unsafe.Pointer) { item.decodeEach(d, p, n, size) }
}

func (c *coder) forMap(t reflect.Type, key, value *coder) {
	c.encode = func(e *encoder, p unsafe.Pointer) {
		m := reflect.NewAt(t, p).Elem()
		if m.IsNil() {
			e.number(0)
			return
		}
		e.number(uint64(m.Len()) + 1)
		k, v := reflect.New(t.Key()), reflect.New(t.Elem())
		for entries := m.MapRange(); entries.Next(); {
			k.Elem().SetIterKey(entries)
			v.Elem().SetIterValue(entries)
			key.encode(e, k.UnsafePointer())
			value.encode(e, v.UnsafePointer())
		}
	}
	c.decode = func(d *decoder, p unsafe.Pointer) {
		count := d.number()
		if count == 0 {
			return
		}
		n := d.claim(count-1, key.leastSize+value.leastSize)
		m := reflect.MakeMapWithSize(t, n)
		d.mapBytes += 48 + int64(max(n, 5))*int64(t.Key().Size()+t.Elem().Size()+1)*7/4 // a header, and a table that is over half full
		reflect.NewAt(t, p).Elem().Set(m)
		for range n {
			k, v := reflect.New(t.Key()), reflect.New(t.Elem())
			key.decode(d, k.UnsafePointer())
			value.decode(d, v.UnsafePointer())
			m.SetMapIndex(k.Elem(), v.Elem())
		}
	}
}

// A member is a field, or a run of plain fields with the padding between them.
type member struct {
	offset uintptr
	*coder
}

func (b builder) members(t reflect.Type) (members []member, whole bool) {
	whole, inRun := true, false
	for field := range t.Fields() {
		if field.Tag.Get("snapshot") == "-" {
			whole, inRun = false, false
			continue
		}
		fmt.Fprint(b.layout, field.Name, field.Offset)
		c := b.build(field.Type)
		if c.plain && inRun {
			run := &members[len(members)-1]
			run.coder = plain(field.Offset + field.Type.Size() - run.offset)
			continue
		}
		members, inRun = append(members, member{field.Offset, c}), c.plain
	}
	if whole = whole && len(members) == 1 && inRun; whole {
		members[0].coder = plain(t.Size())
	}
	return members, whole
}

func (c *coder) forStruct(members []member, wholeAndPlain bool) {
	if wholeAndPlain {
		*c = *members[0].coder
		return
	}
	c.leastSize = 0
	for _, m := range members {
		c.leastSize += m.leastSize
	}
	c.encode = func(e *encoder, p unsafe.Pointer) {
		for _, m := range members {
			m.encode(e, unsafe.Add(p, m.offset))
		}
	}
	c.decode = func(d *decoder, p unsafe.Pointer) {
		for _, m := range members {
			m.decode(d, unsafe.Add(p, m.offset))
		}
	}
}
