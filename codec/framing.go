package codec

import "errors"

// A decoder takes one codec's stream apart, a unit at a time. A unit is a
// block, a frame or a header: the least that can be decoded in one go.
type decoder interface {
	// decode decodes the unit at the start of s.in into s.dst, and returns how
	// much of each it used. It returns errNeedInput if s.in holds only part of the
	// unit, and errNeedSpace, with the room that it needs as n, if s.dst is too
	// small. Any other error is damage.
	decode(s step) (used, n int, err error)
	// firstByte is the first byte of every place that startsAt accepts.
	firstByte() byte
	// startsAt reports whether decoding could begin afresh at in[0]: nil,
	// errNeedInput if it cannot tell yet, or another error.
	startsAt(in []byte) error
	// unfinished reports whether the stream must not end after the last unit.
	unfinished() bool
	// reset forgets what was being decoded.
	reset()
}

// A step is what a decoder is given to work on.
type step struct {
	dst, in    []byte
	inputState inputState
	// nextSpace is the size of the next dst, which a decoder gets by returning errNeedSpace.
	nextSpace int
}

// An inputState says what follows the input at hand.
type inputState uint8

const (
	inputContinues inputState = iota // perhaps more
	inputPaused                      // nothing for now
	inputEnded                       // nothing
)

var (
	errNeedInput = errors.New("more input is needed")
	errNeedSpace = errors.New("more room is needed")
	errNoMagic   = errors.New("no block begins here")
	errLengths   = errors.New("a block has impossible lengths")
	errCorrupt   = errors.New("a block cannot be decompressed")
)

// selfContained is embedded by decoders whose units owe nothing to each other.
type selfContained struct{}

func (selfContained) unfinished() bool { return false }
func (selfContained) reset()           {}

// An encoder writes one codec's framing.
type encoder struct {
	header, trailer []byte
	// appendBlocks appends the stored form of src to dst. It is safe for
	// concurrent use, and nil if the stored form is src itself.
	appendBlocks func(dst, src []byte) []byte
}

// inBlocks returns a function that cuts its input into blocks for appendBlock.
func inBlocks(size int, appendBlock func(dst, src []byte) []byte) func(dst, src []byte) []byte {
	return func(dst, src []byte) []byte {
		for len(src) > 0 {
			n := min(len(src), size)
			dst, src = appendBlock(dst, src[:n]), src[n:]
		}
		return dst
	}
}

// resized returns a slice of n bytes, in b's memory if that is large enough.
func resized(b []byte, n int) []byte {
	if cap(b) < n {
		return make([]byte, n)
	}
	return b[:n]
}
