package codec

import (
	"encoding/binary"
	"slices"

	"github.com/golang/snappy"
)

// The stream of snappy-java: a header, which may recur, and raw snappy blocks
// that each follow their length.
const (
	snappyMagic  = "\x82SNAPPY\x00"
	snappyHeader = snappyMagic + "\x00\x00\x00\x01" + "\x00\x00\x00\x01"
	// snappyMaxRatio is above what the format can reach: 64 bytes from 3.
	snappyMaxRatio = 22
	// snappyMaxProbe bounds the work spent on each guess at where a block begins.
	snappyMaxProbe = 1 << 20
)

func newSnappyEncoder(blockSize int) encoder {
	return encoder{
		header: []byte(snappyHeader),
		appendBlocks: inBlocks(blockSize, func(dst, src []byte) []byte {
			bound := snappy.MaxEncodedLen(len(src))
			dst = slices.Grow(dst, 4+bound)
			n := len(snappy.Encode(dst[len(dst)+4:cap(dst)], src))
			dst = binary.BigEndian.AppendUint32(dst, uint32(n))
			return dst[:len(dst)+n]
		}),
	}
}

type snappyDecoder struct {
	selfContained
	probe []byte
}

func (*snappyDecoder) decode(s step) (used, n int, err error) {
	if couldStartWith(s.in, snappyMagic) {
		if len(s.in) < len(snappyHeader) {
			return 0, 0, errNeedInput
		}
		return len(snappyHeader), 0, nil
	}
	block, n, err := snappyBlock(s.in, MaxBlockSize)
	if err != nil {
		return 0, 0, err
	}
	if len(s.dst) < n {
		return 0, n, errNeedSpace
	}
	if _, err := snappy.Decode(s.dst[:n], block); err != nil {
		return 0, 0, errCorrupt
	}
	return 4 + len(block), n, nil
}

// snappyBlock returns the block at the start of in and its decoded length.
func snappyBlock(in []byte, limit int) (block []byte, decoded int, err error) {
	if len(in) < 4 {
		return nil, 0, errNeedInput
	}
	stored := binary.BigEndian.Uint32(in)
	if stored == 0 || stored > uint32(snappy.MaxEncodedLen(limit)) {
		return nil, 0, errLengths
	}
	if len(in)-4 < int(stored) {
		return nil, 0, errNeedInput
	}
	block = in[4:][:stored]
	decoded, err = snappy.DecodedLen(block)
	if err != nil || decoded > min(limit, snappyMaxRatio*len(block)) || len(block) > snappy.MaxEncodedLen(decoded) {
		return nil, 0, errLengths
	}
	return block, decoded, nil
}

// firstByte is the top byte of any length up to snappyMaxProbe.
func (*snappyDecoder) firstByte() byte { return 0 }

// startsAt has no magic to go by: a block begins where one can be decoded.
func (d *snappyDecoder) startsAt(in []byte) error {
	block, n, err := snappyBlock(in, snappyMaxProbe)
	if err != nil {
		return err
	}
	if n == 0 {
		return errLengths
	}
	d.probe = resized(d.probe, n)
	_, err = snappy.Decode(d.probe, block)
	return err
}
