package eventlog

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/sparklog/sparklog/eventlog/storage"
)

// A zip is refused if its members add up to both more than MaxZipRatio times
// its own size and more than ZipAllowance bytes.
const (
	MaxZipRatio  = 500
	ZipAllowance = 1 << 30
)

const (
	zipMagic     = "PK\x03\x04"
	zipSeparator = "!"
	maxZipDepth  = 32
)

var errBadZip = errors.New("unusable zip")

// A zipStore shows an archive as a store that can only be read. It holds no
// file open, and nothing is ever unpacked to disk.
type zipStore struct {
	outer   storage.Store
	archive string
	file    storage.Entry

	members map[string]*zip.File
	dirs    map[string][]storage.Entry
}

func openZip(ctx context.Context, outer storage.Store, archive string, file storage.Entry) (*zipStore, error) {
	// The library keeps the reader, to find a member's data long after this call.
	r, err := zip.NewReader(storedRanges{context.WithoutCancel(ctx), outer, archive}, file.Size)
	if _, fromStorage := errors.AsType[storageError](err); fromStorage {
		return nil, err
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no name is used as a path on disk
		return nil, fmt.Errorf("%w: %w", errBadZip, err)
	}
	z := &zipStore{outer, archive, file, map[string]*zip.File{}, map[string][]storage.Entry{"/": nil}}
	allowed := uint64(max(ZipAllowance, MaxZipRatio*file.Size))
	for _, f := range r.File {
		if f.UncompressedSize64 > allowed {
			return nil, fmt.Errorf("%w: it expands to over %d times its size", errBadZip, MaxZipRatio)
		}
		allowed -= f.UncompressedSize64
		if err := z.add(f); err != nil {
			return nil, fmt.Errorf("%w: %w", errBadZip, err)
		}
	}
	for _, entries := range z.dirs {
		slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	}
	return z, nil
}

func (z *zipStore) add(f *zip.File) error {
	const encrypted = 1 // a bit of the flags
	slashed := strings.ReplaceAll(f.Name, `\`, "/")
	member := path.Join("/", slashed)
	switch {
	case strings.HasSuffix(slashed, "/") || member == "/" || strings.HasPrefix(member, "/__MACOSX/"):
		return nil
	case strings.Count(member, "/") > maxZipDepth:
		return fmt.Errorf("its folders are nested over %d deep", maxZipDepth)
	case f.Flags&encrypted != 0:
		return fmt.Errorf("%q is encrypted", f.Name)
	case f.Method != zip.Store && f.Method != zip.Deflate:
		return fmt.Errorf("%q is packed by method %d, not deflate", f.Name, f.Method)
	case z.members[member] != nil:
		return fmt.Errorf("it holds %q twice", f.Name)
	}
	z.members[member] = f
	for entry := zipEntry(member, f); ; entry = (storage.Entry{Name: path.Base(member), IsDir: true}) {
		member = path.Dir(member)
		siblings, known := z.dirs[member]
		z.dirs[member] = append(siblings, entry)
		if known {
			return nil
		}
	}
}

func zipEntry(member string, f *zip.File) storage.Entry {
	if f.Mode()&fs.ModeSymlink != 0 {
		return storage.Entry{Name: path.Base(member), ModTime: f.Modified, Refused: "a symbolic link"}
	}
	return storage.Entry{Name: path.Base(member), Size: int64(f.UncompressedSize64), ModTime: f.Modified}
}

func (z *zipStore) List(_ context.Context, dir string) ([]storage.Entry, error) {
	if entries, ok := z.dirs[dir]; ok {
		return entries, nil
	}
	return nil, z.pathError("list", dir, fs.ErrNotExist)
}

func (z *zipStore) Stat(_ context.Context, member string) (storage.Entry, error) {
	if f := z.members[member]; f != nil {
		return zipEntry(member, f), nil
	}
	if _, ok := z.dirs[member]; ok {
		return storage.Entry{Name: path.Base(member), IsDir: true}, nil
	}
	return storage.Entry{}, z.pathError("stat", member, fs.ErrNotExist)
}

// Open reads a member with one request. The library would make one for every 4 KiB.
func (z *zipStore) Open(ctx context.Context, member string, offset, length int64) (io.ReadCloser, error) {
	f := z.members[member]
	if f == nil {
		return nil, z.pathError("open", member, fs.ErrNotExist)
	}
	if offset >= int64(f.UncompressedSize64) {
		return io.NopCloser(strings.NewReader("")), nil
	}
	start, err := f.DataOffset()
	if err != nil {
		return nil, memberError(err)
	}
	packed, err := z.outer.Open(ctx, z.archive, start, int64(min(f.CompressedSize64, uint64(z.file.Size))))
	if err != nil {
		return nil, err
	}
	var content io.Reader = storageReader{packed}
	if f.Method == zip.Deflate {
		content = flate.NewReader(content)
	}
	content = &memberReader{content: content, left: f.UncompressedSize64, want: f.CRC32}
	if _, err := io.CopyN(io.Discard, content, offset); err != nil {
		return nil, errors.Join(err, packed.Close())
	}
	if length != storage.ToEnd {
		content = io.LimitReader(content, length)
	}
	return struct {
		io.Reader
		io.Closer
	}{content, packed}, nil
}

func (z *zipStore) Create(_ context.Context, member string) (storage.File, error) {
	return nil, z.readOnly(member)
}
func (z *zipStore) Mkdir(_ context.Context, member string) error     { return z.readOnly(member) }
func (z *zipStore) Rename(_ context.Context, member, _ string) error { return z.readOnly(member) }
func (z *zipStore) Remove(_ context.Context, member string) error    { return z.readOnly(member) }
func (z *zipStore) Close() error                                     { return z.outer.Close() }

func (z *zipStore) Location(member string) string {
	if member == "/" {
		return z.outer.Location(z.archive)
	}
	return z.outer.Location(z.archive) + zipSeparator + member
}

func (z *zipStore) readOnly(member string) error {
	return z.pathError("change", member, errors.ErrUnsupported)
}

func (z *zipStore) pathError(op, member string, err error) error {
	return &fs.PathError{Op: op, Path: z.Location(member), Err: err}
}
