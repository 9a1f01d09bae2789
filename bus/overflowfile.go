package bus

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

type randomAccessFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// createPrivate makes a file that only its owner can read and that has no name: the events in it are not redacted,
// and it must not outlive the process. Tests put a failing disk in its place.
var createPrivate = func(dir string) (randomAccessFile, error) {
	f, err := os.CreateTemp(dir, "sparklog-overflow-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(f.Name()))
	}
	return f, nil
}

// overflowFile is a circular file, made by its first write. The caller keeps unread bytes within size.
type overflowFile struct {
	dir  string
	size int64
	file randomAccessFile
	end  int64
}

// extent is where one write went.
type extent struct {
	file     randomAccessFile
	offset   int64
	length   int
	wrapAt   int // the bytes from here on are at the start of the file
	checksum uint32
}

// write puts data after the last committed extent.
func (f *overflowFile) write(data []byte) (extent, error) {
	if len(data) == 0 {
		return extent{}, nil
	}
	if f.file == nil {
		file, err := createPrivate(f.dir)
		if err != nil {
			return extent{}, err
		}
		f.file = file
	}
	x := extent{
		file: f.file, offset: f.end, length: len(data),
		wrapAt: int(min(int64(len(data)), f.size-f.end)), checksum: crc32.ChecksumIEEE(data),
	}
	return x, x.transfer(f.file.WriteAt, data)
}

func (f *overflowFile) commit(x extent) { f.end = (f.end + int64(x.length)) % f.size }

func (f *overflowFile) close() {
	if f.file != nil {
		f.file.Close() // nothing in it is needed any more
	}
}

func (x extent) read() ([]byte, error) {
	if x.length == 0 {
		return nil, nil
	}
	data := make([]byte, x.length)
	if err := x.transfer(x.file.ReadAt, data); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(data) != x.checksum {
		return nil, fmt.Errorf("the %d bytes at offset %d are not those that were written", x.length, x.offset)
	}
	return data, nil
}

func (x extent) transfer(at func([]byte, int64) (int, error), data []byte) error {
	_, err := at(data[:x.wrapAt], x.offset)
	if err == nil && x.wrapAt < len(data) {
		_, err = at(data[x.wrapAt:], 0)
	}
	return err
}
