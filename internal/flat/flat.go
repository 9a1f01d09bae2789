// Package flat saves Go values to be loaded again by the same program.
//
// It exists for speed. Memory without pointers is copied as it lies, and each
// distinct string is stored once, so loading costs little more than reading and
// strings that were shared still are. Unexported fields are saved too; a field
// tagged snapshot:"-" is not. Values must not form cycles, and what two pointers
// share comes back as two copies. A saved value begins with a hash of its type's
// layout, so one from another release or architecture is refused.
package flat

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unsafe"
)

// ErrForeign means that a value was saved with another definition of its type.
var ErrForeign = errors.New("saved by another version")

var errDamaged = errors.New("a length is out of range")

const bufferSize = 64 << 10

// Write saves *v.
func Write[T any](w io.Writer, v *T) error {
	c := coderOf(reflect.TypeFor[T]())
	e := &encoder{Writer: bufio.NewWriterSize(w, bufferSize), strings: map[string]uint64{"": 0}}
	e.number(c.layout)
	c.encode(e, unsafe.Pointer(v))
	return e.Flush()
}

// Read loads a value that takes up at most size bytes of r.
func Read[T any](r io.Reader, size int64) (*T, error) {
	c := coderOf(reflect.TypeFor[T]())
	d := &decoder{in: bufio.NewReaderSize(r, bufferSize), left: size, strings: []string{""}}
	if d.number() != c.layout && d.err == nil {
		return nil, ErrForeign
	}
	v := new(T)
	if c.decode(d, unsafe.Pointer(v)); d.err != nil {
		return nil, fmt.Errorf("damaged: %w", d.err)
	}
	return v, nil
}

// encoder ignores errors, which its Writer keeps for Flush.
type encoder struct {
	*bufio.Writer
	strings map[string]uint64
}

func (e *encoder) number(n uint64) { _, _ = e.Write(binary.AppendUvarint(e.AvailableBuffer(), n)) }

func (e *encoder) memory(p unsafe.Pointer, size uintptr) {
	_, _ = e.Write(unsafe.Slice((*byte)(p), size))
}

// text writes a string's number, and after a new number the string.
func (e *encoder) text(s string) {
	id, known := e.strings[s]
	if known {
		e.number(id)
		return
	}
	id = uint64(len(e.strings))
	e.strings[s] = id
	e.number(id)
	e.number(uint64(len(s)))
	_, _ = e.WriteString(s)
}

// decoder reads only zeros after its first error.
type decoder struct {
	in      *bufio.Reader
	left    int64 // bytes that no list or string has yet claimed: it bounds allocation
	strings []string
	err     error
}

func (d *decoder) number() (n uint64) {
	if d.err == nil {
		if n, d.err = binary.ReadUvarint(d.in); d.err != nil {
			return 0
		}
	}
	return n
}

func (d *decoder) memory(p unsafe.Pointer, size uintptr) {
	if d.err == nil {
		_, d.err = io.ReadFull(d.in, unsafe.Slice((*byte)(p), size))
	}
}

// claim returns n, if the input is long enough to hold that many items.
func (d *decoder) claim(n uint64, leastSize int64) int {
	if n > uint64(d.left/max(leastSize, 1)) {
		d.err = errDamaged
		return 0
	}
	d.left -= int64(n) * leastSize
	return int(n)
}

func (d *decoder) text() string {
	id := d.number()
	if id == uint64(len(d.strings)) {
		text := make([]byte, d.claim(d.number(), 1))
		d.memory(unsafe.Pointer(unsafe.SliceData(text)), uintptr(len(text)))
		d.strings = append(d.strings, unsafe.String(unsafe.SliceData(text), len(text)))
	}
	if id >= uint64(len(d.strings)) {
		d.err = errDamaged
		return ""
	}
	return d.strings[id]
}
