package serial

import "encoding/binary"

// state is the output so far while encoding, and the input left while decoding.
type state struct {
	buf       []byte
	depth     int
	allocated int
	err       error
}

func (s *state) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// descend reports whether to go one level deeper. If so, the caller lowers depth afterwards.
func (s *state) descend() bool {
	if s.depth++; s.depth > maxDepth {
		s.fail(errTooDeep)
	}
	return s.err == nil
}

func (s *state) putNumber(n uint64) { s.buf = binary.AppendUvarint(s.buf, n) }

func (s *state) number() uint64 {
	n, width := binary.Uvarint(s.buf)
	if width <= 0 {
		s.fail(errDamaged)
		return 0
	}
	s.buf = s.buf[width:]
	return n
}

func (s *state) take(n uint64) []byte {
	if n > uint64(len(s.buf)) {
		s.fail(errDamaged)
		return nil
	}
	taken := s.buf[:n]
	s.buf = s.buf[n:]
	return taken
}

// putLength writes the length of a slice or map, and reports whether its elements are to follow.
func (s *state) putLength(n int, isNil bool) bool {
	if isNil {
		s.putNumber(0)
		return false
	}
	s.putNumber(uint64(n) + 1)
	return s.descend()
}

// length reads what putLength wrote. Elements that take up memory take up input too, which bounds their number.
func (s *state) length(elementSize uintptr) (int, bool) {
	n := s.number()
	if n == 0 {
		return 0, false
	}
	if int(n-1) < 0 || elementSize > 0 && n-1 > uint64(len(s.buf)) {
		s.fail(errDamaged)
	}
	return int(n - 1), s.descend()
}
