package eventlog

import (
	"archive/zip"
	"context"
	"io"
	"path"

	"github.com/klauspost/compress/flate"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// AddToZip adds the log's files, as they are stored now, to an archive laid out
// like the one that Spark's history server sends. It replaces the archive's
// compressor for [zip.Deflate].
func (l *Log) AddToZip(ctx context.Context, archive *zip.Writer) error {
	l, err := l.Refresh(ctx)
	if err != nil {
		return err
	}
	var folder string
	if l.layout != singleLayout && l.dir != "/" {
		folder = path.Base(l.dir) + "/"
		if _, err := archive.CreateHeader(&zip.FileHeader{Name: folder, Modified: l.ModTime}); err != nil {
			return err
		}
	}
	for _, file := range l.files() {
		if isSideFile(file.Name) {
			continue
		}
		header := &zip.FileHeader{Name: folder + file.Name, Modified: file.ModTime, Method: zip.Deflate}
		if err := l.copyToZip(ctx, archive, header, file.Name); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) copyToZip(ctx context.Context, archive *zip.Writer, header *zip.FileHeader, name string) error {
	src, err := l.store.Open(ctx, l.pathOf(name), 0, storage.ToEnd)
	if err != nil {
		return err
	}
	defer src.Close()
	// Java's ZipInputStream refuses a member that is streamed with the method Store.
	level := flate.BestSpeed
	if codecHint(name) != codec.None {
		level = flate.NoCompression
	}
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, level) })
	dst, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(dst, src)
	}
	return err
}
