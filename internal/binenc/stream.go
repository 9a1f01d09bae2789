package binenc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"reflect"
	"unsafe"
)

const (
	bufferSize = 64 << 10
	maxDepth   = 10_000 // of a record; it stops one that points to itself
)

var (
	errDamaged = errors.New("a length is out of range")
	errTooDeep = fmt.Errorf("the value nests more than %d deep, or points to itself", maxDepth)
)

// state is what an encoder and a decoder both track.
type state struct {
	err        error // the first
	levelsLeft int
}

func (s *state) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// descend reports whether to go into a pointer, slice or map. If so, the caller increments levelsLeft afterwards.
func (s *state) descend() bool {
	s.levelsLeft--
	if s.levelsLeft < 0 {
		s.fail(errTooDeep)
	}
	return s.err == nil
}

// encoder appends to a buffer. For a snapshot it empties that into out.
type encoder struct {
	state
	buffer    []byte
	out       io.Writer
	stringIDs map[string]uint64
}

// number appends a varint, without the store of the whole slice that binary.AppendUvarint needs.
func (e *encoder) number(n uint64) {
	for ; n >= 0x80; n >>= 7 {
		e.buffer = append(e.buffer, byte(n)|0x80)
	}
	e.buffer = append(e.buffer, byte(n))
}

func (e *encoder) memory(p unsafe.Pointer, size uintptr) {
	data := unsafe.Slice((*byte)(p), size)
	if e.out != nil && len(e.buffer)+len(data) > bufferSize {
		e.write(e.buffer)
		e.write(data)
		e.buffer = e.buffer[:0]
		return
	}
	e.buffer = append(e.buffer, data...)
}

func (e *encoder) write(data []byte) {
	if e.err == nil {
		_, e.err = e.out.Write(data)
	}
}

// length writes 0 for nil and otherwise n+1, and descends unless the value is nil.
func (e *encoder) length(n int, isNil bool) bool {
	if isNil {
		e.number(0)
		return false
	}
	e.number(uint64(n) + 1)
	return e.descend()
}

func (e *encoder) text(s string) {
	e.number(uint64(len(s)))
	e.buffer = append(e.buffer, s...)
}

// internedText writes a string's id, followed by the string if the id is new.
func (e *encoder) internedText(s string) {
	id, known := e.stringIDs[s]
	if known {
		e.number(id)
		return
	}
	id = uint64(len(e.stringIDs))
	e.stringIDs[s] = id
	e.number(id)
	e.number(uint64(len(s)))
	e.memory(unsafe.Pointer(unsafe.StringData(s)), uintptr(len(s)))
}

// decoder consumes unread. For a snapshot it refills that from in. After an error it allocates no more slices or maps.
type decoder struct {
	state
	unread    []byte
	unclaimed int64 // input bytes that no length has yet accounted for; this bounds allocation
	heap      slab  // for a record, whose slabs would keep other records alive; it also counts maps

	// Only for a snapshot.
	in         io.Reader
	buffer     []byte
	strings    []string // by id
	stringSlab slab
	slabs      []slab // by the type of pointer or slice
}

// refill reads more input after what is unread. With bufio in its place, loading took a third longer.
func (d *decoder) refill() {
	if d.in == nil || d.err != nil {
		return
	}
	kept := copy(d.buffer, d.unread)
	n, err := io.ReadFull(d.in, d.buffer[kept:])
	d.unread = d.buffer[:kept+n]
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		d.fail(err)
	}
}

func (d *decoder) number() (n uint64) {
	if len(d.unread) > 0 && d.unread[0] < 0x80 {
		n, d.unread = uint64(d.unread[0]), d.unread[1:]
		return n
	}
	if d.in != nil && len(d.unread) < binary.MaxVarintLen64 {
		d.refill()
	}
	n, size := binary.Uvarint(d.unread)
	if size <= 0 {
		d.fail(io.ErrUnexpectedEOF)
		return 0
	}
	d.unread = d.unread[size:]
	return n
}

func (d *decoder) memory(p unsafe.Pointer, size uintptr) {
	rest := unsafe.Slice((*byte)(p), size)
	for {
		n := copy(rest, d.unread)
		d.unread, rest = d.unread[n:], rest[n:]
		if len(rest) == 0 {
			return
		}
		d.refill()
		if len(d.unread) == 0 {
			d.fail(io.ErrUnexpectedEOF)
			return
		}
	}
}

// claim returns n if the input is long enough for that many items of at least minSize bytes. Otherwise it fails and returns 0.
func (d *decoder) claim(n uint64, minSize int64) int {
	high, size := bits.Mul64(n, uint64(minSize))
	if high > 0 || size > uint64(d.unclaimed) || n > math.MaxInt {
		d.fail(errDamaged)
		return 0
	}
	d.unclaimed -= int64(size)
	return int(n)
}

// text returns what [encoder.text] wrote, as a part of the record's input.
func (d *decoder) text() (text []byte) {
	n := d.number()
	if n > uint64(len(d.unread)) {
		d.fail(errDamaged)
		return nil
	}
	text, d.unread = d.unread[:n], d.unread[n:]
	return text
}

func (d *decoder) internedText() string {
	id := d.number()
	if id == uint64(len(d.strings)) {
		var text string
		if n := d.claim(d.number(), 1); n > 0 {
			first := d.stringSlab.take(reflect.TypeFor[[]byte](), 1, n)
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

// slab returns where the values of one type of pointer or slice are allocated.
func (d *decoder) slab(id int) *slab {
	if d.slabs == nil {
		return &d.heap
	}
	return &d.slabs[id]
}
