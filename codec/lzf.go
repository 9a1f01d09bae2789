package codec

import (
	"encoding/binary"
	"slices"
)

// The chunks of compress-lzf: the magic, a type, the stored length and, if the
// chunk is compressed, the decoded length.
const (
	lzfMagic               = "ZV"
	lzfStored              = 0
	lzfCompressed          = 1
	lzfStoredHeaderLen     = len(lzfMagic) + 1 + 2
	lzfCompressedHeaderLen = lzfStoredHeaderLen + 2
	lzfMaxChunk            = 1<<16 - 1
)

func appendLZFChunk(dst, src []byte) []byte {
	dst = slices.Grow(dst, lzfCompressedHeaderLen+lzfBound(len(src)))
	stored := len(lzfCompress(dst[len(dst)+lzfCompressedHeaderLen : cap(dst)][:0], src))
	dst = append(dst, lzfMagic...)
	if lzfCompressedHeaderLen+stored >= lzfStoredHeaderLen+len(src) {
		dst = binary.BigEndian.AppendUint16(append(dst, lzfStored), uint16(len(src)))
		return append(dst, src...)
	}
	dst = binary.BigEndian.AppendUint16(append(dst, lzfCompressed), uint16(stored))
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(src)))
	return dst[:len(dst)+stored]
}

type lzfDecoder struct {
	selfContained
	probe []byte
}

func (*lzfDecoder) decode(s step) (used, n int, err error) {
	in := s.in
	if !couldStartWith(in, lzfMagic) || len(in) > 2 && in[2] > lzfCompressed {
		return 0, 0, errNoMagic
	}
	if len(in) < lzfStoredHeaderLen {
		return 0, 0, errNeedInput
	}
	headerLen := lzfStoredHeaderLen
	if in[2] == lzfCompressed {
		headerLen = lzfCompressedHeaderLen
	}
	if used = headerLen + int(binary.BigEndian.Uint16(in[3:])); len(in) < used {
		return 0, 0, errNeedInput
	}
	if n = int(binary.BigEndian.Uint16(in[headerLen-2:])); len(s.dst) < n {
		return 0, n, errNeedSpace
	}
	if payload := in[headerLen:used]; in[2] == lzfStored {
		copy(s.dst, payload)
	} else if !lzfDecompress(s.dst[:n], payload) {
		return 0, 0, errCorrupt
	}
	return used, n, nil
}

func (*lzfDecoder) firstByte() byte { return lzfMagic[0] }

// startsAt does not trust so short a magic: the chunk must decode and, as any
// bytes pass for a stored chunk, one of those must lead to another chunk.
func (d *lzfDecoder) startsAt(in []byte) error {
	d.probe = resized(d.probe, lzfMaxChunk)
	used, _, err := d.decode(step{dst: d.probe, in: in})
	if err == nil && in[2] == lzfStored && !couldStartWith(in[used:], lzfMagic) {
		return errNoMagic
	}
	return err
}
