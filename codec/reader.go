package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"testing"
)

// ErrNoMoreYet means that a growing stream has no more for now.
var ErrNoMoreYet = errors.New("no more yet")

// A DamageError reports a place where a stream cannot be decoded. Reading can
// go on after it.
type DamageError struct {
	Codec  Codec
	Offset int64 // of the first byte that was given up, in the stored stream
	Cut    bool  // the stream stops short here, and nothing follows
	Cause  error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%v stream, stored byte %d: %v", e.Codec, e.Offset, e.Cause)
}

func (e *DamageError) Unwrap() error { return e.Cause }

var errCut = errors.New("the stream is cut short")

// Reads from the source start small, for callers who want only a stream's
// head, and double up to a size that still fits the processor's cache.
const (
	firstReadSize = 16 << 10
	maxReadSize   = 128 << 10
)

// A workspace is the memory of a Reader, which the next one can use.
type workspace struct {
	input []byte
	spill []byte // for a unit that does not fit the caller's buffer
	zstd  *zstdDecoder
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// A Reader decompresses a stream.
type Reader struct {
	// Growing says that the source may have more after it has returned io.EOF.
	// It can be changed between reads.
	Growing bool

	src         io.Reader
	readSize    int
	sourceAtEOF bool // src has returned io.EOF during this Read

	codec     Codec
	detected  bool
	decoder   decoder // nil for None
	resyncing bool    // looking for a place to go on from

	work    *workspace
	in      []byte // the part of work.input that is not decoded yet
	offset  int64  // of in[0]
	spilled []byte // the part of work.spill that is not handed over yet
	pending error  // met after the bytes that Read last returned
}

// NewReader returns a Reader of src in the codec that [Detect] finds.
func NewReader(src io.Reader, hint Codec) *Reader {
	work := workspaces.Get().(*workspace)
	return &Reader{src: src, readSize: firstReadSize, codec: hint, work: work, in: work.input[:0]}
}

// NewTailReader returns a Reader of the end of a stream, of which src may begin
// at any byte. It starts at the first block or frame that stands on its own.
func (c Codec) NewTailReader(src io.Reader) *Reader {
	r := NewReader(src, c)
	r.use(c)
	r.resyncing = true
	return r
}

// Codec returns the stream's codec: the hint, until Read has seen the content.
func (r *Reader) Codec() Codec { return r.codec }

// Offset returns how many stored bytes have been decoded or passed over.
func (r *Reader) Offset() int64 { return r.offset }

// Close releases the Reader's memory. It does not close the source.
func (r *Reader) Close() error {
	if r.work == nil {
		return nil
	}
	if r.decoder != nil {
		r.decoder.reset()
	}
	if testing.Testing() { // the decoder holds a channel, and one made under testing/synctest would crash the next test
		r.work.zstd = nil
	}
	workspaces.Put(r.work)
	r.work, r.in, r.spilled = nil, nil, nil
	return nil
}

// Read decompresses as many whole blocks as fit straight into p, all of which
// it may use as scratch space. Only a block that is larger than p is copied.
// It returns bytes or an error, never both; the package's description lists
// the errors. One from the source is passed on, and the Read can be repeated.
func (r *Reader) Read(p []byte) (int, error) {
	switch {
	case r.work == nil:
		return 0, fs.ErrClosed
	case len(p) == 0:
		return 0, nil
	case r.pending != nil:
		err := r.pending
		r.pending = nil
		return 0, err
	}
	r.sourceAtEOF = false
	if err := r.detect(); err != nil {
		return 0, err
	}
	read := r.readUnits
	if r.decoder == nil {
		read = r.readPlain
	}
	n, err := read(p)
	if n == 0 {
		return 0, err
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, ErrNoMoreYet) { // these two are for the next Read to find afresh
		r.pending = err
	}
	return n, nil
}

func (r *Reader) detect() error {
	for !r.detected {
		switch {
		case detectable(r.in) || r.inputState() == inputEnded:
			r.use(Detect(r.in, r.codec))
		case r.sourceAtEOF:
			return ErrNoMoreYet
		default:
			if err := r.fill(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) use(c Codec) {
	r.codec, r.detected = c, true
	switch c {
	case LZ4:
		r.decoder = new(lz4Decoder)
	case LZF:
		r.decoder = new(lzfDecoder)
	case Snappy:
		r.decoder = new(snappyDecoder)
	case Gzip:
		r.decoder = new(gzipDecoder)
	case Zstd:
		if r.work.zstd == nil {
			r.work.zstd = newZstdDecoder()
		}
		r.decoder = r.work.zstd
	}
}

func (r *Reader) readPlain(p []byte) (n int, err error) {
	if len(r.in) > 0 {
		n = copy(p, r.in)
		r.consume(n)
		return n, nil
	}
	n, err = io.ReadAtLeast(r.src, p, 1)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) {
		err = r.end()
	}
	return n, err
}

// readUnits fills p with decoded units (blocks or frames). Each round does one of these:
//
//  1. Hands over what is left of a unit that did not fit an earlier p.
//  2. After damage, searches the input for the start of the next unit.
//  3. Decodes a unit into p or, if even an empty p is too small for it, into the spill buffer.
//  4. If the unit is incomplete, reads more input, or reports that there is none.
func (r *Reader) readUnits(p []byte) (n int, err error) {
	for err == nil {
		copied := copy(p[n:], r.spilled)
		n, r.spilled = n+copied, r.spilled[copied:]
		if n == len(p) {
			break
		}
		if r.resyncing {
			err = r.resync()
			continue
		}
		s := step{dst: p[n:], in: r.in, inputState: r.inputState(), nextSpace: max(len(p), zstdMaxBlock+zstdSlack)}
		used, made, outcome := r.decoder.decode(s)
		if errors.Is(outcome, errNeedSpace) {
			if n > 0 {
				break
			}
			r.work.spill = resized(r.work.spill, made)
			s.dst = r.work.spill
			used, made, outcome = r.decoder.decode(s)
			r.spilled, made = s.dst[:made], 0
		}
		switch {
		case outcome == nil:
			r.consume(used)
			n += made
		case !errors.Is(outcome, errNeedInput):
			err = r.skipDamage(outcome)
		case !r.sourceAtEOF:
			err = r.fill()
		default:
			err = r.incompleteUnit()
		}
	}
	return n, err
}

// incompleteUnit returns the error for a unit that the source cannot complete: damage, a cut, or no more for now.
func (r *Reader) incompleteUnit() error {
	// A damaged length also points past the end, but has sound units after it.
	if len(r.in) > 0 {
		if _, found := r.nextStart(r.in[1:]); found {
			return r.skipDamage(errLengths)
		}
	}
	if r.Growing || len(r.in) == 0 && !r.decoder.unfinished() {
		return r.end()
	}
	err := &DamageError{Codec: r.codec, Offset: r.offset, Cut: true, Cause: errCut}
	r.decoder.reset()
	r.consume(len(r.in))
	return err
}

// skipDamage abandons the unit at hand, and reports it.
func (r *Reader) skipDamage(cause error) error {
	err := &DamageError{Codec: r.codec, Offset: r.offset, Cause: cause}
	// What does not belong in an unfinished frame may be the start of the next.
	// Anything else has failed as a start already.
	if insideFrame := r.decoder.unfinished() && (r.codec == Zstd || r.codec == Gzip); !insideFrame {
		r.consume(min(1, len(r.in)))
	}
	r.decoder.reset()
	r.resyncing = true
	return err
}

// resync skips input up to the next unit that decoding can start from.
func (r *Reader) resync() error {
	at, found := r.nextStart(r.in)
	r.consume(at)
	switch {
	case found:
		r.resyncing = false
		return nil
	case !r.sourceAtEOF:
		return r.fill()
	case !r.Growing:
		r.consume(len(r.in))
	}
	return r.end()
}

// nextStart returns where in in the first unit starts or, if none is found,
// the first place where more input could show one.
func (r *Reader) nextStart(in []byte) (at int, found bool) {
	undecided := len(in)
	for i := 0; ; i++ {
		skip := bytes.IndexByte(in[i:], r.decoder.firstByte())
		if skip < 0 {
			return undecided, false
		}
		i += skip
		switch err := r.decoder.startsAt(in[i:]); {
		case err == nil:
			return i, true
		case errors.Is(err, errNeedInput) && !r.sourceAtEOF:
			return i, false
		case errors.Is(err, errNeedInput):
			undecided = min(undecided, i)
		}
	}
}

// fill reads from the source once, and adds what it gets to r.in.
func (r *Reader) fill() error {
	if want := max(r.readSize, len(r.in)); cap(r.in)-len(r.in) < want {
		r.work.input = slices.Grow(append(r.work.input[:0], r.in...), want)
		r.in = r.work.input
	}
	n, err := io.ReadAtLeast(r.src, r.in[len(r.in):][:r.readSize], 1)
	r.in = r.in[:len(r.in)+n]
	r.readSize = min(2*r.readSize, maxReadSize)
	r.sourceAtEOF = errors.Is(err, io.EOF)
	if r.sourceAtEOF {
		return nil
	}
	return err
}

func (r *Reader) consume(n int) {
	r.in = r.in[n:]
	r.offset += int64(n)
}

func (r *Reader) inputState() inputState {
	switch {
	case !r.sourceAtEOF:
		return inputContinues
	case r.Growing:
		return inputPaused
	}
	return inputEnded
}

func (r *Reader) end() error {
	if r.Growing {
		return ErrNoMoreYet
	}
	return io.EOF
}
