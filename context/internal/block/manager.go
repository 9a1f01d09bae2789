package block

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sparklog/sparklog/events"
)

// chunkSize is how much of a block is gathered before memory is reserved for it.
const chunkSize = 64 << 10

// ID names a cached partition.
type ID struct{ RDD, Partition int }

func (id ID) String() string { return fmt.Sprintf("rdd_%d_%d", id.RDD, id.Partition) }

// Status says what a cached partition takes up: memory or disk, never both.
type Status struct {
	ID
	Memory, Disk int64
}

// Level returns the block's storage level as events give it.
func (s Status) Level() events.StorageLevel {
	return events.StorageLevel{UseDisk: s.Disk > 0, UseMemory: s.Disk == 0, Replication: 1}
}

// Manager holds one executor's cached partitions, as encoded records. A block that
// does not fit in what is left of its memory goes to disk. It is safe for concurrent use.
type Manager struct {
	dir    string
	limit  int64
	memory atomic.Int64

	mu   sync.Mutex
	rdds map[int]map[int]*cached
}

type cached struct {
	Status
	chunks [][]byte
	path   string
}

// NewManager returns a Manager that uses up to limit bytes of memory, and then files in dir.
func NewManager(dir string, limit int64) *Manager {
	return &Manager{dir: dir, limit: limit, rdds: map[int]map[int]*cached{}}
}

// SetLimit changes the memory that blocks may use. It is for before the first block is made.
func (m *Manager) SetLimit(limit int64) { m.limit = limit }

// MemoryUsed returns the bytes that blocks take up in memory.
func (m *Manager) MemoryUsed() int64 { return m.memory.Load() }

// Remove drops the blocks of the RDDs that match. Readers that are open can finish.
func (m *Manager) Remove(matches func(rdd int) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for rdd, blocks := range m.rdds {
		if matches(rdd) {
			for _, b := range blocks {
				m.release(b)
			}
			delete(m.rdds, rdd)
		}
	}
}

func (m *Manager) release(b *cached) {
	m.memory.Add(-b.Memory)
	if b.path != "" {
		os.Remove(b.path)
	}
}

// Reader reads a block's records.
type Reader struct {
	in     *bufio.Reader
	file   *os.File
	left   int64
	record []byte
}

// Open returns a reader of a block, or false if the block must be computed. One whose file is gone is forgotten.
func (m *Manager) Open(id ID) (*Reader, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.rdds[id.RDD][id.Partition]
	if b == nil {
		return nil, false
	}
	if b.path == "" {
		chunks := make([]io.Reader, len(b.chunks))
		for i, chunk := range b.chunks {
			chunks[i] = bytes.NewReader(chunk)
		}
		return &Reader{in: bufio.NewReader(io.MultiReader(chunks...)), left: b.Memory}, true
	}
	f, err := os.Open(b.path)
	if err != nil {
		delete(m.rdds[id.RDD], id.Partition)
		return nil, false
	}
	return &Reader{in: bufio.NewReaderSize(f, chunkSize), file: f, left: b.Disk}, true
}

// Next returns a record, valid until the next call, or io.EOF after the last.
func (r *Reader) Next() ([]byte, error) {
	if r.left == 0 {
		return nil, io.EOF
	}
	n, err := binary.ReadUvarint(r.in)
	if err == nil && n < uint64(r.left) {
		var header [binary.MaxVarintLen64]byte
		r.left -= int64(binary.PutUvarint(header[:], n)) + int64(n)
		r.record = slices.Grow(r.record[:0], int(n))[:n]
		if _, err = io.ReadFull(r.in, r.record); err == nil {
			return r.record, nil
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return nil, fmt.Errorf("reading a cached block: %w", err)
}

// Close releases the reader.
func (r *Reader) Close() {
	if r.file != nil {
		r.file.Close()
	}
}

// Writer makes a block. Nobody sees it until Commit.
type Writer struct {
	manager *Manager
	block   *cached
	chunk   []byte
	file    *os.File
}

// Create starts a block. The caller defers [Writer.Close].
func (m *Manager) Create(id ID) *Writer {
	return &Writer{manager: m, block: &cached{Status: Status{ID: id}}}
}

// Add appends a copy of record.
func (w *Writer) Add(record []byte) error {
	w.chunk = append(binary.AppendUvarint(w.chunk, uint64(len(record))), record...)
	if len(w.chunk) < chunkSize {
		return nil
	}
	return w.flush()
}

func (w *Writer) flush() (err error) {
	m, b, chunk := w.manager, w.block, w.chunk
	w.chunk = w.chunk[:0]
	if size := int64(len(chunk)); w.file == nil {
		b.Memory += size
		if m.memory.Add(size) <= m.limit {
			b.chunks = append(b.chunks, bytes.Clone(chunk))
			return nil
		}
		if w.file, err = os.CreateTemp(m.dir, b.String()+"-"); err != nil {
			return err
		}
		m.memory.Add(-b.Memory)
		b.path, b.Memory = w.file.Name(), 0
	}
	for _, c := range append(b.chunks, chunk) {
		if _, err := w.file.Write(c); err != nil {
			return err
		}
		b.Disk += int64(len(c))
	}
	b.chunks = nil
	return nil
}

// Commit stores the block, in the place of any other of its id.
func (w *Writer) Commit() (Status, error) {
	err := w.flush()
	if w.file != nil {
		err = errors.Join(err, w.file.Close())
	}
	if err != nil {
		return Status{}, err
	}
	m, b := w.manager, w.block
	w.block = nil
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rdds[b.RDD] == nil {
		m.rdds[b.RDD] = map[int]*cached{}
	}
	if old := m.rdds[b.RDD][b.Partition]; old != nil {
		m.release(old)
	}
	m.rdds[b.RDD][b.Partition] = b
	return b.Status, nil
}

// Close discards a block that was not committed.
func (w *Writer) Close() {
	if w.block == nil {
		return
	}
	if w.file != nil {
		w.file.Close()
	}
	w.manager.release(w.block)
}
