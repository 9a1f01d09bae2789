package natsbus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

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
	gaps         map[int64]Gap
	feed         *feed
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
		gap := Gap{Log: f.id, Time: f.modTime}
		if r.offset == 0 { // otherwise the reader has had an unknown number of them
			gap.Count = f.expiredLines
		}
		r.expiry = gapLine(gap)
	}
	r.feed = r.store.client.newFeed(r.store.stream, []string{f.id.subject(r.store.client.prefix, "*")}, noEnd)
	r.feed.until = 0
	for _, p := range r.pieces {
		if p.seq > 0 {
			r.feed.last, r.feed.until = min(r.feed.last, p.seq-1), max(r.feed.until, p.seq)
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
		if r.ready, r.expiry = r.expiry, nil; len(r.ready) > room {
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
		text = gapLine(r.gaps[p.end])
	} else {
		data, found, err := r.fetch(p.seq)
		if err != nil {
			return err
		}
		if !found {
			return r.replan(p.seq)
		}
		if text = data; p.endsLine() {
			text = append(text, '\n')
		}
	}
	skip := len(text) - int(p.offset()-r.offset)
	if skip < 0 {
		return errStreamReplaced
	}
	r.ready, r.pieces = text[skip:], r.pieces[1:]
	return nil
}

func (r *fileReader) fetch(seq uint64) (data []byte, found bool, err error) {
	for r.feed.last < seq {
		m, err := r.feed.next(r.ctx)
		if errors.Is(err, errEnd) {
			break
		}
		if err != nil {
			return nil, false, err
		}
		if m != nil && m.seq == seq {
			return m.data, true, nil
		}
		if m != nil {
			r.early[m.seq] = m.data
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
	r.feed.close()
	r.store.mu.Lock()
	defer r.store.mu.Unlock()
	if r.plan(); r.offset >= r.expiredBytes {
		return fmt.Errorf("message %d was deleted from the stream", seq)
	}
	return nil
}

func (r *fileReader) Close() error {
	r.feed.close()
	return nil
}
