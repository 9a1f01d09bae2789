package codec

import (
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/gzip"
)

const gzipMagic = "\x1f\x8b\x08"

// A gzipDecoder runs the library's reader, which cannot resume after an end of
// input, as a coroutine that is suspended whenever input runs out.
type gzipDecoder struct {
	lib    gzip.Reader
	source gzipSource
	out    []byte // the library's own, since it keeps it while suspended
	unread []byte // the part of out that is not handed over yet
	err    error  // what ended the member, once unread is used up

	resume func() (struct{}, bool) // nil between members
	stop   func()
}

func (d *gzipDecoder) decode(s step) (used, n int, err error) {
	if len(s.dst) == 0 {
		return 0, 1, errNeedSpace
	}
	if d.resume == nil {
		if err := d.startsAt(s.in); err != nil {
			return 0, 0, err
		}
		d.resume, d.stop = iter.Pull(d.readMember)
	}
	if len(d.unread) == 0 && d.err == nil {
		d.source.in, d.source.ended = s.in, s.inputState == inputEnded
		d.resume()
		used = len(s.in) - len(d.source.in)
	}
	n = copy(s.dst, d.unread)
	d.unread = d.unread[n:]
	switch {
	case used > 0 || n > 0:
		return used, n, nil
	case errors.Is(d.err, io.EOF):
		d.reset()
		return 0, 0, nil
	case d.err == nil || errors.Is(d.err, io.ErrUnexpectedEOF):
		return 0, 0, errNeedInput
	}
	return 0, 0, d.err
}

func (d *gzipDecoder) readMember(suspend func(struct{}) bool) {
	d.source.suspend = suspend
	d.out = resized(d.out, 32<<10)
	d.err = d.lib.Reset(&d.source)
	d.lib.Multistream(false)
	for d.err == nil {
		var n int
		n, d.err = d.lib.Read(d.out)
		d.unread = d.out[:n]
		if n > 0 && !suspend(struct{}{}) {
			return
		}
	}
}

func (*gzipDecoder) firstByte() byte { return gzipMagic[0] }

func (*gzipDecoder) startsAt(in []byte) error {
	const headerLen, reservedFlags = 10, 0xe0
	switch {
	case !couldStartWith(in, gzipMagic):
		return errNoMagic
	case len(in) < headerLen:
		return errNeedInput
	case in[3]&reservedFlags != 0 || in[8]&^6 != 0:
		return gzip.ErrHeader
	}
	return nil
}

func (d *gzipDecoder) unfinished() bool { return d.resume != nil }

func (d *gzipDecoder) reset() {
	if d.resume != nil {
		d.source.in = nil
		d.stop()
	}
	d.resume, d.unread, d.err = nil, nil, nil
}

// A gzipSource is the coroutine's input.
type gzipSource struct {
	in      []byte
	ended   bool
	suspend func(struct{}) bool
}

func (s *gzipSource) await() bool {
	for len(s.in) == 0 {
		if s.ended || !s.suspend(struct{}{}) {
			return false
		}
	}
	return true
}

func (s *gzipSource) Read(p []byte) (int, error) {
	if !s.await() {
		return 0, io.EOF
	}
	n := copy(p, s.in)
	s.in = s.in[n:]
	return n, nil
}

// ReadByte keeps the library from reading past the end of a member.
func (s *gzipSource) ReadByte() (byte, error) {
	if len(s.in) == 0 && !s.await() {
		return 0, io.EOF
	}
	b := s.in[0]
	s.in = s.in[1:]
	return b, nil
}
