package shuffle

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"os"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sparklog/sparklog/context/internal/block"
)

const (
	firstPage = 1 << 10
	maxPage   = 256 << 10
	entrySize = 16 // bytes
)

// Writer takes one map task's records.
type Writer struct {
	env     *Env
	limit   int64
	pages   [][]byte // records, each whole within a page
	entries []entry
	held    int64
	spills  []source
}

// entry locates a record. It is pointer-free, so the collector does not scan the index.
type entry struct {
	hash         uint64
	page, offset uint32
}

// NewWriter returns a Writer that spills once it holds limit bytes. The caller defers [Writer.Close].
func NewWriter(env *Env, limit int64) *Writer { return &Writer{env: env, limit: limit} }

// Add takes a copy of a record.
func (w *Writer) Add(key, value []byte) error {
	size := 2*binary.MaxVarintLen32 + len(key) + len(value)
	last := len(w.pages) - 1
	if last < 0 || cap(w.pages[last])-len(w.pages[last]) < size {
		if w.held >= w.limit && last >= 0 {
			if err := w.spill(); err != nil {
				return err
			}
		}
		size = max(size, min(max(int(w.held), firstPage), maxPage))
		w.pages, last = append(w.pages, make([]byte, 0, size)), len(w.pages)
		w.hold(size)
	}
	before := cap(w.entries)
	w.entries = append(w.entries, entry{xxhash.Sum64(key), uint32(last), uint32(len(w.pages[last]))})
	if grown := cap(w.entries) - before; grown > 0 {
		w.hold(grown * entrySize)
	}
	w.pages[last] = appendRecord(w.pages[last], key, value)
	w.env.recordsWritten.Add(1)
	return nil
}

func (w *Writer) hold(n int) {
	w.held += int64(n)
	w.env.Hold(int64(n))
}

func (w *Writer) record(e entry) (key, value []byte) {
	b := w.pages[e.page][e.offset:]
	keyLength, n := binary.Uvarint(b)
	valueLength, m := binary.Uvarint(b[n:])
	b = b[n+m:]
	return b[:keyLength], b[keyLength : keyLength+valueLength]
}

// sort orders by hash and arrival, and looks at keys only afterwards: two keys almost never share a hash.
func (w *Writer) sort() {
	slices.SortFunc(w.entries, func(a, b entry) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Compare(uint64(a.page)<<32|uint64(a.offset), uint64(b.page)<<32|uint64(b.offset))
	})
	byHashAndKey := func(a, b entry) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		keyA, _ := w.record(a)
		keyB, _ := w.record(b)
		return bytes.Compare(keyA, keyB)
	}
	if !slices.IsSortedFunc(w.entries, byHashAndKey) {
		slices.SortStableFunc(w.entries, byHashAndKey)
	}
}

// drain emits the buffered records in order, and lets them go.
func (w *Writer) drain(emit emitFunc) error {
	w.sort()
	for _, e := range w.entries {
		key, value := w.record(e)
		if err := emit(e.hash, key, value); err != nil {
			return err
		}
	}
	w.pages, w.entries = nil, nil
	w.hold(-int(w.held))
	return nil
}

func (w *Writer) spill() error {
	w.env.memorySpilled.Add(w.held)
	s, err := spill(w.env, w.drain)
	if err == nil {
		w.spills = append(w.spills, s)
	}
	return err
}

// Publish sorts the records into parts for the given number of reduce tasks, and puts them in the store.
func (w *Writer) Publish(shuffleID int, taskID int64, reducers int) (*MapStatus, error) {
	status := &MapStatus{TaskID: taskID}
	if len(w.entries) == 0 {
		return status, nil
	}
	defer func(began time.Time) { w.env.writeNanos.Add(int64(time.Since(began))) }(time.Now())
	sorted := w.drain
	if len(w.spills) > 0 {
		if err := w.spill(); err != nil {
			return nil, err
		}
		sorted = func(emit emitFunc) error { return merge(w.env, w.spills, emit) }
	}
	out, err := createRun(w.env.Dir)
	if err != nil {
		return nil, err
	}
	reduce := 0
	endPart := func() {
		if part := out.endRun(); part.Length > 0 {
			part.Reduce = reduce
			status.Parts = append(status.Parts, part)
		}
	}
	err = sorted(func(hash uint64, key, value []byte) error {
		// Each reduce task has a range of hashes, so the order of hashes is that of parts too.
		if owner, _ := bits.Mul64(hash, uint64(reducers)); int(owner) != reduce {
			endPart()
			reduce = int(owner)
		}
		return out.add(hash, key, value)
	})
	endPart()
	if err = errors.Join(err, out.close()); err == nil {
		err = w.env.Store.Publish(w.env.Ctx, block.Object{Group: Group(shuffleID), ID: taskID}, out.file.Name())
	}
	if err != nil {
		os.Remove(out.file.Name())
		return nil, err
	}
	w.env.bytesWritten.Add(out.size)
	return status, nil
}

// Close removes the spills.
func (w *Writer) Close() { removeSpills(w.spills) }
