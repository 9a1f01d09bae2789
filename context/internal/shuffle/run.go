package shuffle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A run is a series of records in the order of hash and key. A record is the
// lengths of its key and value as varints, then the key and the value.

const runBuffer = 32 << 10

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the bytes are not those that were written")
)

type emitFunc func(hash uint64, key, value []byte) error

func appendRecord(b, key, value []byte) []byte {
	b = binary.AppendUvarint(b, uint64(len(key)))
	b = binary.AppendUvarint(b, uint64(len(value)))
	return append(append(b, key...), value...)
}

// runWriter writes a file of one or more runs.
type runWriter struct {
	file   *os.File
	buf    []byte
	summed int // how much of buf is in part's checksum, or an earlier part's
	part   PartStatus
	size   int64
}

func createRun(dir string) (*runWriter, error) {
	f, err := os.CreateTemp(dir, "run-")
	return &runWriter{file: f}, err
}

func (w *runWriter) add(_ uint64, key, value []byte) error {
	if w.buf = appendRecord(w.buf, key, value); len(w.buf) < runBuffer {
		return nil
	}
	return w.flush()
}

func (w *runWriter) updateChecksum() {
	fresh := w.buf[w.summed:]
	w.part.Checksum = crc32.Update(w.part.Checksum, castagnoli, fresh)
	w.part.Length += int64(len(fresh))
	w.size += int64(len(fresh))
	w.summed = len(w.buf)
}

func (w *runWriter) flush() error {
	w.updateChecksum()
	_, err := w.file.Write(w.buf)
	w.buf, w.summed = w.buf[:0], 0
	return err
}

// endRun ends a run, and describes it.
func (w *runWriter) endRun() PartStatus {
	w.updateChecksum()
	part := w.part
	w.part = PartStatus{Offset: w.size}
	return part
}

func (w *runWriter) close() error { return errors.Join(w.flush(), w.file.Close()) }

// source is a run that can be read: a map task's part, or a spill.
type source struct {
	PartStatus
	open      func() (io.ReadCloser, error)
	wrapError func(error) error
	waited    *atomic.Int64 // if not nil, gains the nanoseconds spent on opening and reading
	path      string        // of a spill
}

// spill writes a run to a temporary file.
func spill(env *Env, sorted func(emitFunc) error) (source, error) {
	out, err := createRun(env.Dir)
	if err != nil {
		return source{}, err
	}
	path := out.file.Name()
	if err := errors.Join(sorted(out.add), out.close()); err != nil {
		os.Remove(path)
		return source{}, err
	}
	env.diskSpilled.Add(out.size)
	return source{
		PartStatus: out.endRun(), path: path,
		open:      func() (io.ReadCloser, error) { return os.Open(path) },
		wrapError: func(err error) error { return fmt.Errorf("reading the spill %s: %w", path, err) },
	}, nil
}

func removeSpills(sources []source) {
	for _, s := range sources {
		os.Remove(s.path)
	}
}

// cursor reads a source.
type cursor struct {
	source
	order      int
	raw        io.ReadCloser
	in         *bufio.Reader
	read       int64
	checksum   uint32
	record     []byte
	hash       uint64
	key, value []byte
}

func (c *cursor) addWait(began time.Time) {
	if c.waited != nil {
		c.waited.Add(int64(time.Since(began)))
	}
}

func (c *cursor) start() (err error) {
	defer c.addWait(time.Now())
	if c.raw, err = c.open(); err != nil {
		return c.wrapError(err)
	}
	c.in = bufio.NewReaderSize(c, int(min(c.Length, runBuffer)))
	return nil
}

// Read verifies the checksum before it returns the last bytes, so a run that fits the buffer is checked before use.
func (c *cursor) Read(b []byte) (int, error) {
	if c.read == c.Length {
		return 0, io.EOF
	}
	defer c.addWait(time.Now())
	n, err := io.ReadFull(c.raw, b[:min(int64(len(b)), c.Length-c.read)])
	c.read += int64(n)
	c.checksum = crc32.Update(c.checksum, castagnoli, b[:n])
	switch {
	case errors.Is(err, io.EOF):
		return 0, io.ErrUnexpectedEOF
	case err != nil:
		return 0, err
	case c.read == c.Length && c.checksum != c.Checksum:
		return 0, errDamaged
	}
	return n, nil
}

// next moves to the following record, and reports whether there is one.
func (c *cursor) next() (bool, error) {
	keyLength, err := binary.ReadUvarint(c.in)
	if errors.Is(err, io.EOF) {
		return false, nil
	} else if err != nil {
		return false, c.wrapError(err)
	}
	valueLength, err := binary.ReadUvarint(c.in)
	if err == nil && max(keyLength, valueLength) > uint64(c.Length) {
		err = errDamaged
	}
	if err == nil {
		n := int(keyLength + valueLength)
		c.record = slices.Grow(c.record[:0], n)[:n]
		_, err = io.ReadFull(c.in, c.record)
	}
	if err != nil {
		return false, c.wrapError(err)
	}
	c.key, c.value = c.record[:keyLength], c.record[keyLength:]
	c.hash = xxhash.Sum64(c.key)
	return true, nil
}

// verify reads the rest of the run only to verify its checksum.
func (c *cursor) verify() error {
	if _, err := io.Copy(io.Discard, c); err != nil {
		return c.wrapError(err)
	}
	return nil
}
