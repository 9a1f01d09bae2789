package eventlog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// flushDelay is the longest that a line waits unflushed. It leaves a follower
// time to show the line within a second.
const flushDelay = 500 * time.Millisecond

// Where adding to a file means storing it again, a part ends early once that is
// costly. At most earlyPartBurst parts do, and one more for each earlyPartEvery
// that the log has been open, which is 8,640 in 30 days.
const (
	earlyPartBurst = 8
	earlyPartEvery = 5 * time.Minute
)

// ErrNotALine is returned for a line that is blank or holds a line feed. Spark
// stops reading at one, and shows the log as complete all the same.
var ErrNotALine = errors.New("a line of an event log cannot be blank or hold a line feed")

var lineFeed = []byte{'\n'}

// Writer writes lines, as they are, into a new event log. It is safe for
// concurrent use.
//
// A line can be read within a second of being written, or when Flush returns.
// On S3 and GCS it takes spark.eventLog.uploadInterval longer.
// The first storage operation that fails or passes spark.eventLog.writeTimeout
// ends the log: it keeps its in-progress name, and every later call returns
// that error.
type Writer struct {
	settings writerSettings
	out      *output
	files    *logFiles

	mu            chanMutex
	compressor    *codec.Writer // writes to buffer, which writes to out
	buffer        *bufio.Writer
	partSize      int64
	flushTimer    *time.Timer // not nil while lines wait unflushed
	nextEarlyRoll time.Time   // no part ends early before this
	closed        bool
}

type writerSettings struct {
	conf               *conf.SparkConf // for the storage back end
	dir                string
	codec              codec.Codec
	codecOptions       []codec.Option
	rolling, overwrite bool
	maxPartSize        int64
	bufferSize         int64
	timeout            time.Duration
}

func readWriterSettings(c *conf.SparkConf) (s writerSettings, err error) {
	r := c.Reader()
	s = writerSettings{
		conf:        c.Clone(),
		dir:         conf.EventLogDir.Read(r),
		rolling:     conf.EventLogRolling.Read(r),
		overwrite:   conf.EventLogOverwrite.Read(r),
		maxPartSize: conf.EventLogMaxFileSize.Read(r),
		bufferSize:  conf.EventLogBuffer.Read(r),
		timeout:     conf.EventLogWriteTimeout.Read(r),
	}
	s.codec, err = codec.Parse(conf.ReadEventLogCodec(r))
	switch s.codec {
	case codec.Zstd:
		s.codecOptions = append(s.codecOptions, codec.WithLevel(conf.ZstdLevel.Read(r)))
	case codec.LZ4:
		s.codecOptions = append(s.codecOptions, codec.WithBlockSize(int(conf.LZ4BlockSize.Read(r))))
	case codec.Snappy:
		s.codecOptions = append(s.codecOptions, codec.WithBlockSize(int(conf.SnappyBlockSize.Read(r))))
	}
	return s, cmp.Or(r.Err(), err)
}

// NewWriter starts the log of an application's attempt; attemptID may be empty.
// The spark.eventLog.* settings of c choose the directory, layout and codec, and
// spark.eventLog.enabled is not consulted. ctx covers only this call. The caller
// ends the log with Close, Abandon or Discard. A NewWriter that fails removes
// what it made, unless storage has stopped answering or ctx has ended.
func NewWriter(ctx context.Context, c *conf.SparkConf, appID, attemptID string) (*Writer, error) {
	return newWriter(ctx, c, appID, attemptID, func(error) {})
}

// newWriter is NewWriter with a callback for a failure once the log is open, which can
// happen between calls.
func newWriter(ctx context.Context, c *conf.SparkConf, appID, attemptID string, onFailure func(error)) (*Writer, error) {
	if appID == "" {
		return nil, errors.New("an event log needs an application id")
	}
	settings, err := readWriterSettings(c)
	if err != nil {
		return nil, err
	}
	out := newOutput(ctx, settings.timeout, "of "+appID)
	stopWatching := context.AfterFunc(ctx, func() { out.cancel(context.Cause(ctx)) })

	w := &Writer{settings: settings, out: out, mu: newChanMutex(), buffer: bufio.NewWriterSize(out, int(settings.bufferSize))}
	w.nextEarlyRoll = time.Now().Add(-(earlyPartBurst - 1) * earlyPartEvery)
	if err = ctx.Err(); err == nil {
		err = w.open(BaseName(appID, attemptID))
	}
	if !stopWatching() && err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		answering := out.ctx.Err() == nil
		out.release()
		if answering && w.files != nil {
			err = errors.Join(err, w.files.removeAll())
		}
		return nil, err
	}
	out.onFailure = onFailure
	return w, nil
}

func (w *Writer) open(base string) error {
	root, err := w.out.connect(w.settings)
	if err != nil {
		return err
	}
	w.files = newLogFiles(w.out, w.settings, root, base)
	w.out.location = w.out.store.Location(w.files.finishedPath())
	if err := w.files.prepare(); err != nil {
		return err
	}
	return w.startStream()
}

// startStream starts the single file, or the next part.
func (w *Writer) startStream() error {
	if err := w.startCompressor(); err != nil {
		return err
	}
	return w.files.createStream()
}

func (w *Writer) startCompressor() error {
	compressor, err := w.settings.codec.NewWriter(w.buffer, w.settings.codecOptions...)
	if err != nil {
		return w.out.fail(err)
	}
	w.compressor, w.partSize = compressor, 0
	return nil
}

// rollIfDue starts the next part if a line of the given size would overfill this one, or if this one is costly.
func (w *Writer) rollIfDue(size int64) error {
	if !w.settings.rolling || w.partSize == 0 {
		return nil
	}
	if w.partSize+size > w.settings.maxPartSize {
		if err := w.endStream(); err != nil {
			return err
		}
		return w.startStream()
	}
	if w.flushTimer != nil { // the compressor may be using the file
		return nil
	}
	if rewriter, ok := w.out.file.(storage.Rewriter); ok && rewriter.Costly() && !time.Now().Before(w.nextEarlyRoll) {
		return w.rollEarly(rewriter)
	}
	return nil
}

// rollEarly starts the next part without a request to storage, so that a brief outage does not end the log.
func (w *Writer) rollEarly(rewriter storage.Rewriter) error {
	w.nextEarlyRoll = w.nextEarlyRoll.Add(earlyPartEvery)
	if err := w.drain(w.compressor.Close); err != nil {
		return err
	}
	if err := w.startCompressor(); err != nil {
		return err
	}
	return w.files.nextStream(rewriter)
}

// endStream finishes, syncs and closes the current file. Every part is synced, so that a power cut cannot keep one and lose the one before.
func (w *Writer) endStream() error {
	if err := w.drain(w.compressor.Close); err != nil {
		return err
	}
	return w.out.syncAndClose()
}

// drain empties the compressor, by its Flush or Close, and then the buffer.
func (w *Writer) drain(emptyCompressor func() error) error {
	if w.flushTimer != nil {
		w.flushTimer.Stop()
		w.flushTimer = nil
	}
	if err := errors.Join(emptyCompressor(), w.buffer.Flush()); err != nil {
		return w.out.fail(err)
	}
	return nil
}

// Location returns where the log is once complete.
func (w *Writer) Location() string { return w.out.location }

// UnfinishedLocation returns where the log is until then, and after Abandon.
func (w *Writer) UnfinishedLocation() string {
	if w.settings.rolling {
		return w.Location()
	}
	return w.Location() + inProgressSuffix
}

func (w *Writer) usable() error {
	if err := w.out.err(); err != nil || !w.closed {
		return err
	}
	return fmt.Errorf("event log %s: %w", w.Location(), fs.ErrClosed)
}

// WriteLine adds one line, given without its line feed. It does not keep line.
// After [ErrNotALine] the log can go on.
func (w *Writer) WriteLine(line []byte) error {
	if len(bytes.TrimSpace(line)) == 0 || bytes.IndexByte(line, '\n') >= 0 {
		return ErrNotALine
	}
	return w.writeLine(line)
}

func (w *Writer) writeLine(line []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.usable(); err != nil {
		return err
	}
	size := int64(len(line) + len(lineFeed))
	if err := w.rollIfDue(size); err != nil {
		return err
	}
	w.partSize += size
	if w.flushTimer == nil {
		// A failure here is kept for the next call.
		w.flushTimer = time.AfterFunc(flushDelay, func() { _ = w.Flush() })
	}
	if err := w.compress(line); err != nil {
		return w.out.fail(err)
	}
	return nil
}

// compress passes a line and its line feed in one write where they fit, so that
// zstd frames end at line ends and a damaged frame loses only its own lines.
func (w *Writer) compress(line []byte) error {
	if room := w.compressor.AvailableBuffer(); len(line) < cap(room) {
		_, err := w.compressor.Write(append(append(room, line...), '\n'))
		return err
	}
	if _, err := w.compressor.Write(line); err != nil {
		return err
	}
	_, err := w.compressor.Write(lineFeed)
	return err
}

// Flush lets readers see every line so far. The lines then survive the death of
// the process, but not yet a power cut.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.usable(); err != nil || w.flushTimer == nil {
		return err
	}
	if err := w.drain(w.compressor.Flush); err != nil {
		return err
	}
	return w.out.flush()
}

// Close syncs the log and then marks it complete. After the first Close or
// Abandon, either only repeats the result.
func (w *Writer) Close() error { return w.end(true) }

// Abandon syncs the log and leaves it in progress, which is right when its last
// lines are missing.
func (w *Writer) Abandon() error { return w.end(false) }

// Discard ends the log and removes the files that this Writer made, also after
// a failure or Close. If it fails, what is left is still a prefix of the log. It
// removes nothing once another writer has been met under the same name.
func (w *Writer) Discard() error {
	_ = w.Abandon() // whatever it could not store was to go anyway
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.files.removeAll()
}

func (w *Writer) end(complete bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return w.out.err()
	}
	w.closed = true
	defer w.out.release()
	if err := w.endStream(); err != nil || !complete {
		return err
	}
	return w.files.markComplete()
}
