// Package diskcache keeps what a history server derives from logs, so that a restart
// need not derive it again. Any of its files may be deleted at any time.
//
// A file is a magic number with the format's version, the SHA-256 of the stamp
// that says what it was made from, the content, and a CRC-32C of the content.
package diskcache

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	magic      = "sparklog store 1\n"
	suffix     = ".sparklog"
	tempSuffix = ".sparklog-tmp"
	dirMode    = 0o700
	// abandonedAfter is when a temporary file must be that of a server that was killed.
	abandonedAfter = time.Hour
)

// ErrStale means that a file was made from something else, or by another release.
var ErrStale = errors.New("out of date")

// Dir is a directory of such files. Several servers may share one.
type Dir struct {
	path    string
	maxSize int64

	mu   sync.Mutex
	used int64 // as of the last trim, with what was saved since; -1 before the first
}

// Open makes path if need be. Files used least recently go once all take up more than maxSize.
func Open(path string, maxSize int64) (*Dir, error) {
	return &Dir{path: path, maxSize: maxSize, used: -1}, os.MkdirAll(path, dirMode)
}

// file returns the path for name. It hashes name, which may be any text from a log's URL.
func (d *Dir) file(name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(d.path, fmt.Sprintf("%x%s", sum[:16], suffix))
}

// release identifies this build. It is part of each stamp, because a new release may count differently.
var release = sync.OnceValue(func() string {
	build, ok := debug.ReadBuildInfo()
	if ok && strings.HasPrefix(build.Main.Version, "v") && !strings.HasSuffix(build.Main.Version, "+dirty") {
		return build.Main.Version
	}
	// A build with no version of its own is identified by its executable.
	path, _ := os.Executable()
	if info, err := os.Stat(path); err == nil {
		return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
	}
	return ""
})

func header(stamp string) []byte {
	sum := sha256.Sum256([]byte(release() + "\n" + stamp))
	return append([]byte(magic), sum[:]...)
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// Save replaces name's file in one step. It does not sync: the checksum catches what a power cut leaves.
func (d *Dir) Save(name, stamp string, write func(io.Writer) error) error {
	if err := os.MkdirAll(d.path, dirMode); err != nil { // people empty their cache directories
		return err
	}
	temp, err := os.CreateTemp(d.path, "*"+tempSuffix)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	sum := crc32.New(castagnoli())
	_, err = temp.Write(header(stamp))
	err = errors.Join(err, write(io.MultiWriter(temp, sum)), binary.Write(temp, binary.BigEndian, sum.Sum32()))
	size, _ := temp.Seek(0, io.SeekCurrent)
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if size > d.maxSize {
		return fmt.Errorf("%d bytes are more than the whole store may hold", size)
	}
	if err := os.Rename(temp.Name(), d.file(name)); err != nil {
		return err
	}
	return d.account(size)
}

// Load calls read with name's content, if that is whole and has the stamp.
// The error matches [fs.ErrNotExist] if there is no file.
func (d *Dir) Load(name, stamp string, read func(*io.SectionReader) error) error {
	file, err := os.Open(d.file(name))
	if err != nil {
		return err
	}
	defer file.Close()
	want := header(stamp)
	got := make([]byte, len(want))
	if _, err := io.ReadFull(file, got); err != nil || !bytes.Equal(got, want) {
		return ErrStale
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	size := info.Size() - int64(len(want)) - crc32.Size
	sum, stored := crc32.New(castagnoli()), uint32(0)
	_, err = io.CopyN(sum, file, size)
	if cmp.Or(err, binary.Read(file, binary.BigEndian, &stored)) != nil || stored != sum.Sum32() {
		return fmt.Errorf("%s is damaged", file.Name())
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // it only decides what is trimmed first
	return read(io.NewSectionReader(file, int64(len(want)), size))
}

// Remove deletes name's file, if there is one.
func (d *Dir) Remove(name string) error {
	if err := os.Remove(d.file(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *Dir) account(saved int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.used >= 0 && d.used+saved <= d.maxSize {
		d.used += saved
		return nil
	}
	return d.trim()
}

// trim deletes the files used least recently until the rest fit in maxSize.
// It touches only files with our suffixes: the directory may be one that Spark's server used.
func (d *Dir) trim() error {
	entries, err := os.ReadDir(d.path)
	var files []fs.FileInfo
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil:
		case strings.HasSuffix(info.Name(), suffix):
			files = append(files, info)
		case strings.HasSuffix(info.Name(), tempSuffix) && time.Since(info.ModTime()) > abandonedAfter:
			_ = os.Remove(filepath.Join(d.path, info.Name())) // another server may be doing the same
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	d.used = 0
	for _, info := range files {
		if d.used+info.Size() <= d.maxSize || os.Remove(filepath.Join(d.path, info.Name())) != nil {
			d.used += info.Size()
		}
	}
	return err
}
