package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const (
	zstdMagic          = "\x28\xb5\x2f\xfd"
	zstdBlockHeaderLen = 3
	zstdChecksumLen    = 4
	zstdMaxBlock       = 128 << 10
	// zstdSlack is the room past its output that lets the library copy in
	// whole vectors.
	zstdSlack = 64
	// zstdMaxWhole bounds a frame that is held in memory to be decoded at once.
	zstdMaxWhole = 2 << 20
)

func newZstdEncoder(level int) (encoder, error) {
	e, err := zstd.NewWriter(nil,
		zstd.WithWindowSize(2*batchSize), // before the level, which would then halve the blocks: 6% slower
		zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)),
		zstd.WithEncoderCRC(true),
		zstd.WithSingleSegment(true), // so that even a tiny frame states its size
		zstd.WithEncoderConcurrency(maxInFlight))
	if err != nil {
		return encoder{}, err
	}
	return encoder{appendBlocks: func(dst, src []byte) []byte { return e.EncodeAll(src, dst) }}, nil
}

// A zstdDecoder decodes a frame in one of two ways. A small, complete frame
// goes straight into the caller's memory. Any other is fed to the library's
// stream decoder, which costs a copy out of its window. That decoder cannot
// resume after an end of input, so it is only ever given whole blocks.
type zstdDecoder struct {
	lib *zstd.Decoder

	toSkip int64 // what is left of a skippable frame

	streaming   bool
	hasChecksum bool
	feed        zstdFeed
}

// A zstdFeed holds what the stream decoder is to read next.
type zstdFeed struct {
	header bytes.Buffer // of the frame, until its first block is there
	block  []byte
}

func (f *zstdFeed) Read(p []byte) (int, error) {
	if f.header.Len() > 0 || len(f.block) == 0 {
		return f.header.Read(p)
	}
	n := copy(p, f.block)
	f.block = f.block[n:]
	return n, nil
}

func newZstdDecoder() *zstdDecoder {
	lib, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxWindowSize))
	if err != nil {
		panic(err) // the options are constants
	}
	return &zstdDecoder{lib: lib}
}

func (d *zstdDecoder) decode(s step) (used, n int, err error) {
	switch {
	case len(s.in) == 0:
		return 0, 0, errNeedInput
	case d.streaming:
		return d.decodeBlock(s)
	case d.toSkip > 0:
		used = int(min(d.toSkip, int64(len(s.in))))
		d.toSkip -= int64(used)
		return used, 0, nil
	}
	var h zstd.Header
	if err := parseZstdHeader(&h, s.in); err != nil {
		return 0, 0, err
	}
	if h.Skippable {
		d.toSkip = int64(h.SkippableSize)
		return h.HeaderSize, 0, nil
	}

	// A frame that can be checked before it is handed over is, whatever that costs.
	checkable := h.HasCheckSum && h.HasFCS && h.FrameContentSize <= zstdMaxWhole
	size, room, err := measureZstdFrame(&h, s.in)
	switch {
	case errors.Is(err, errNeedInput) && s.inputState == inputContinues && (checkable || room <= s.nextSpace):
		return 0, 0, errNeedInput
	case err != nil:
	case room <= len(s.dst):
		// An empty destination spares the library a copy of each block.
		out, err := d.lib.DecodeAll(s.in[:size], s.dst[:0:room])
		if err == nil {
			if len(out) > 0 && &out[0] != &s.dst[0] {
				copy(s.dst, out)
			}
			return size, len(out), nil
		}
		if checkable {
			return 0, 0, err
		}
	case checkable || room <= s.nextSpace:
		return 0, room, errNeedSpace
	}

	// The frame is large, unfinished or partly damaged: take what blocks it has.
	d.streaming, d.hasChecksum = true, h.HasCheckSum
	d.feed.header.Reset()
	d.feed.header.Write(s.in[:h.HeaderSize])
	return h.HeaderSize, 0, d.lib.Reset(&d.feed)
}

func (d *zstdDecoder) decodeBlock(s step) (used, n int, err error) {
	b, err := parseZstdBlock(s.in, d.hasChecksum)
	switch {
	case err != nil:
		return 0, 0, err
	case b.empty && !b.last:
		return b.size, 0, nil // the library would read on past it
	case len(s.dst) < zstdMaxBlock:
		return 0, zstdMaxBlock, errNeedSpace
	}
	d.feed.block = s.in[:b.size]
	n, err = d.lib.Read(s.dst)
	d.feed.block = nil
	if err != nil && (!errors.Is(err, io.EOF) || !b.last) {
		return 0, 0, err
	}
	if b.last {
		d.reset()
	}
	return b.size, n, nil
}

func (*zstdDecoder) firstByte() byte { return zstdMagic[0] }

func (*zstdDecoder) startsAt(in []byte) error {
	if !couldStartWith(in, zstdMagic) {
		return errNoMagic
	}
	var h zstd.Header
	return parseZstdHeader(&h, in)
}

func (d *zstdDecoder) unfinished() bool { return d.streaming || d.toSkip > 0 }

func (d *zstdDecoder) reset() {
	d.streaming, d.toSkip = false, 0
	// DecodeAll would wait for ever for the state that a stream holds.
	_ = d.lib.Reset(nil) // fails only after Close
}

func isSkippableFrame(in []byte) bool {
	return len(in) >= 4 && in[0]&0xf0 == 0x50 && string(in[1:4]) == "\x2a\x4d\x18"
}

func parseZstdHeader(h *zstd.Header, in []byte) error {
	switch err := h.Decode(in); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errNeedInput
	case errors.Is(err, zstd.ErrMagicMismatch):
		return errors.New("no frame begins here")
	case err != nil:
		return err
	}
	window := h.WindowSize
	if h.SingleSegment {
		window = h.FrameContentSize
	}
	if window > MaxWindowSize {
		return fmt.Errorf("a frame asks for a window of %d bytes, over the limit of %d MiB", window, MaxWindowSize>>20)
	}
	return nil
}

// measureZstdFrame returns the stored size of the frame at the start of in,
// and the room needed to decode it at once. It gives up past zstdMaxWhole.
// With errNeedInput, room is for the blocks seen so far.
func measureZstdFrame(h *zstd.Header, in []byte) (size, room int, err error) {
	if h.FrameContentSize > zstdMaxWhole {
		return 0, 0, errNeedSpace
	}
	size, room = h.HeaderSize, zstdSlack
	for room <= zstdMaxWhole+zstdSlack {
		b, err := parseZstdBlock(in[size:], h.HasCheckSum)
		if err != nil {
			return 0, room, err
		}
		size, room = size+b.size, room+zstdMaxBlock
		if b.last {
			if h.HasFCS {
				room = int(h.FrameContentSize) + zstdSlack
			}
			return size, room, nil
		}
	}
	return 0, 0, errNeedSpace
}

type zstdBlock struct {
	size        int // with its header and, for the last, the frame's checksum
	last, empty bool
}

func parseZstdBlock(in []byte, frameHasChecksum bool) (zstdBlock, error) {
	const repeatedByte, reserved = 1, 3
	if len(in) < zstdBlockHeaderLen {
		return zstdBlock{}, errNeedInput
	}
	header := int(in[0]) | int(in[1])<<8 | int(in[2])<<16
	kind, length := header>>1&3, header>>3
	if kind == reserved || length > zstdMaxBlock {
		return zstdBlock{}, errLengths
	}
	b := zstdBlock{size: zstdBlockHeaderLen + length, last: header&1 == 1, empty: length == 0}
	if kind == repeatedByte {
		b.size = zstdBlockHeaderLen + 1
	}
	if b.last && frameHasChecksum {
		b.size += zstdChecksumLen
	}
	if len(in) < b.size {
		return zstdBlock{}, errNeedInput
	}
	return b, nil
}
