package eventlog

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"path"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
)

// AddToZip adds the log's files, as they are stored now, to an archive laid out
// like the one that Spark's history server sends. It replaces the archive's
// compressor for [zip.Deflate].
func (l *Log) AddToZip(ctx context.Context, archive *zip.Writer) error {
	return l.addToZip(ctx, archive, copyFile)
}

// AddRedactedToZip is [Log.AddToZip] with every line passed through [RedactLine]. The files keep their
// names and codecs. Damage cannot be redacted, so an [events.Gap] replaces each damaged piece.
func (l *Log) AddRedactedToZip(ctx context.Context, archive *zip.Writer, r *conf.Redactor) error {
	return l.addToZip(ctx, archive, func(ctx context.Context, l *Log, dst io.Writer, name string) error {
		if l.layout == rollingLayout && ParseName(name).Kind == StatusMarker {
			return nil // only its name counts
		}
		w, err := newCompressor(dst, codecHint(name))
		if err != nil {
			return err
		}
		return errors.Join(l.redactFile(ctx, w, name, r), w.Close())
	})
}

func (l *Log) addToZip(ctx context.Context, archive *zip.Writer, write func(context.Context, *Log, io.Writer, string) error) error {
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
		// Java's ZipInputStream refuses a member that is streamed with the method Store.
		level := flate.BestSpeed
		if codecHint(file.Name) != codec.None {
			level = flate.NoCompression
		}
		archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, level) })
		dst, err := archive.CreateHeader(&zip.FileHeader{Name: folder + file.Name, Modified: file.ModTime, Method: zip.Deflate})
		if err == nil {
			err = write(ctx, l, dst, file.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func copyFile(ctx context.Context, l *Log, dst io.Writer, name string) error {
	src, err := l.store.Open(ctx, l.pathOf(name), 0, storage.ToEnd)
	if err != nil {
		return err
	}
	defer src.Close()
	_, err = io.Copy(dst, src)
	return err
}

func newCompressor(dst io.Writer, c codec.Codec) (io.WriteCloser, error) {
	if c == codec.Gzip { // which package codec only reads, since Spark cannot
		return gzip.NewWriterLevel(dst, gzip.BestSpeed)
	}
	return c.NewWriter(dst)
}

// redactFile writes the whole lines of one of the log's files, redacted.
func (l *Log) redactFile(ctx context.Context, dst io.Writer, name string, r *conf.Redactor) error {
	part := newPartReader(ctx, l, Part{Name: name})
	defer part.close()
	part.stream.Growing = l.InProgress && name == l.Parts[len(l.Parts)-1].Name
	decoder, buffer := events.NewBorrowingDecoder(), make([]byte, 1<<20)
	gap, _ := events.Append(nil, &events.Gap{Queue: "download", Time: l.ModTime.UnixMilli()}) // a built-in event always encodes
	out := bufio.NewWriterSize(dst, 64<<10)                                                   // which keeps its first error for Flush
	writeLine := func(line []byte) {
		_, _ = out.Write(line)
		_ = out.WriteByte('\n')
	}
	for {
		lines, readErr := part.read(buffer)
		if cap(lines) > cap(buffer) { // one long line tends to be followed by more
			buffer = lines
		}
		if len(part.problems) > 0 {
			part.problems = nil
			writeLine(gap)
		}
		for line := range bytes.Lines(lines) {
			if line = bytes.TrimSpace(line); len(line) == 0 {
				continue
			}
			if _, err := decoder.DecodeChecked(line); err != nil && !isObject(line) {
				line = gap
			}
			writeLine(RedactLine(line, r))
			decoder.Release()
		}
		if err := out.Flush(); err != nil || errors.Is(readErr, io.EOF) || errors.Is(readErr, ErrNoMoreYet) {
			return err
		}
		if readErr != nil {
			return readErr
		}
	}
}

func isObject(line []byte) bool { return line[0] == '{' && json.Valid(line) }
