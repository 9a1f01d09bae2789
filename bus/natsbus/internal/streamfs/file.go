package streamfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// A logFile is a log laid out as a file. Its bytes never move, so that it can be followed.
type logFile struct {
	id       wire.LogID
	base     string
	finished bool
	modTime  time.Time

	expiredBytes int64 // a gap event and blank lines stand for these
	expiredLines int64
	pieces       []piece
	gaps         map[int64]wire.Gap // by the end of their piece
}

// A piece is one message, or with the sequence 0 one gap event.
type piece struct {
	seq uint64
	end int64 // its offset; negative for a part that does not end its line
}

func (p piece) offset() int64 { return max(p.end, -p.end) }

func (p piece) endsLine() bool { return p.end > 0 }

func (f *logFile) size() int64 {
	if len(f.pieces) == 0 {
		return f.expiredBytes
	}
	return f.pieces[len(f.pieces)-1].offset()
}

func (f *logFile) entry() storage.Entry {
	name := eventlog.Name{Base: f.base, InProgress: !f.finished}
	return storage.Entry{Name: name.String(), Size: f.size(), ModTime: f.modTime}
}

// baseName returns a log's file name. Unlike in Spark's names the ids can be recovered, so no two logs share one.
func baseName(id wire.LogID) string {
	name := wire.Escape(id.App)
	if eventlog.ParseName(name).Kind != eventlog.SingleFile {
		name = strings.Replace(name, "_", "%5F", 1)
	}
	if id.Attempt != "" {
		name += "@" + wire.Escape(id.Attempt)
	}
	return strings.ReplaceAll(name, "%", "=") // a percent sign would not survive in a URL
}

// subjectOfFile returns the subject of the log that has a file of this name.
func subjectOfFile(prefix, name string) string {
	base, _, _ := strings.Cut(eventlog.ParseName(name).Base, "~")
	app, attempt, _ := strings.Cut(strings.ReplaceAll(base, "=", "%"), "@")
	var id wire.LogID // a name that no log has leads to a subject that none has
	id.App, _ = wire.Unescape(app)
	id.Attempt, _ = wire.Unescape(attempt)
	return id.Subject(prefix, "*")
}

// expireBefore drops the lines from the front that have a message before the sequence first.
func (f *logFile) expireBefore(first uint64) {
	var dropped int
	var lines int64
	expired := false
	for i, p := range f.pieces {
		if p.seq == 0 {
			lines += f.gaps[p.end].Count
			continue
		}
		expired = expired || p.seq < first
		if !expired {
			break
		}
		if p.endsLine() {
			f.expiredBytes, f.expiredLines = p.end, f.expiredLines+lines+1
			dropped, lines, expired = i+1, 0, false
		}
	}
	if dropped > 0 {
		f.pieces = slices.Clone(f.pieces[dropped:]) // readers may hold the old ones
		maps.DeleteFunc(f.gaps, func(end int64, _ wire.Gap) bool { return end <= f.expiredBytes })
	}
}

const maxBlankLine = 64 << 10

// fileReader reads a range of a logFile from the stream.
type fileReader struct {
	ctx   context.Context
	store *store
	name  string
	file  *logFile

	offset, end int64
	ready       []byte // the bytes at offset

	expiry       []byte // the gap event that is still to be given
	expiredBytes int64
	pieces       []piece // from the one at offset
	gaps         map[int64]wire.Gap
	feed         *transport.Cursor
	early        map[uint64][]byte // messages that came before their turn
}

// plan finds the pieces of what is left to read. It is called with the store's mu held.
func (r *fileReader) plan() {
	f := r.file
	at := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(f.pieces, offset, func(p piece, offset int64) int { return cmp.Compare(p.offset(), offset) })
		return i
	}
	first := at(r.offset + 1)
	r.pieces = f.pieces[first:max(first, min(at(r.end)+1, len(f.pieces)))]
	r.expiredBytes, r.gaps, r.early = f.expiredBytes, maps.Clone(f.gaps), map[uint64][]byte{}
	if r.offset < f.expiredBytes {
		gap := wire.Gap{Log: f.id, Time: f.modTime}
		if r.offset == 0 { // otherwise the reader has had an unknown number of them
			gap.Count = f.expiredLines
		}
		r.expiry = wire.GapLine(gap)
	}
	r.feed = r.store.client.NewCursor(r.store.stream, []string{f.id.Subject(r.store.client.Prefix, "*")}, transport.NoEnd)
	r.feed.Until = 0
	for _, p := range r.pieces {
		if p.seq > 0 {
			r.feed.Last, r.feed.Until = min(r.feed.Last, p.seq-1), max(r.feed.Until, p.seq)
		}
	}
}

func (r *fileReader) Read(buf []byte) (n int, err error) {
	for n < len(buf) && r.offset < r.end && err == nil {
		if len(r.ready) == 0 {
			err = r.advance()
		}
		copied := copy(buf[n:], r.ready[:min(int64(len(r.ready)), r.end-r.offset)])
		n, r.offset, r.ready = n+copied, r.offset+int64(copied), r.ready[copied:]
	}
	if err != nil {
		return n, r.store.fail("read", r.name, err)
	}
	if n == 0 && len(buf) > 0 {
		return 0, io.EOF
	}
	return n, nil
}

// advance finds the bytes at the offset.
func (r *fileReader) advance() error {
	if room := int(min(r.expiredBytes-r.offset, maxBlankLine)); room > 0 {
		r.ready, r.expiry = r.expiry, nil
		if len(r.ready) > room {
			r.ready = []byte(`{"Event":"sparklog.Gap","dropped":1}` + "\n") // shorter than any of Spark's lines
		}
		if len(r.ready) == 0 || len(r.ready) > room {
			r.ready = append(bytes.Repeat([]byte{' '}, room-1), '\n')
		}
		return nil
	}
	p := r.pieces[0]
	var text []byte
	if p.seq == 0 {
		text = wire.GapLine(r.gaps[p.end])
	} else {
		data, found, err := r.fetch(p.seq)
		if err != nil {
			return err
		}
		if !found {
			return r.replan(p.seq)
		}
		text = data
		if p.endsLine() {
			text = append(text, '\n')
		}
	}
	skip := len(text) - int(p.offset()-r.offset)
	if skip < 0 {
		return transport.ErrStreamReplaced
	}
	r.ready, r.pieces = text[skip:], r.pieces[1:]
	return nil
}

func (r *fileReader) fetch(seq uint64) (data []byte, found bool, err error) {
	for r.feed.Last < seq {
		m, err := r.feed.Next(r.ctx)
		if errors.Is(err, transport.ErrEnd) {
			break
		}
		if err != nil {
			return nil, false, err
		}
		if m != nil && m.Seq == seq {
			return m.Data, true, nil
		}
		if m != nil {
			r.early[m.Seq] = m.Data
		}
	}
	data, found = r.early[seq]
	delete(r.early, seq)
	return data, found, nil
}

// replan deals with a message that has gone since it was indexed.
func (r *fileReader) replan(seq uint64) error {
	if err := r.store.dropExpired(r.ctx); err != nil {
		return err
	}
	r.feed.Close()
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	r.plan()
	if r.offset >= r.expiredBytes {
		return fmt.Errorf("message %d was deleted from the stream", seq)
	}
	return nil
}

func (r *fileReader) Close() error {
	r.feed.Close()
	return nil
}
