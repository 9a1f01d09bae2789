package codec

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/OneOfOne/xxhash"
	"github.com/pierrec/lz4/v4"
)

// The block stream of lz4-java. A header is the magic, a token (method and
// size class), the stored and decoded lengths, and a checksum. A header with
// no content marks the end of a stream.
const (
	lz4Magic      = "LZ4Block"
	lz4HeaderLen  = len(lz4Magic) + 1 + 3*4
	lz4Stored     = 0x10
	lz4Compressed = 0x20
	lz4MinLog     = 10 // size class 0 is blocks of up to 1<<10 bytes
)

var errChecksum = errors.New("a block fails its checksum")

func lz4Checksum(b []byte) uint32 {
	return xxhash.Checksum32S(b, 0x9747b28c) & 0x0fffffff
}

type lz4Header struct {
	token           byte
	stored, decoded int
	checksum        uint32
}

func (h lz4Header) append(dst []byte) []byte {
	dst = append(append(dst, lz4Magic...), h.token)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(h.stored))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(h.decoded))
	return binary.LittleEndian.AppendUint32(dst, h.checksum)
}

func parseLZ4Header(in []byte) (lz4Header, error) {
	if !couldStartWith(in, lz4Magic) {
		return lz4Header{}, errNoMagic
	}
	if len(in) < lz4HeaderLen {
		return lz4Header{}, errNeedInput
	}
	stored, decoded := binary.LittleEndian.Uint32(in[9:]), binary.LittleEndian.Uint32(in[13:])
	h := lz4Header{in[8], int(stored), int(decoded), binary.LittleEndian.Uint32(in[17:])}
	method := h.token & 0xf0
	switch {
	case decoded > 1<<(lz4MinLog+h.token&0x0f):
	case method == lz4Stored && stored == decoded && (decoded > 0 || h.checksum == 0):
		return h, nil
	case method == lz4Compressed && decoded > 0 && stored <= uint32(lz4.CompressBlockBound(h.decoded)) && h.decoded/256 <= h.stored:
		return h, nil
	}
	return h, errLengths
}

func newLZ4Encoder(blockSize int) encoder {
	class := byte(max(0, bits.Len(uint(blockSize-1))-lz4MinLog))
	return encoder{
		trailer: lz4Header{token: lz4Stored | class}.append(nil),
		appendBlocks: inBlocks(blockSize, func(dst, src []byte) []byte {
			bound := lz4.CompressBlockBound(len(src))
			dst = slices.Grow(dst, lz4HeaderLen+bound)
			payload := dst[len(dst)+lz4HeaderLen : cap(dst)]
			h := lz4Header{token: lz4Compressed | class, decoded: len(src), checksum: lz4Checksum(src)}
			var err error
			if h.stored, err = lz4.CompressBlock(src, payload, nil); err != nil || h.stored == 0 || h.stored >= len(src) {
				h.token, h.stored = lz4Stored|class, copy(payload, src)
			}
			dst = h.append(dst)
			return dst[:len(dst)+h.stored]
		}),
	}
}

type lz4Decoder struct {
	awaitsEndMark bool
}

func (d *lz4Decoder) decode(s step) (used, n int, err error) {
	h, err := parseLZ4Header(s.in)
	if err != nil {
		return 0, 0, err
	}
	used = lz4HeaderLen + h.stored
	if len(s.in) < used {
		return 0, 0, errNeedInput
	}
	if len(s.dst) < h.decoded {
		return 0, h.decoded, errNeedSpace
	}
	payload, out := s.in[lz4HeaderLen:used], s.dst[:h.decoded]
	if h.token&0xf0 == lz4Stored {
		copy(out, payload)
	} else if n, err := lz4.UncompressBlock(payload, out); err != nil || n != len(out) {
		return 0, 0, errCorrupt
	}
	if len(out) > 0 && lz4Checksum(out) != h.checksum {
		return 0, 0, errChecksum
	}
	d.awaitsEndMark = len(out) > 0
	return used, len(out), nil
}

func (*lz4Decoder) firstByte() byte { return lz4Magic[0] }

func (*lz4Decoder) startsAt(in []byte) error {
	_, err := parseLZ4Header(in)
	return err
}

func (d *lz4Decoder) unfinished() bool { return d.awaitsEndMark }
func (d *lz4Decoder) reset()           { d.awaitsEndMark = false }
