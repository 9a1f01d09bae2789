package natsbus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
)

func init() { storage.Register("nats", openStore) }

// store shows the stream as a read-only directory with a growing file for each log.
type store struct {
	*index
	address string
	stop    func()
}

func openStore(ctx context.Context, u *url.URL, c *conf.SparkConf) (storage.Store, error) {
	if strings.Count(u.Path, "/") > 1 {
		return nil, errors.New("the path is either empty or the name of one log")
	}
	server := url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}
	single := strings.ReplaceAll(server.String(), ",", "%2C") // a comma would start a second URL
	client, err := Connect(cmp.Or(c, conf.Empty()).Clone().Set(conf.NATSURL.Key(), single), nil)
	if err != nil {
		return nil, err
	}
	x := &index{client: client, subject: client.prefix + ".*.*.*", versions: map[LogID]int{}, files: map[string]*logFile{}}
	if name := path.Base(u.Path); name != "/" {
		x.subject = subjectOfFile(client.prefix, name)
	}
	stream, _, err := client.awaitStream(ctx, false)
	if err == nil {
		err = x.start(ctx, stream)
	}
	// Until the first application creates the stream, the directory is empty.
	if err != nil && !errors.Is(err, ErrNoStream) {
		client.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		x.follow(ctx)
	}()
	return &store{index: x, address: "nats://" + u.Host, stop: func() { cancel(); <-done }}, nil
}

func (s *store) Close() error {
	s.stop()
	s.client.Close()
	return nil
}

func (s *store) Location(name string) string { return s.address + strings.TrimSuffix(name, "/") }

func (s *store) fail(op, name string, err error) error {
	return &fs.PathError{Op: op, Path: s.Location(name), Err: err}
}

func (s *store) List(_ context.Context, dir string) ([]storage.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if dir != "/" || s.err != nil {
		return nil, s.fail("list", dir, cmp.Or(s.err, fs.ErrNotExist))
	}
	entries := make([]storage.Entry, 0, len(s.files))
	for _, f := range s.files {
		entries = append(entries, f.entry())
	}
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func (s *store) Stat(_ context.Context, name string) (storage.Entry, error) {
	if name == "/" {
		return storage.Entry{Name: name, IsDir: true}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := s.find("stat", name)
	if err != nil {
		return storage.Entry{}, err
	}
	return f.entry(), nil
}

// find is called with mu held.
func (s *store) find(op, name string) (*logFile, error) {
	f := s.files[eventlog.ParseName(path.Base(name)).Base]
	if f == nil || "/"+f.entry().Name != name || s.err != nil {
		return nil, s.fail(op, name, cmp.Or(s.err, fs.ErrNotExist))
	}
	return f, nil
}

func (s *store) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := s.find("open", name)
	if err != nil {
		return nil, err
	}
	r := &fileReader{ctx: ctx, store: s, name: name, file: f, offset: offset, end: f.size()}
	if length != storage.ToEnd {
		r.end = min(r.end, offset+length)
	}
	r.plan()
	return r, nil
}

func (s *store) Create(_ context.Context, name string) (storage.File, error) {
	return nil, s.readOnly("create", name)
}
func (s *store) Mkdir(_ context.Context, name string) error     { return s.readOnly("mkdir", name) }
func (s *store) Rename(_ context.Context, name, _ string) error { return s.readOnly("rename", name) }
func (s *store) Remove(_ context.Context, name string) error    { return s.readOnly("remove", name) }

func (s *store) readOnly(op, name string) error {
	return s.fail(op, name, fmt.Errorf("%w: a stream is written by %s or by publishing", errors.ErrUnsupported, conf.NATSURL.Key()))
}

var blankLine = append(bytes.Repeat([]byte{' '}, 1<<16), '\n')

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
		gap := Gap{Time: f.modTime}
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
	if room := int(min(r.expiredBytes-r.offset, int64(len(blankLine)))); room > 0 {
		if r.ready, r.expiry = r.expiry, nil; len(r.ready) > room {
			r.ready = []byte(`{"Event":"sparklog.Gap","dropped":1}` + "\n") // shorter than any of Spark's lines
		}
		if len(r.ready) == 0 || len(r.ready) > room {
			r.ready = blankLine[len(blankLine)-room:]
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
