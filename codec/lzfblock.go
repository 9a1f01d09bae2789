package codec

import (
	"encoding/binary"
	"math/bits"
)

// LZF data is a series of literal runs and matches. The top three bits of a
// control byte are 0 for a run, whose length less one is in the other five.
// Otherwise they are a match's length less two, with 7 meaning "add the next
// byte"; the other five and a last byte are its distance less one.
const (
	lzfMaxRun      = 1 << 5
	lzfMaxDistance = 1 << 13
	lzfMaxMatch    = 2 + 7 + 255
	lzfMinMatch    = 4 // the format allows 3, which gains too little to look for
	lzfHashBits    = 13
)

// lzfBound is the most that lzfCompress makes of n bytes.
func lzfBound(n int) int { return n + n/lzfMaxRun + 1 }

// lzfCompress appends the compressed form of src, at most lzfMaxChunk bytes, to dst.
func lzfCompress(dst, src []byte) []byte {
	var lastSeen [1 << lzfHashBits]uint16
	done := 0
	for i := 1; i+lzfMinMatch <= len(src); {
		word := binary.LittleEndian.Uint32(src[i:])
		slot := &lastSeen[word*2654435761>>(32-lzfHashBits)]
		from := int(*slot)
		*slot = uint16(i)
		if i-from > lzfMaxDistance || binary.LittleEndian.Uint32(src[from:]) != word {
			i++
			continue
		}
		dst = lzfAppendRuns(dst, src[done:i])
		n := commonPrefix(src[i:min(len(src), i+lzfMaxMatch)], src[from:])
		if distance := i - from - 1; n-2 < 7 {
			dst = append(dst, byte((n-2)<<5|distance>>8), byte(distance))
		} else {
			dst = append(dst, byte(7<<5|distance>>8), byte(n-2-7), byte(distance))
		}
		i += n
		done = i
	}
	return lzfAppendRuns(dst, src[done:])
}

func lzfAppendRuns(dst, literals []byte) []byte {
	for len(literals) > 0 {
		n := min(len(literals), lzfMaxRun)
		dst, literals = append(append(dst, byte(n-1)), literals[:n]...), literals[n:]
	}
	return dst
}

// commonPrefix counts the bytes at the start of a that b, no shorter, shares.
func commonPrefix(a, b []byte) int {
	n := 0
	for ; n+8 <= len(a); n += 8 {
		if diff := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}

// lzfDecompress reports whether src decodes to exactly len(dst) bytes.
func lzfDecompress(dst, src []byte) bool {
	d := 0
	for s := 0; s < len(src); {
		control := int(src[s])
		s++
		if control < lzfMaxRun {
			n := control + 1
			switch {
			case s+lzfMaxRun <= len(src) && d+lzfMaxRun <= len(dst):
				*(*[lzfMaxRun]byte)(dst[d:]) = [lzfMaxRun]byte(src[s:]) // a fixed size needs no call
			case s+n <= len(src) && d+n <= len(dst):
				copy(dst[d:], src[s:s+n])
			default:
				return false
			}
			s, d = s+n, d+n
			continue
		}
		n := control>>5 + 2
		if control>>5 == 7 && s < len(src) {
			n += int(src[s])
			s++
		}
		if s == len(src) {
			return false
		}
		from, end := d-(control&0x1f<<8|int(src[s]))-1, d+n
		s++
		if from < 0 || end > len(dst) {
			return false
		}
		for d < end { // more than once only if the match overlaps itself
			d += copy(dst[d:end], dst[from:d])
		}
	}
	return d == len(dst)
}
