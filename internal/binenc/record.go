package binenc

import (
	"reflect"
	"unsafe"
)

// Coder encodes and decodes records of one type. It is not safe for concurrent use.
type Coder[T any] struct {
	coder   *coder
	encoder encoder
	decoder decoder
	value   T // kept here so that no value escapes to the heap
}

// NewCoder returns a Coder of T, or says why T cannot be encoded.
func NewCoder[T any]() (*Coder[T], error) { return newCoder[T](recordFormat) }

// NewKeyCoder is NewCoder for keys: equal values give equal bytes, which is what a shuffle sorts by.
func NewKeyCoder[T comparable]() (*Coder[T], error) { return newCoder[T](keyFormat) }

func newCoder[T any](f format) (*Coder[T], error) {
	c, err := coderOf(reflect.TypeFor[T](), f)
	if err != nil {
		return nil, err
	}
	return &Coder[T]{coder: c, decoder: decoder{heap: slab{unpooled: true}}}, nil
}

// PointerFree reports whether a T refers to no memory beyond its own.
func (c *Coder[T]) PointerFree() bool { return c.coder.pointerFree }

// Allocated returns about how much memory the last decoded value refers to, not counting its strings.
func (c *Coder[T]) Allocated() int { return int(c.decoder.heap.allocated) }

// Check says why values of t cannot be encoded as records, or returns nil.
func Check(t reflect.Type) error {
	_, err := coderOf(t, recordFormat)
	return err
}

// Append appends v's encoding to b.
func (c *Coder[T]) Append(b []byte, v T) ([]byte, error) {
	e := &c.encoder
	c.value, e.buffer, e.state = v, b, state{levelsLeft: maxDepth}
	c.coder.encode(e, unsafe.Pointer(&c.value))
	return e.buffer, e.err
}

// Decode returns the value that b holds. It shares no memory with b.
func (c *Coder[T]) Decode(b []byte) (T, error) {
	var zero T
	d := &c.decoder
	c.value, d.unread, d.unclaimed, d.heap.allocated, d.state = zero, b, int64(len(b)), 0, state{levelsLeft: maxDepth}
	c.coder.decode(d, unsafe.Pointer(&c.value))
	if len(d.unread) > 0 {
		d.fail(errDamaged)
	}
	return c.value, d.err
}

// Marshal encodes v as a record of its dynamic type.
func Marshal(v any) ([]byte, error) {
	c, err := coderOf(reflect.TypeOf(v), recordFormat)
	if err != nil {
		return nil, err
	}
	addressable := reflect.New(reflect.TypeOf(v))
	addressable.Elem().Set(reflect.ValueOf(v))
	e := &encoder{state: state{levelsLeft: maxDepth}}
	c.encode(e, addressable.UnsafePointer())
	return e.buffer, e.err
}

// Unmarshal decodes what Marshal made of a T.
func Unmarshal[T any](b []byte) (value T, err error) {
	c, err := NewCoder[T]()
	if err != nil {
		return value, err
	}
	return c.Decode(b)
}
