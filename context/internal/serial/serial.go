// Package serial turns Go values into bytes that another process of the same
// binary reads back: shuffled and cached records, broadcasts, task descriptions.
//
// Unlike gob and JSON it keeps unexported fields, tells nil from empty, writes
// no header, and gives equal keys equal bytes, which is what a shuffle sorts by.
// Interfaces, functions and channels are refused, unless their field has the
// tag serial:"-". The bytes are no stored format: they die with the application.
package serial

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// maxDepth stops a value that points to itself.
const maxDepth = 10_000

var (
	errDamaged = errors.New("the encoded value is damaged")
	errTooDeep = fmt.Errorf("the value nests more than %d deep, or points to itself", maxDepth)
)

// Coder encodes and decodes values of one type, for one goroutine.
type Coder[T any] struct {
	plan  *plan
	state state
	value T // kept here so that no value escapes to the heap
}

// NewCoder returns a Coder of T, or says why T cannot be encoded.
func NewCoder[T any]() (*Coder[T], error) { return newCoder[T](false) }

// NewKeyCoder is NewCoder for keys: equal values give equal bytes.
func NewKeyCoder[T comparable]() (*Coder[T], error) { return newCoder[T](true) }

func newCoder[T any](asKey bool) (*Coder[T], error) {
	p, err := planFor(reflect.TypeFor[T](), asKey)
	if err != nil {
		return nil, err
	}
	return &Coder[T]{plan: p}, nil
}

// Flat reports whether a T refers to no memory beyond its own.
func (c *Coder[T]) Flat() bool { return c.plan.flat }

// Allocated returns about how much memory the last decoded value refers to, beyond its strings.
func (c *Coder[T]) Allocated() int { return c.state.allocated }

// Check says why values of t cannot be encoded, or returns nil.
func Check(t reflect.Type) error {
	_, err := planFor(t, false)
	return err
}

// Append appends v's encoding to b.
func (c *Coder[T]) Append(b []byte, v T) ([]byte, error) {
	c.state, c.value = state{buf: b}, v
	c.plan.encode(&c.state, unsafe.Pointer(&c.value))
	return c.state.buf, c.state.err
}

// Decode returns the value that b holds. It shares no memory with b.
func (c *Coder[T]) Decode(b []byte) (T, error) {
	var zero T
	c.state, c.value = state{buf: b}, zero
	c.plan.decode(&c.state, unsafe.Pointer(&c.value))
	if len(c.state.buf) > 0 {
		c.state.fail(errDamaged)
	}
	return c.value, c.state.err
}

// Marshal encodes v as its dynamic type.
func Marshal(v any) ([]byte, error) {
	p, err := planFor(reflect.TypeOf(v), false)
	if err != nil {
		return nil, err
	}
	addressable := reflect.New(reflect.TypeOf(v))
	addressable.Elem().Set(reflect.ValueOf(v))
	var s state
	p.encode(&s, addressable.UnsafePointer())
	return s.buf, s.err
}

// Unmarshal decodes what Marshal made of a T.
func Unmarshal[T any](b []byte) (T, error) {
	c, err := NewCoder[T]()
	if err != nil {
		var zero T
		return zero, err
	}
	return c.Decode(b)
}

type planKey struct {
	typ   reflect.Type
	asKey bool
}

var plans sync.Map // planKey → *plan

func planFor(t reflect.Type, asKey bool) (*plan, error) {
	if t == nil {
		return nil, errors.New("a nil interface cannot be serialized")
	}
	if p, ok := plans.Load(planKey{t, asKey}); ok {
		return p.(*plan), nil
	}
	p, err := (&planner{asKey: asKey, begun: map[reflect.Type]*plan{}}).plan(t)
	if err != nil {
		return nil, fmt.Errorf("%v cannot be serialized: %w", t, err)
	}
	plans.Store(planKey{t, asKey}, p)
	return p, nil
}
