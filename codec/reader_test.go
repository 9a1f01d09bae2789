package codec_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/sparklog/sparklog/codec"
)

// What Spark's codecs make of "hello\n".
var hello = map[codec.Codec]string{
	codec.LZ4:    "4c5a34426c6f636b150600000006000000e47ca10d68656c6c6f0a" + "4c5a34426c6f636b15000000000000000000000000",
	codec.Snappy: "82534e41505059000000000100000001" + "00000008061468656c6c6f0a",
	codec.LZF:    "5a5600000668656c6c6f0a",
	codec.Zstd:   "28b52ffd004831000068656c6c6f0a",
}

func unhex(t failer, s string) []byte {
	b, err := hex.DecodeString(s)
	must(t, err)
	return b
}

// threePieces are small enough to try every byte of their stored form.
func threePieces(t failer) [][]byte {
	text := sample(t)
	text = text[bytes.Index(text, []byte(`{"Event":"SparkListenerTaskStart"`)):]
	return [][]byte{text[:700], text[700:1500], text[1500:2100]}
}

func TestStreamsConcatenate(t *testing.T) {
	for c, stored := range hello {
		got, damage := decode(t, unhex(t, stored+stored), codec.None, 64)
		if string(got) != "hello\nhello\n" || damage != nil {
			t.Errorf("%v: got %q, %v", c, got, damage)
		}
	}
}

func TestReadsWhatSparkWrote(t *testing.T) {
	single, _ := filepath.Glob("../testdata/logs/[al]*")
	parts, _ := filepath.Glob("../testdata/logs/*/events_*")
	seen := map[codec.Codec]bool{}
	for _, path := range append(single, parts...) {
		stored, err := os.ReadFile(path)
		must(t, err)
		r := codec.NewReader(bytes.NewReader(stored), codec.None)
		r.Growing = strings.HasSuffix(path, ".inprogress") || strings.Contains(path, "1798896364202")
		text, damage := drain(t, r, 1<<20)
		must(t, r.Close())
		seen[r.Codec()] = true
		if damage != nil || len(text) == 0 || !strings.Contains(path, r.Codec().Suffix()) {
			t.Errorf("%s: %d bytes of %v, damage %v", path, len(text), r.Codec(), damage)
		}
		for line := range bytes.Lines(text) {
			if !json.Valid(line) && (!r.Growing || bytes.HasSuffix(line, []byte("\n"))) {
				t.Fatalf("%s: not JSON: %.80s", path, line)
			}
		}
	}
	if len(seen) != len(writable) {
		t.Errorf("the samples cover only %v", seen)
	}
}

func TestContentDecidesTheCodec(t *testing.T) {
	forEach(t, readable, func(t *testing.T, c codec.Codec) {
		stored, _ := encode(t, c, threePieces(t)...)
		for _, hint := range readable {
			if got := codec.Detect(stored, hint); got != c {
				t.Errorf("with hint %v: got %v", hint, got)
			}
		}
	})
}

func TestEveryCutReadsAsAPrefix(t *testing.T) {
	pieces := threePieces(t)
	text := bytes.Join(pieces, nil)
	forEach(t, compressed, func(t *testing.T, c codec.Codec) {
		stored, ends := encode(t, c, pieces...)
		for cut := 1; cut < len(stored); cut++ {
			got, damage := decode(t, stored[:cut], c, 4096)
			whole, atBoundary := slices.BinarySearch(ends, cut)
			if atBoundary {
				whole++
			}
			if !bytes.HasPrefix(text, got) || len(got) < len(bytes.Join(pieces[:whole], nil)) {
				t.Fatalf("cut at %d: got %d bytes, which are not the %d whole pieces", cut, len(got), whole)
			}
			// Only lz4 marks its end. Snappy's header alone is an empty stream.
			if atBoundary && c != codec.LZ4 || c == codec.Snappy && cut == 16 {
				if damage != nil {
					t.Fatalf("cut between blocks at %d: %v", cut, damage)
				}
			} else if len(damage) != 1 || !damage[0].Cut || damage[0].Offset > int64(cut) {
				t.Fatalf("cut at %d reported as %v", cut, damage)
			}
		}
	})
}

func TestGrowingStreamGoesOnAfterEveryByte(t *testing.T) {
	pieces := threePieces(t)
	forEach(t, readable, func(t *testing.T, c codec.Codec) {
		stored, ends := encode(t, c, pieces...)
		var file bytes.Buffer
		r := codec.NewReader(&file, codec.None)
		defer r.Close()
		r.Growing = true
		var got []byte
		for i, b := range stored {
			file.WriteByte(b)
			more, damage := drain(t, r, 512)
			if damage != nil {
				t.Fatalf("after %d bytes: %v", i+1, damage)
			}
			got = append(got, more...)
			if n := slices.Index(ends, i+1); n >= 0 && !bytes.Equal(got, bytes.Join(pieces[:n+1], nil)) {
				t.Fatalf("flush %d is not readable: got %d bytes", n, len(got))
			}
		}
		r.Growing = false
		if more, damage := drain(t, r, 512); more != nil || damage != nil || r.Offset() != int64(len(stored)) {
			t.Errorf("at the end: %q, %v, offset %d of %d", more, damage, r.Offset(), len(stored))
		}
	})
}

func TestBitFlipCostsOnlyItsBlock(t *testing.T) {
	pieces := threePieces(t)
	text := bytes.Join(pieces, nil)
	forEach(t, compressed[:4], func(t *testing.T, c codec.Codec) {
		stored, ends := encode(t, c, pieces...)
		for bit := range 8 * len(stored) {
			flipped := bytes.Clone(stored)
			flipped[bit/8] ^= 1 << (bit % 8)
			got, damage := decode(t, flipped, c, 4096)
			if bytes.Equal(got, text) {
				continue
			}
			hit, _ := slices.BinarySearch(ends, bit/8+1)
			before, after := bytes.Join(pieces[:hit], nil), bytes.Join(pieces[hit+1:], nil)
			if c == codec.LZ4 || c == codec.Zstd {
				if damage == nil || !bytes.Equal(got, append(before, after...)) {
					t.Fatalf("bit %d of piece %d: got %d bytes, damage %v", bit, hit, len(got), damage)
				}
				if at := int(damage[0].Offset); at > ends[hit] || hit > 0 && at < ends[hit-1] {
					t.Fatalf("bit %d of piece %d reported at %d", bit, hit, at)
				}
			} else if !bytes.HasPrefix(got, before) || !bytes.HasSuffix(got, after) {
				t.Fatalf("bit %d of piece %d harmed another: damage %v", bit, hit, damage)
			}
		}
	})
}

func TestGarbageBetweenBlocksIsReportedOnceWithItsOffset(t *testing.T) {
	pieces := threePieces(t)
	noise := make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	forEach(t, compressed, func(t *testing.T, c codec.Codec) {
		stored, ends := encode(t, c, pieces...)
		for _, garbage := range [][]byte{bytes.Repeat([]byte{0xff}, 64), make([]byte, 4096), noise} {
			for _, growing := range []bool{false, true} {
				r := codec.NewReader(bytes.NewReader(slices.Concat(stored[:ends[0]], garbage, stored[ends[0]:])), c)
				r.Growing = growing
				got, damage := drain(t, r, 4096)
				must(t, r.Close())
				if !bytes.Equal(got, bytes.Join(pieces, nil)) || len(damage) != 1 || damage[0].Cut || damage[0].Offset != int64(ends[0]) {
					t.Errorf("%d bytes of garbage at %d: got %d bytes, damage %v", len(garbage), ends[0], len(got), damage)
				}
			}
		}
	})
}

// longFrame returns a zstd frame like Spark's, with no size or checksum, and
// where each of its blocks of 100,000 bytes ends.
func longFrame(t failer, text []byte) (stored []byte, ends []int) {
	var out bytes.Buffer
	w, err := zstd.NewWriter(&out, zstd.WithEncoderCRC(false), zstd.WithWindowSize(512<<10), zstd.WithEncoderConcurrency(1))
	must(t, err)
	for block := range slices.Chunk(text, 100_000) {
		_, err := w.Write(block)
		must(t, errors.Join(err, w.Flush()))
		ends = append(ends, out.Len())
	}
	must(t, w.Close())
	return out.Bytes(), ends
}

func TestUnfinishedZstdFrameGivesItsWholeBlocks(t *testing.T) {
	text := bytes.Repeat(sample(t), 8)[:2_500_000]
	stored, ends := longFrame(t, text)
	for _, bufSize := range []int{1000, 256 << 10, 4 << 20} {
		got, damage := decode(t, stored[:ends[2]+10], codec.None, bufSize)
		if !bytes.Equal(got, text[:300_000]) || len(damage) != 1 || !damage[0].Cut || damage[0].Offset != int64(ends[2]) {
			t.Errorf("cut: got %d bytes, damage %v", len(got), damage)
		}

		// A writer that died, and another that appended.
		got, damage = decode(t, slices.Concat(stored[:ends[2]], stored), codec.None, bufSize)
		if !bytes.Equal(got, slices.Concat(text[:300_000], text)) || len(damage) != 1 || damage[0].Cut {
			t.Errorf("followed by a frame: got %d bytes, damage %v", len(got), damage)
		}

		file := bytes.NewBuffer(bytes.Clone(stored[:ends[2]+10]))
		r := codec.NewReader(file, codec.None)
		r.Growing = true
		first, _ := drain(t, r, bufSize)
		file.Write(stored[ends[2]+10:])
		r.Growing = false
		rest, damage := drain(t, r, bufSize)
		must(t, r.Close())
		if len(first) != 300_000 || !bytes.Equal(append(first, rest...), text) || damage != nil {
			t.Errorf("growing: got %d and %d bytes, damage %v", len(first), len(rest), damage)
		}
	}
}

func TestSkippableZstdFramesAreSkipped(t *testing.T) {
	const skippable = "502a4d18" + "03000000" + "010203"
	got, damage := decode(t, unhex(t, skippable+hello[codec.Zstd]+skippable), codec.None, 64)
	if string(got) != "hello\n" || damage != nil {
		t.Errorf("got %q, %v", got, damage)
	}
}

func TestHostileLengthsCostNoMemory(t *testing.T) {
	for name, stored := range map[string]string{
		"lz4 length":          "4c5a34426c6f636b2f" + "ffffff7f" + "ffffff7f" + "00000000" + "00",
		"lz4 ratio":           "4c5a34426c6f636b2f" + "01000000" + "00000002" + "00000000" + "00",
		"snappy length":       hello[codec.Snappy][:32] + "7fffffff" + "00",
		"snappy decoded size": hello[codec.Snappy][:32] + "00000006" + "ffffffff0700",
		"zstd window":         "28b52ffd00f8" + "090000" + "00",
		"zstd content size":   "28b52ffde0" + "0000000000010000" + "090000" + "00",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, damage := decode(t, unhex(t, stored), codec.None, 64)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; got != nil || damage == nil || spent > 1<<20 {
			t.Errorf("%s: got %q and damage %v for %d bytes of memory", name, got, damage, spent)
		}
	}
}

func TestSourceErrorIsNotDamageAndCanBeRetried(t *testing.T) {
	text := sample(t)
	forEach(t, readable, func(t *testing.T, c codec.Codec) {
		stored, _ := encode(t, c, text)
		r := codec.NewReader(iotest.TimeoutReader(bytes.NewReader(stored)), c)
		defer r.Close()
		first, err := io.ReadAll(r)
		if !errors.Is(err, iotest.ErrTimeout) {
			t.Fatalf("got %v", err)
		}
		if rest, damage := drain(t, r, 4096); !bytes.Equal(append(first, rest...), text) || damage != nil {
			t.Errorf("got %d and %d bytes, damage %v", len(first), len(rest), damage)
		}
	})
}

func TestTailReaderStartsAtTheNextBlock(t *testing.T) {
	pieces := threePieces(t)
	forEach(t, compressed, func(t *testing.T, c codec.Codec) {
		stored, ends := encode(t, c, pieces...)
		for from := ends[0] + 1; from <= ends[1]; from++ {
			r := c.NewTailReader(bytes.NewReader(stored[from:]))
			got, damage := drain(t, r, 4096)
			must(t, r.Close())
			if !bytes.Equal(got, pieces[2]) || damage != nil {
				t.Fatalf("from %d: got %d bytes, damage %v", from, len(got), damage)
			}
		}
	})
}

func TestAnyWritesComeBackHoweverTheyArrive(t *testing.T) {
	text := sample(t)
	piece := rapid.OneOf(
		rapid.SliceOfN(rapid.Byte(), 0, 300),
		rapid.Custom(func(t *rapid.T) []byte {
			return bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "unit"), rapid.IntRange(1, 50_000).Draw(t, "times"))
		}),
		rapid.Custom(func(t *rapid.T) []byte { return text[rapid.IntRange(0, len(text)).Draw(t, "from"):] }))
	rapid.Check(t, func(t *rapid.T) {
		c := rapid.SampledFrom(readable).Draw(t, "codec")
		pieces := append([][]byte{[]byte("{}\n")}, rapid.SliceOfN(piece, 0, 3).Draw(t, "pieces")...)
		stored, _ := encode(t, c, pieces...)
		bufSize := rapid.SampledFrom([]int{100, 40_000, 140_000, 1 << 20}).Draw(t, "buffer")
		var file bytes.Buffer
		r := codec.NewReader(&file, codec.None)
		defer r.Close()
		var got []byte
		for arrived := range slices.Chunk(stored, 1+len(stored)/rapid.IntRange(1, 9).Draw(t, "arrivals")) {
			file.Write(arrived)
			r.Growing = true
			more, damage := drain(t, r, bufSize)
			got = append(got, more...)
			if damage != nil {
				t.Fatalf("damage: %v", damage)
			}
		}
		if want := bytes.Join(pieces, nil); !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes, want %d", len(got), len(want))
		}
	})
}

// FuzzReader holds that any input ends, and that what is read from it does not
// depend on the size of the caller's buffer.
func FuzzReader(f *testing.F) {
	for _, c := range readable {
		stored, _ := encode(f, c, threePieces(f)...)
		f.Add(stored, uint8(c))
	}
	stored, _ := longFrame(f, bytes.Repeat([]byte("0123456789"), 25_000))
	f.Add(stored, uint8(codec.Zstd))
	f.Fuzz(func(t *testing.T, stored []byte, hint uint8) {
		c := readable[int(hint)%len(readable)]
		small, smallDamage := decode(t, stored, c, 777)
		large, largeDamage := decode(t, stored, c, 300_000)
		if !bytes.Equal(small, large) || len(smallDamage) != len(largeDamage) {
			t.Errorf("%d bytes and %v, or %d bytes and %v", len(small), smallDamage, len(large), largeDamage)
		}
	})
}

func TestZstdIsReadInsideAndOutsideSynctestBubbles(t *testing.T) {
	want := []byte("hello\n")
	stored, _ := encode(t, codec.Zstd, want)
	read := func(t *testing.T) {
		if got, damage := decode(t, stored, codec.Zstd, 64); !bytes.Equal(got, want) || len(damage) > 0 {
			t.Errorf("read %q, %v", got, damage)
		}
	}
	runtime.GC() // two collections empty the pool
	runtime.GC()
	for range 10 {
		synctest.Test(t, read)
		read(t)
	}
}
