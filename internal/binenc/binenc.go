// Package binenc serializes Go values for the same program to read back.
//
// Unlike gob and JSON it keeps unexported fields and tells nil from empty. Interfaces, functions and channels are
// refused, and what two pointers share comes back as two copies. Damaged input gives an error, never a panic.
//
// There are two formats, built by the same code:
//
//   - A snapshot ([Write], [Read]) is one large value in a file. Memory without pointers is copied as it is, and each
//     distinct string is stored once. It begins with a hash of the type's layout, so that one from another release or
//     architecture is refused. A field tagged snapshot:"-" is left out. The value must have no cycle.
//   - A record ([Coder], [Marshal]) is a small value of a running application: a shuffled or cached row, a broadcast,
//     a task. It has no header, and integers are varints. A time.Time keeps its location, and a type with MarshalBinary
//     and UnmarshalBinary encodes itself. A field tagged serial:"-" is left out.
//
// The package uses unsafe because reflect cannot set unexported fields, and for speed. In CPU time, BenchmarkLoad
// takes 2.5 ms against gob's 9.2 ms, and BenchmarkRecordRoundTrip 250 ns against 1,010 ns.
package binenc

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"unsafe"
)

// ErrForeign means that a snapshot was saved with another definition of its type.
var ErrForeign = errors.New("saved by another version")

// Write saves *v as a snapshot.
func Write[T any](w io.Writer, v *T) error {
	c, err := coderOf(reflect.TypeFor[T](), snapshotFormat)
	if err != nil {
		return err
	}
	e := &encoder{out: w, buffer: make([]byte, 0, bufferSize), stringIDs: map[string]uint64{"": 0}}
	e.levelsLeft = math.MaxInt
	e.number(c.layout)
	c.encode(e, unsafe.Pointer(v))
	e.write(e.buffer)
	return e.err
}

// Read loads a snapshot that takes up at most size bytes of r.
func Read[T any](r io.Reader, size int64) (*T, error) {
	value, _, err := ReadMeasured[T](r, size)
	return value, err
}

// ReadMeasured is [Read], and also returns about how many bytes of memory the value holds.
func ReadMeasured[T any](r io.Reader, size int64) (value *T, memory int64, err error) {
	c, err := coderOf(reflect.TypeFor[T](), snapshotFormat)
	if err != nil {
		return nil, 0, err
	}
	d := &decoder{in: r, buffer: make([]byte, bufferSize), unclaimed: size, strings: []string{""}, slabs: make([]slab, c.types)}
	d.levelsLeft = math.MaxInt
	if d.number() != c.layout && d.err == nil {
		return nil, 0, ErrForeign
	}
	value = new(T)
	c.decode(d, unsafe.Pointer(value))
	if d.err != nil {
		return nil, 0, fmt.Errorf("damaged: %w", d.err)
	}
	for _, s := range d.slabs {
		memory += s.allocated
	}
	return value, memory + d.stringSlab.allocated + d.heap.allocated, nil
}
