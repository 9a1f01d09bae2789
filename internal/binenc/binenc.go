// Package binenc saves Go values to be loaded again by the same program.
//
// It exists for speed. Memory without pointers is copied as it lies, and each
// distinct string is stored once, so loading costs little more than reading and
// strings that were shared still are. Unexported fields are saved too; a field
// tagged snapshot:"-" is not. Values must not form cycles, and what two pointers
// share comes back as two copies. A saved value begins with a hash of its type's
// layout, so one from another release or architecture is refused.
package binenc

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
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
	value, _, err := ReadMeasured[T](r, size)
	return value, err
}

// ReadMeasured is [Read], and also returns about how many bytes of memory the value holds.
func ReadMeasured[T any](r io.Reader, size int64) (value *T, memory int64, err error) {
	c := coderOf(reflect.TypeFor[T]())
	d := &decoder{in: r, buffer: make([]byte, bufferSize), left: size, strings: []string{""}, slabs: make([]slab, c.types)}
	if d.number() != c.layout && d.err == nil {
		return nil, 0, ErrForeign
	}
	v := new(T)
	c.decode(d, unsafe.Pointer(v))
	if d.err != nil {
		return nil, 0, fmt.Errorf("damaged: %w", d.err)
	}
	for _, s := range d.slabs {
		memory += s.allocated
	}
	return v, memory + d.texts.allocated + d.mapBytes, nil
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
	in             io.Reader
	buffer, unread []byte
	left           int64 // bytes that no list or string has yet claimed: it bounds allocation
	strings        []string
	texts          slab
	slabs          []slab // by the type of pointer or slice
	mapBytes       int64
	err            error
}

func (d *decoder) number() (n uint64) {
	if len(d.unread) > 0 && d.unread[0] < 0x80 {
		n, d.unread = uint64(d.unread[0]), d.unread[1:]
		return n
	}
	if len(d.unread) < binary.MaxVarintLen64 {
		d.fill()
	}
	n, size := binary.Uvarint(d.unread)
	if size <= 0 {
		d.fail(io.ErrUnexpectedEOF)
		return 0
	}
	d.unread = d.unread[size:]
	return n
}

// fill reads on after what is unread. With bufio in its place, loading took a third longer.
func (d *decoder) fill() {
	if d.err != nil {
		return
	}
	kept := copy(d.buffer, d.unread)
	n, err := io.ReadFull(d.in, d.buffer[kept:])
	if d.unread = d.buffer[:kept+n]; err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		d.fail(err)
	}
}

func (d *decoder) fail(err error) { d.err, d.unread = cmp.Or(d.err, err), nil }

func (d *decoder) memory(p unsafe.Pointer, size uintptr) {
	for rest := unsafe.Slice((*byte)(p), size); ; {
		n := copy(rest, d.unread)
		if d.unread, rest = d.unread[n:], rest[n:]; len(rest) == 0 {
			return
		}
		if d.fill(); len(d.unread) == 0 {
			d.fail(io.ErrUnexpectedEOF)
			return
		}
	}
}

// claim returns n, if the input is long enough to hold that many items.
func (d *decoder) claim(n uint64, leastSize int64) int {
	if high, size := bits.Mul64(n, uint64(max(leastSize, 1))); high > 0 || size > uint64(d.left) {
		d.fail(errDamaged)
		return 0
	}
	d.left -= int64(n) * leastSize
	return int(n)
}

func (d *decoder) text() string {
	id := d.number()
	if id == uint64(len(d.strings)) {
		var text string
		if n := d.claim(d.number(), 1); n > 0 {
			first := d.texts.take(reflect.TypeFor[byte](), 1, n)
			d.memory(first, uintptr(n))
			text = unsafe.String((*byte)(first), n)
		}
		d.strings = append(d.strings, text)
	}
	if id >= uint64(len(d.strings)) {
		d.fail(errDamaged)
		return ""
	}
	return d.strings[id]
}
