package eventlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync/atomic"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/panics"
)

// A Chunk is a run of lines, and what was lost just before it.
type Chunk struct {
	// Data is whole lines, each ending in a newline. It is empty only if there
	// are Problems.
	Data []byte
	// Part is the name of the file that Data is from. It stays the same for a
	// file that is renamed while it is read.
	Part     string
	Problems []Problem
}

// A Reader reads a log's parts in order, and follows a log in progress. Only
// Progress may be called while another method runs.
type Reader struct {
	ctx context.Context
	log *Log // as last seen

	part     Part        // being read, or the last that was; it has no name before the first
	lines    *partReader // nil between parts
	problems []Problem   // for the next chunk
	err      error       // that every further Read returns

	nextRollover    int  // the number that the next Databricks part should state
	rolloverChecked bool // in the current part
	previousPart    string

	earlierBytes int64 // stored bytes of the parts before this one
	done, total  atomic.Int64
}

// NewReader returns a Reader at the start of the log. ctx covers its whole life.
func (l *Log) NewReader(ctx context.Context) *Reader {
	r := &Reader{ctx: ctx, log: l}
	r.total.Store(l.Size)
	if l.layout == rollingLayout && !l.marked {
		r.report(MissingMarker, path.Base(l.dir), "the appstatus_ marker is missing, so the log may not be complete")
	}
	r.reportRefused(l.refused, nil)
	return r
}

// reportRefused reports the files that are skipped, except those reported already.
func (r *Reader) reportRefused(files, reported []storage.Entry) {
	for _, e := range files {
		_, known := slices.BinarySearchFunc(reported, e.Name, compareName)
		if !known {
			r.report(RefusedFile, e.Name, "the file is skipped: it is "+refusedReason(e))
		}
	}
}

// Read decompresses the next lines straight into buf, using all its capacity,
// and keeps no reference to it. Data starts where buf does, unless a line needed a
// larger buffer, which is then the caller's too. 1 MiB suits a full replay; a
// small buffer makes reading only the head cheap.
//
// Read returns a chunk or an error, never both. The error is [io.EOF] at the
// end of a finished log, and [ErrNoMoreYet] at the end of one in progress; the
// next Read then looks for more, through rolling and the final rename. Damage
// is not an error, but one of the chunk's Problems. After an error from storage,
// Read can be called again.
func (r *Reader) Read(buf []byte) (Chunk, error) {
	var data []byte
	var err error
	if panicked := panics.Run(r.log.Path, func() { data, err = r.read(buf) }); panicked != nil {
		// The decoder's state is unknown, so its memory must not go to another reader.
		if r.lines != nil {
			r.lines.file.close()
		}
		r.lines, r.err, err = nil, panicked, panicked
	}
	r.updateProgress()
	if errors.Is(err, io.EOF) || errors.Is(err, ErrNotALog) || errors.Is(err, ErrChanged) {
		r.err = err
	}
	if err != nil && (len(r.problems) == 0 || r.err == nil && !errors.Is(err, ErrNoMoreYet)) {
		return Chunk{}, err
	}
	chunk := Chunk{Data: data, Part: r.part.Name, Problems: r.problems}
	r.problems = nil
	return chunk, nil
}

// read returns the next lines of the log. It repeats these steps until it has some:
//
//  1. If no part is open, open the next one. With none left, a finished log is at its end.
//  2. Read lines from the part. At its end, close it.
//  3. At the present end of a log in progress, list the log again, at most once in a call.
//  4. If the part is not where it was listed, find its new name or report it as missing.
func (r *Reader) read(buf []byte) ([]byte, error) {
	if r.err != nil {
		return nil, r.err
	}
	for refreshed := false; ; {
		if r.lines == nil && !r.nextPart() {
			if !r.log.InProgress {
				return nil, io.EOF
			}
			// The newest part has vanished; another may follow it.
			if refreshed {
				return nil, ErrNoMoreYet
			}
			refreshed = true
			if err := r.refresh(); err != nil {
				return nil, err
			}
			continue
		}
		// The listing comes before the reading, so a part that it shows to be
		// complete is read to its true end.
		r.lines.stream.Growing = r.log.InProgress && r.part.index >= r.log.Parts[len(r.log.Parts)-1].index
		data, err := r.lines.read(buf)
		r.problems, r.lines.problems = append(r.problems, r.lines.problems...), nil
		switch {
		case err == nil:
			r.checkRollover(data)
			return data, nil
		case errors.Is(err, io.EOF):
			r.endPart()
			err = nil
		case errors.Is(err, ErrNoMoreYet) && !refreshed:
			refreshed = true
			err = r.refresh()
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, storage.ErrRefused):
			err = r.relocate(err)
		}
		if err != nil {
			return nil, err
		}
	}
}

// nextPart starts on the part after r.part, if there is one.
func (r *Reader) nextPart() bool {
	begun := r.part.Name != ""
	i := slices.IndexFunc(r.log.Parts, func(p Part) bool { return !begun || p.index > r.part.index })
	if i < 0 {
		return false
	}
	next, expected := r.log.Parts[i], r.part.index+1
	r.previousPart, r.part, r.rolloverChecked = r.part.Name, next, false
	switch {
	case next.Compacted && begun:
		// Reading it would repeat events.
		r.report(Compacted, next.Name, "Spark compacted "+partNumbers(expected, next.index)+" during the reading")
		return r.nextPart()
	case next.Compacted:
		r.report(Compacted, next.Name, "Spark compacted the log up to here, dropping the events of finished jobs, queries and executors")
	case r.log.layout == rollingLayout && next.index > expected:
		r.report(MissingPart, next.Name, "the log lacks "+partNumbers(expected, next.index-1)+", before this file")
	}
	r.lines = newPartReader(r.ctx, r.log, next)
	r.lines.onlyPart = r.log.layout == singleLayout
	r.lines.needsEvent = r.lines.onlyPart
	return true
}

func partNumbers(first, last int) string {
	if first == last {
		return fmt.Sprintf("part %d", first)
	}
	return fmt.Sprintf("parts %d to %d", first, last)
}

func (r *Reader) endPart() {
	r.earlierBytes += r.lines.stream.Offset()
	r.lines.close()
	r.lines = nil
}

// refresh lists the log again, and lets the current part be read further.
func (r *Reader) refresh() error {
	now, err := r.log.Refresh(r.ctx)
	if err != nil {
		return err
	}
	// A new run that overwrote the log may not have come as far as the current part.
	newest := now.Parts[len(now.Parts)-1]
	if was, ok := r.log.samePart(newest); ok && was.Name == newest.Name && newest.Size < was.Size {
		return shrunk(now, newest)
	}
	if r.lines != nil {
		was, _ := r.log.samePart(r.part)
		if is, ok := now.samePart(r.part); ok {
			if is.Size < was.Size {
				return shrunk(now, is)
			}
			r.lines.file.path = now.pathOf(is.Name)
		}
		r.lines.file.atEnd = false
	}
	r.reportRefused(now.refused, r.log.refused)
	r.log = now
	return nil
}

func shrunk(l *Log, p Part) error {
	return fmt.Errorf("%s: %w: %s has shrunk", l.Path, ErrChanged, p.Name)
}

// samePart finds a part from another listing of the log.
func (l *Log) samePart(p Part) (Part, bool) {
	for _, q := range slices.Backward(l.Parts) {
		if q.index == p.index && q.Compacted == p.Compacted {
			return q, true
		}
	}
	return Part{}, false
}

// relocate handles a part that is not where it was listed: it was renamed, compacted or deleted.
func (r *Reader) relocate(notFound error) error {
	tried := r.lines.file.path
	if err := r.refresh(); err != nil || r.lines.file.path != tried {
		return err
	}
	if r.log.layout == singleLayout {
		return notFound
	}
	nothingRead := r.earlierBytes+r.lines.file.offset == 0
	r.endPart()
	if _, listed := r.log.samePart(r.part); nothingRead && !listed {
		r.part = Part{} // start again, from a compacted part if there is one
	} else {
		r.report(MissingPart, r.part.Name, "the file vanished before it was read to its end")
	}
	return nil
}

// checkRollover reports a missing Databricks part. Their names show no gap, but
// the first line of each has its number.
func (r *Reader) checkRollover(data []byte) {
	if r.log.layout != rolloverLayout || r.rolloverChecked {
		return
	}
	r.rolloverChecked = true
	metadata := struct {
		Number int `json:"Rollover Number"`
	}{r.nextRollover}
	first, _, _ := bytes.Cut(data, lineFeed)
	if json.Unmarshal(first, &metadata) == nil && metadata.Number > r.nextRollover {
		place := "before this file"
		if r.previousPart != "" {
			place = "between " + r.previousPart + " and this file"
		}
		r.report(MissingPart, r.part.Name, "the log lacks rollover "+partNumbers(r.nextRollover, metadata.Number-1)+", "+place)
	}
	r.nextRollover = metadata.Number + 1
}

func (r *Reader) report(kind ProblemKind, file, cause string) {
	r.problems = append(r.problems, Problem{Kind: kind, File: file, Cause: cause})
}

func (r *Reader) updateProgress() {
	done := r.earlierBytes
	if r.lines != nil {
		done += r.lines.stream.Offset()
	}
	r.total.Store(max(done, r.log.Size))
	r.done.Store(done)
}

// Progress returns how many stored bytes have been read, and how many there are.
func (r *Reader) Progress() (done, total int64) {
	return r.done.Load(), r.total.Load()
}

// Log returns the log as the Reader last saw it.
func (r *Reader) Log() *Log { return r.log }

// Close releases the Reader's file and memory.
func (r *Reader) Close() error {
	if r.lines != nil {
		r.endPart()
	}
	r.problems, r.err = nil, fs.ErrClosed
	return nil
}
