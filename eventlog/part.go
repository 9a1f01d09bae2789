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
	alone    bool // the file is the whole log
	file     partFile
	stream   *codec.Reader
	problems []Problem // met since they were last taken

	rest     []byte // what followed the last whole line
	unproven bool   // the file may be no event log
	atStart  bool   // a byte order mark may come
	adrift   bool   // what comes next may be the end of a lost line
	skipping bool   // what comes next is the end of a line that is too long
}

func newPartReader(ctx context.Context, l *Log, p Part) *partReader {
	r := &partReader{name: p.Name, file: partFile{ctx: ctx, store: l.store, path: l.pathOf(p.Name)}, atStart: true}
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

// read returns at least one whole line, at the start of buf or of a larger
// buffer, or an error. After any error it can be called again.
func (r *partReader) read(buf []byte) ([]byte, error) {
	text := append(buf[:0:min(cap(buf), MaxLineLength)], r.rest...)
	r.rest = r.rest[:0]
	for {
		if err := r.file.ctx.Err(); err != nil {
			r.rest = append(r.rest, text...)
			return nil, err
		}
		if len(text) >= MaxLineLength {
			r.report(LineTooLong, 0, fmt.Sprintf("a line is longer than the limit of %d MiB, and is skipped", MaxLineLength>>20))
			text, r.skipping = text[:0], true
		}
		text = withRoom(text)
		searched := len(text)
		n, err := r.stream.Read(text[len(text):min(cap(text), MaxLineLength)])
		text = text[:len(text)+n]

		if r.atStart && !r.adrift && !r.skipping {
			if format := foreignFormat(r.file.head, text); format != "" {
				return nil, r.refuse("it is " + format)
			}
		}
		if damage, ok := errors.AsType[*codec.DamageError](err); ok {
			r.reportDamage(damage)
			text, r.unproven, r.adrift, r.skipping = text[:0], false, true, false
			continue
		}
		if errors.Is(err, io.EOF) && r.file.damage != nil {
			r.report(DamagedFrame, r.file.offset, r.file.damage.Error())
			text, r.unproven, r.file.damage = text[:0], false, nil
		}
		if r.unproven {
			searched = 0
			switch {
			case hasEvent(text):
				r.unproven = false
			case errors.Is(err, io.EOF) && len(text) == 0:
				return nil, r.refuse("it is empty")
			case errors.Is(err, io.EOF) || len(text) >= maxPreamble:
				return nil, r.refuse("it does not begin with JSON events")
			case err == nil:
				continue
			}
		}
		switch {
		case errors.Is(err, io.EOF) && len(text) > 0:
			text = append(text, '\n')
		case err != nil:
			r.rest = append(r.rest, text...)
			return nil, err
		}

		end := afterLastNewline(text, searched)
		if end == 0 {
			if r.skipping {
				text = text[:0]
			}
			continue
		}
		if drop := r.unwantedPrefix(text); drop > 0 {
			text, end = append(text[:0], text[drop:]...), end-drop
		}
		if end > 0 {
			r.rest = append(r.rest, text[end:]...)
			return text[:end], nil
		}
	}
}

// unwantedPrefix returns how much to leave out of text, which has a whole line.
func (r *partReader) unwantedPrefix(text []byte) (n int) {
	switch {
	case r.skipping || r.adrift && !bytes.HasPrefix(text, eventStart):
		n = bytes.IndexByte(text, '\n') + 1
	case r.atStart && bytes.HasPrefix(text, byteOrderMark):
		n = len(byteOrderMark)
	}
	r.atStart, r.adrift, r.skipping = false, false, false
	return n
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

// refuse gives up on a file that holds no lines of events. That is the end of a
// single file's log, but costs any other only this part.
func (r *partReader) refuse(cause string) error {
	if r.alone {
		return fmt.Errorf("%s: %w: %s", r.file.store.Location(r.file.path), ErrNotALog, cause)
	}
	r.report(ForeignPart, 0, "the file is skipped: "+cause)
	return io.EOF
}
