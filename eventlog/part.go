package eventlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sparklog/sparklog/codec"
)

// MaxLineLength is the longest line that is read, with its line ending. A
// longer one is skipped and reported.
const MaxLineLength = 128 << 20

const (
	minReadBuffer = 4 << 10
	// maxPreamble is how far into a file its first event is looked for.
	maxPreamble = 1 << 20
)

var (
	byteOrderMark = []byte("\xef\xbb\xbf")
	eventStart    = []byte(`{"Event":`)
)

func hasEvent(text []byte) bool { return bytes.Contains(text, []byte(`"Event"`)) }

// A partReader turns one file into runs of whole lines.
type partReader struct {
	name     string
	onlyPart bool // the file is the whole log
	file     partFile
	stream   *codec.Reader // decompresses file
	problems []Problem     // found since the caller last took them

	partial    []byte    // what followed the last whole line
	start      textStart // what partial, or else the next bytes, begin with
	needsEvent bool      // no event has been seen, so the file may be no event log
}

// A textStart says what the text that has not been returned yet begins with.
type textStart int

const (
	lineStart   textStart = iota
	fileStart             // perhaps a byte order mark, or another format's magic number
	afterGap              // perhaps the end of a line whose start was lost
	longLineEnd           // the rest of a line that is over MaxLineLength
)

func newPartReader(ctx context.Context, l *Log, p Part) *partReader {
	r := &partReader{name: p.Name, file: partFile{ctx: ctx, store: l.store, path: l.pathOf(p.Name)}, start: fileStart}
	r.stream = codec.NewReader(&r.file, codecHint(p.Name))
	return r
}

func codecHint(name string) codec.Codec {
	switch suffix := strings.ToLower(ParseName(name).Codec); suffix {
	case "gz":
		return codec.Gzip
	case "zst":
		return codec.Zstd
	default:
		c, _ := codec.Parse(suffix) // None, if it is no codec's
		return c
	}
}

func (r *partReader) close() {
	_ = r.stream.Close() // only releases memory
	r.file.close()
}

// read returns at least one whole line, at the start of buf or of a larger buffer, or an error.
// After any error it can be called again. It starts with the partial line of the last call, and repeats seven steps.
func (r *partReader) read(buf []byte) ([]byte, error) {
	text := append(buf[:0:min(cap(buf), MaxLineLength)], r.partial...)
	r.partial = r.partial[:0]
	for {
		if err := r.file.ctx.Err(); err != nil {
			r.partial = append(r.partial, text...)
			return nil, err
		}

		// 1. Make room. A line that has reached MaxLineLength is reported and dropped.
		if len(text) >= MaxLineLength {
			r.report(LineTooLong, 0, fmt.Sprintf("a line is longer than the limit of %d MiB, and is skipped", MaxLineLength>>20))
			text, r.start = text[:0], longLineEnd
		}
		text = withRoom(text)

		// 2. Decompress more text.
		searched := len(text) // for a newline
		n, err := r.stream.Read(text[len(text):min(cap(text), MaxLineLength)])
		text = text[:len(text)+n]

		// 3. At the start of the file, reject another format, such as UTF-16 or tar.
		if r.start == fileStart {
			if format := otherFormat(r.file.head, text); format != "" {
				return nil, r.reject("it is " + format)
			}
		}

		// 4. On damage, report it and drop the partial line. The codec goes on at the next good block.
		if damage, ok := errors.AsType[*codec.DamageError](err); ok {
			r.reportDamage(damage)
			text, r.needsEvent, r.start = text[:0], false, afterGap
			continue
		}
		if errors.Is(err, io.EOF) && r.file.zipDamage != nil {
			r.report(DamagedFrame, r.file.offset, r.file.zipDamage.Error())
			text, r.needsEvent, r.file.zipDamage = text[:0], false, nil
		}

		// 5. Until an event is seen, hold all text back, and reject a file that has none in its first MiB.
		if r.needsEvent {
			searched = 0
			switch {
			case hasEvent(text):
				r.needsEvent = false
			case errors.Is(err, io.EOF) && len(text) == 0:
				return nil, r.reject("it is empty")
			case errors.Is(err, io.EOF) || len(text) >= maxPreamble:
				return nil, r.reject("it does not begin with JSON events")
			case err == nil:
				continue
			}
		}

		// 6. At the end of a finished file, complete the last line. On any other error, save the text and return.
		switch {
		case errors.Is(err, io.EOF) && len(text) > 0:
			text = append(text, '\n')
		case err != nil:
			r.partial = append(r.partial, text...)
			return nil, err
		}

		// 7. If a line has ended, cut off what does not belong at the start, and return the whole lines.
		end := afterLastNewline(text, searched)
		if end == 0 {
			if r.start == longLineEnd {
				text = text[:0]
			}
			continue
		}
		if drop := r.start.unwantedPrefix(text); drop > 0 {
			text, end = append(text[:0], text[drop:]...), end-drop
		}
		r.start = lineStart
		if end > 0 {
			r.partial = append(r.partial, text[end:]...)
			return text[:end], nil
		}
	}
}

// unwantedPrefix returns how many bytes to drop from the start of text, which has a whole line.
func (s textStart) unwantedPrefix(text []byte) int {
	switch {
	case s == longLineEnd || s == afterGap && !bytes.HasPrefix(text, eventStart):
		return bytes.IndexByte(text, '\n') + 1
	case s == fileStart && bytes.HasPrefix(text, byteOrderMark):
		return len(byteOrderMark)
	}
	return 0
}

// withRoom doubles a buffer that the start of a line has mostly filled.
func withRoom(text []byte) []byte {
	if cap(text) >= MaxLineLength || cap(text)-len(text) >= max(cap(text)/4, 1) {
		return text
	}
	return append(make([]byte, 0, min(max(2*cap(text), minReadBuffer), MaxLineLength)), text...)
}

// afterLastNewline returns the end of text's last whole line, or 0 if none ends
// in text[from:]. It searches forwards in strides because only that is
// vectorised, and a plan's line can fill most of a buffer.
func afterLastNewline(text []byte, from int) int {
	const stride = 512
	for end := len(text); end > from; end -= stride {
		if start := max(from, end-stride); bytes.IndexByte(text[start:end], '\n') >= 0 {
			return bytes.LastIndexByte(text[:end], '\n') + 1
		}
	}
	return 0
}

func (r *partReader) report(kind ProblemKind, offset int64, cause string) {
	r.problems = append(r.problems, Problem{Kind: kind, File: r.name, Offset: offset, Cause: cause})
}

func (r *partReader) reportDamage(d *codec.DamageError) {
	if d.Cut {
		r.report(CutTail, d.Offset, fmt.Sprintf("the %v stream is cut short", d.Codec))
	} else if n := len(r.problems); n == 0 || r.problems[n-1].Kind != DamagedFrame { // otherwise the same gap goes on
		r.report(DamagedFrame, d.Offset, fmt.Sprintf("damaged %v data is skipped: %v", d.Codec, d.Cause))
	}
}

// reject gives up on a file that holds no lines of events. For a single-file log that is
// an error. In any other log the part is reported and skipped.
func (r *partReader) reject(cause string) error {
	if r.onlyPart {
		return fmt.Errorf("%s: %w: %s", r.file.store.Location(r.file.path), ErrNotALog, cause)
	}
	r.report(ForeignPart, 0, "the file is skipped: "+cause)
	return io.EOF
}
