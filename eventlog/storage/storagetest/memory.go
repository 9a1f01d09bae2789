package storagetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// Memory is a [storage.Store] in memory. It keeps what readers see apart from
// what would survive a power cut, and promises no more than the interface does.
// Every call of a method, its files' included, is one operation, counted from 1.
type Memory struct {
	host string

	mu        sync.Mutex
	nodes     map[string]*node
	durable   map[string]*node // the names that a crash keeps
	ops       int
	faults    map[int]func() error
	room      int64 // bytes that may still be written
	openFiles int
}

type node struct {
	isDir    bool
	data     []byte
	flushed  int // how much of data readers see
	synced   int // how much of it a crash keeps
	modified time.Time
}

var (
	memories   sync.Map // by host
	lastMemory atomic.Int64
)

func init() {
	storage.Register("memory", func(_ context.Context, u *url.URL, _ *conf.SparkConf) (storage.Store, error) {
		if m, ok := memories.Load(u.Host); ok {
			return m.(*Memory), nil
		}
		return nil, fs.ErrNotExist
	})
}

// NewMemory returns an empty store. Until the test ends, [storage.Open] finds it
// by the URLs that [Memory.Location] gives.
func NewMemory(t testing.TB) *Memory {
	root := map[string]*node{"/": {isDir: true}}
	m := &Memory{
		host:  "store" + strconv.FormatInt(lastMemory.Add(1), 10),
		nodes: root, durable: maps.Clone(root), faults: map[int]func() error{}, room: 1 << 62,
	}
	memories.Store(m.host, m)
	t.Cleanup(func() { memories.Delete(m.host) })
	return m
}

// do runs one operation under the lock, unless a fault is set for it.
func (m *Memory) do(ctx context.Context, op, name string, run func() error) error {
	m.mu.Lock()
	m.ops++
	fault := m.faults[m.ops]
	m.mu.Unlock()

	err := ctx.Err()
	if err == nil && fault != nil {
		err = fault()
	}
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: m.Location(name), Err: err}
	}
	return nil
}

func (m *Memory) children(dir string) (entries []storage.Entry) {
	for name, n := range m.nodes {
		if name != dir && path.Dir(name) == path.Clean(dir) {
			entries = append(entries, n.entry(name))
		}
	}
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries
}

func (n *node) entry(name string) storage.Entry {
	return storage.Entry{Name: path.Base(name), IsDir: n.isDir, Size: int64(n.flushed), ModTime: n.modified}
}

// with runs an operation on what must exist at name.
func (m *Memory) with(ctx context.Context, op, name string, run func(*node) error) error {
	return m.do(ctx, op, name, func() error {
		if n := m.nodes[name]; n != nil {
			return run(n)
		}
		return fs.ErrNotExist
	})
}

// List implements [storage.Store].
func (m *Memory) List(ctx context.Context, dir string) (entries []storage.Entry, err error) {
	err = m.with(ctx, "list", dir, func(n *node) error {
		if !n.isDir {
			return errors.New("not a directory")
		}
		entries = m.children(dir)
		return nil
	})
	return entries, err
}

// Stat implements [storage.Store].
func (m *Memory) Stat(ctx context.Context, name string) (entry storage.Entry, err error) {
	err = m.with(ctx, "stat", name, func(n *node) error {
		entry = n.entry(name)
		return nil
	})
	return entry, err
}

// Open implements [storage.Store].
func (m *Memory) Open(ctx context.Context, name string, offset, length int64) (r io.ReadCloser, err error) {
	err = m.with(ctx, "open", name, func(n *node) error {
		if n.isDir {
			return errors.New("is a directory")
		}
		data := n.data[min(offset, int64(n.flushed)):n.flushed]
		if length >= 0 {
			data = data[:min(length, int64(len(data)))]
		}
		m.openFiles++
		r = &memoryReader{handle{m: m, ctx: ctx, name: name}, bytes.NewReader(data)}
		return nil
	})
	return r, err
}

// Create implements [storage.Store].
func (m *Memory) Create(ctx context.Context, name string) (f storage.File, err error) {
	err = m.do(ctx, "create", name, func() error {
		if m.nodes[name] != nil {
			return fs.ErrExist
		}
		if parent := m.nodes[path.Dir(name)]; parent == nil || !parent.isDir {
			return fs.ErrNotExist
		}
		m.nodes[name] = &node{modified: time.Now()}
		m.openFiles++
		f = &memoryFile{handle{m: m, ctx: ctx, name: name}, m.nodes[name]}
		return nil
	})
	return f, err
}

// Mkdir implements [storage.Store].
func (m *Memory) Mkdir(ctx context.Context, name string) error {
	return m.do(ctx, "mkdir", name, func() error {
		if m.nodes[name] != nil {
			return fs.ErrExist
		}
		for dir := name; m.nodes[dir] == nil; dir = path.Dir(dir) {
			m.nodes[dir] = &node{isDir: true}
			m.durable[dir] = m.nodes[dir]
		}
		return nil
	})
}

// Rename implements [storage.Store].
func (m *Memory) Rename(ctx context.Context, from, to string) error {
	return m.with(ctx, "rename", from, func(n *node) error {
		delete(m.nodes, from)
		delete(m.durable, from)
		m.nodes[to], m.durable[to] = n, n
		return nil
	})
}

// Remove implements [storage.Store].
func (m *Memory) Remove(ctx context.Context, name string) error {
	return m.with(ctx, "remove", name, func(*node) error {
		if len(m.children(name)) > 0 {
			return errors.New("directory not empty")
		}
		delete(m.nodes, name)
		delete(m.durable, name)
		return nil
	})
}

// Location implements [storage.Store].
func (m *Memory) Location(name string) string { return "memory://" + m.host + name }

// Close implements [storage.Store]. The store stays usable.
func (m *Memory) Close() error { return nil }

// handle is what open files share.
type handle struct {
	m      *Memory
	ctx    context.Context
	name   string
	closed bool
}

func (h *handle) do(op string, run func() error) error {
	if h.closed {
		return &fs.PathError{Op: op, Path: h.m.Location(h.name), Err: fs.ErrClosed}
	}
	return h.m.do(h.ctx, op, h.name, run)
}

// release frees the handle even if closing fails, as an operating system does.
func (h *handle) release() {
	h.m.mu.Lock()
	defer h.m.mu.Unlock()
	if !h.closed {
		h.closed = true
		h.m.openFiles--
	}
}

type memoryReader struct {
	handle
	data *bytes.Reader
}

func (r *memoryReader) Read(p []byte) (int, error) {
	if err := r.do("read", func() error { return nil }); err != nil {
		return 0, err
	}
	return r.data.Read(p)
}

func (r *memoryReader) Close() error {
	r.release()
	return nil
}

type memoryFile struct {
	handle
	*node
}

func (f *memoryFile) Write(p []byte) (n int, err error) {
	err = f.do("write", func() error {
		n = int(min(int64(len(p)), f.m.room))
		f.m.room -= int64(n)
		f.data = append(f.data, p[:n]...)
		if n < len(p) {
			return errors.Join(f.publish(), ErrFull)
		}
		return nil
	})
	return n, err
}

func (f *memoryFile) publish() error {
	f.flushed, f.modified = len(f.data), time.Now()
	return nil
}

func (f *memoryFile) Flush() error { return f.do("flush", f.publish) }

func (f *memoryFile) Sync() error {
	return f.do("sync", func() error {
		f.synced, f.m.durable[f.name] = len(f.data), f.node
		return f.publish()
	})
}

func (f *memoryFile) Close() error {
	defer f.release()
	return f.do("close", f.publish)
}
