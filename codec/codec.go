package codec

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Codec is a way of storing a stream. The zero value is None.
type Codec uint8

// The codecs. Spark has all but Gzip, which can only be read.
const (
	None Codec = iota
	LZ4
	LZF
	Snappy
	Zstd
	Gzip
)

// Limits on what a Reader accepts. Anything larger is reported as damage.
const (
	// MaxBlockSize is the largest lz4 or snappy block, and the most that
	// lz4's framing can express. Spark's default is 32 KiB.
	MaxBlockSize = 32 << 20
	// MaxWindowSize is the largest zstd window, that of its highest level.
	// Spark's default is 512 KiB.
	MaxWindowSize = 128 << 20
)

var codecs = [...]struct{ name, suffix, class string }{
	None:   {"none", "", ""},
	LZ4:    {"lz4", ".lz4", "org.apache.spark.io.LZ4CompressionCodec"},
	LZF:    {"lzf", ".lzf", "org.apache.spark.io.LZFCompressionCodec"},
	Snappy: {"snappy", ".snappy", "org.apache.spark.io.SnappyCompressionCodec"},
	Zstd:   {"zstd", ".zstd", "org.apache.spark.io.ZStdCompressionCodec"},
	Gzip:   {"gzip", ".gz", ""},
}

// String returns the codec's short name, such as "zstd" or "none".
func (c Codec) String() string {
	if int(c) >= len(codecs) {
		return fmt.Sprintf("Codec(%d)", uint8(c))
	}
	return codecs[c].name
}

// Suffix returns what the codec adds to a file's name, with its dot: ".zstd".
// It is empty for None.
func (c Codec) Suffix() string {
	if int(c) >= len(codecs) {
		return ""
	}
	return codecs[c].suffix
}

// Parse returns the codec with the given short name or Spark class name, in
// any letter case.
func Parse(name string) (Codec, error) {
	name = strings.TrimSpace(name)
	for c, known := range codecs {
		if name != "" && (strings.EqualFold(name, known.name) || strings.EqualFold(name, known.class)) {
			return Codec(c), nil
		}
	}
	return None, fmt.Errorf("unknown codec %q: want zstd, lz4, lzf, snappy or none", name)
}

// DetectLen is how much of a stream Detect looks at.
const DetectLen = 32

var signatures = []struct {
	magic string
	codec Codec
}{
	{zstdMagic, Zstd},
	{lz4Magic, LZ4},
	{snappyMagic, Snappy},
	{lzfMagic + "\x00", LZF},
	{lzfMagic + "\x01", LZF},
	{gzipMagic, Gzip},
}

// Detect returns the codec of the stream that begins with head. The content
// decides. Only a start that is neither a known signature nor text, which is
// what damage leaves, is taken to be hint, the codec in the file's name.
func Detect(head []byte, hint Codec) Codec {
	head = head[:min(len(head), DetectLen)]
	for _, s := range signatures {
		if len(head) > 0 && couldStartWith(head, s.magic) {
			return s.codec
		}
	}
	switch {
	case isSkippableFrame(head):
		return Zstd
	case isText(head):
		return None
	}
	return hint
}

// detectable reports whether more bytes could not change Detect's answer.
func detectable(head []byte) bool {
	if len(head) >= DetectLen || bytes.IndexByte(head, '\n') >= 0 && isText(head) {
		return true
	}
	for _, s := range signatures {
		if bytes.HasPrefix(head, []byte(s.magic)) {
			return true
		}
	}
	return false
}

// couldStartWith reports whether b and magic agree as far as both go.
func couldStartWith(b []byte, magic string) bool {
	n := min(len(b), len(magic))
	return string(b[:n]) == magic[:n]
}

func isText(b []byte) bool {
	if len(b) > 0 && b[0] == '{' {
		return true
	}
	for len(b) > 0 && utf8.FullRune(b) {
		r, size := utf8.DecodeRune(b)
		if r == utf8.RuneError && size == 1 || r < ' ' && r != '\n' && r != '\r' && r != '\t' {
			return false
		}
		b = b[size:]
	}
	return true
}
