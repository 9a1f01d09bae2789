package eventlog

import "bytes"

const (
	utf16Text = "UTF-16 text; save it as UTF-8"
	// tarMagicAt is where a tar archive's first header says what it is.
	tarMagicAt = 257
)

var otherMagics = []struct{ magic, format string }{
	{"\xff\xfe\x00\x00", "UTF-32 text; save it as UTF-8"},
	{"\x00\x00\xfe\xff", "UTF-32 text; save it as UTF-8"},
	{"\xff\xfe", utf16Text},
	{"\xfe\xff", utf16Text},
	{"{\x00\"\x00", utf16Text},
	{"\x00{\x00\"", utf16Text},
	{`{\rtf`, "rich text; save it as plain text"},
	{"\x04\x22\x4d\x18", "in the lz4 program's format, which is not Spark's; decompress it"},
	{"\xff\x06\x00\x00sNaPpY", "in snappy's framing format, which is not Spark's; decompress it"},
	{"\xfd7zXZ\x00", "compressed with xz; decompress it"},
	{"BZh", "compressed with bzip2; decompress it"},
	{"7z\xbc\xaf\x27\x1c", "a 7z archive; unpack it"},
	{"Rar!\x1a\x07", "a RAR archive; unpack it"},
	{zipMagic, "a zip; end its name with .zip"},
}

// otherFormat recognizes a format that people save logs in, from the start of a file as it is stored and as it
// decompresses. It returns the format's name and how to convert it, or "". More bytes never change
// a match, and one flipped bit never makes a real log match.
func otherFormat(stored, text []byte) string {
	for _, f := range otherMagics {
		if bytes.HasPrefix(stored, []byte(f.magic)) || bytes.HasPrefix(text, []byte(f.magic)) {
			return f.format
		}
	}
	text = bytes.TrimPrefix(text[:min(len(text), maxPreamble)], byteOrderMark)
	line, _, whole := bytes.Cut(text, lineFeed)
	switch trimmed := bytes.TrimSpace(line); {
	case len(line) > tarMagicAt && bytes.HasPrefix(line[tarMagicAt:], []byte("ustar")) && line[tarMagicAt-1] == 0:
		return "a tar archive; unpack it"
	case whole && string(trimmed) == "[" || bytes.HasPrefix(trimmed, []byte(`[{"`)):
		return "a JSON array; put each event on a line of its own, as jq -c '.[]' does"
	case whole && string(trimmed) == "{":
		return "indented JSON; put each event on one line, as jq -c . does"
	case bytes.Contains(line, []byte("}\r{")):
		return `text whose lines end in carriage returns; make them line feeds, as tr '\r' '\n' does`
	}
	return ""
}
