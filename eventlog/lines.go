package eventlog

import (
	"bytes"
	"context"
	"errors"
	"io"
)

// A StoredLine is one line of a log. Its bytes are valid until the next is read.
type StoredLine struct {
	// Text is the line without its ending, LF or CRLF. It is empty for a line
	// of nothing but white space.
	Text []byte
	// Raw is the line as stored, with its ending. A last line that had none is
	// given a newline.
	Raw []byte
	// Number counts from 1 the log's lines that are not blank, and is 0 for one
	// that is.
	Number int64
	// Part is the name of the line's file, and NumberInPart counts from 1 all
	// that file's lines, as an editor does.
	Part         string
	NumberInPart int64
}

// A LineReader reads a log a line at a time.
type LineReader struct {
	reader *Reader
	buf    []byte
	chunk  Chunk // what is left of it
	at     Position
	count  int64
}

// NewLineReader returns a LineReader at the start of the log. ctx covers its
// whole life.
func (l *Log) NewLineReader(ctx context.Context) *LineReader {
	return &LineReader{reader: l.NewReader(ctx), buf: make([]byte, 512<<10)}
}

// Next returns the next line. Where something is lost, it returns a [Problem]
// as the error, and the next call goes on after it. Its other errors are those
// of [Reader.Read].
func (r *LineReader) Next() (StoredLine, error) {
	if len(r.chunk.Data) == 0 && len(r.chunk.Problems) == 0 {
		var err error
		if r.chunk, err = r.reader.Read(r.buf); err != nil {
			return StoredLine{}, err
		}
	}
	if len(r.chunk.Problems) > 0 {
		p := r.chunk.Problems[0]
		r.chunk.Problems = r.chunk.Problems[1:]
		return StoredLine{}, r.at.Place(p)
	}
	r.at.Enter(r.chunk.Part)
	r.at.Line++
	end := bytes.IndexByte(r.chunk.Data, '\n') + 1
	line := StoredLine{Raw: r.chunk.Data[:end:end], Part: r.at.Part, NumberInPart: r.at.Line}
	r.chunk.Data = r.chunk.Data[end:]
	if len(bytes.TrimSpace(line.Raw)) > 0 {
		r.count++
		line.Text, line.Number = bytes.TrimRight(line.Raw, "\r\n"), r.count
	}
	return line, nil
}

// ForEach calls onLine for each line that can be read now, blank ones too, and onProblem, unless it is nil,
// wherever something is lost. It returns nil at the end of a finished log, [ErrNoMoreYet] at the end of one
// in progress, or the first error from storage or from either function. Another call goes on from there.
func (r *LineReader) ForEach(onLine func(StoredLine) error, onProblem func(Problem) error) error {
	for {
		line, err := r.Next()
		problem, isProblem := errors.AsType[Problem](err)
		switch {
		case err == nil:
			err = onLine(line)
		case isProblem && onProblem == nil:
			continue
		case isProblem:
			err = onProblem(problem)
		case errors.Is(err, io.EOF):
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Progress returns how many stored bytes have been read, and how many there are.
func (r *LineReader) Progress() (done, total int64) { return r.reader.Progress() }

// Close releases the LineReader's file and memory.
func (r *LineReader) Close() error {
	r.chunk = Chunk{}
	return r.reader.Close()
}
