package streamfs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/consume"
	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/retry"
)

const expiryCheck = 3 * time.Second

// An index follows the headers of the stream's messages, and so knows where each
// byte of each log is.
type index struct {
	client  *transport.Client
	subject string

	// These belong to the goroutine that follows the stream.
	reader   *consume.OrderedReader
	building map[wire.LogID]*logFile
	filled   map[wire.LogID]bool // a line has come after its gap was written
	versions map[wire.LogID]int
	deleted  uint64 // from inside the stream, when last looked at

	mu     sync.Mutex // guards what follows, and the fields of each logFile
	stream jetstream.Stream
	files  map[string]*logFile // by base name
	err    error               // that ended the following
}

// start indexes what the stream holds now.
func (x *index) start(ctx context.Context, stream jetstream.Stream) (err error) {
	x.building, x.filled = map[wire.LogID]*logFile{}, map[wire.LogID]bool{}
	r := consume.NewOrderedReader(ctx, x.client, stream, true)
	r.Cursor.Subjects, r.Cursor.HeadersOnly = []string{x.subject}, true
	r.Sequencer.OnLine, r.Sequencer.OnGap, r.Sequencer.OnRepeat = x.addLine, x.addGap, x.checkRepeat
	x.reader, x.deleted = r, transport.DeletedCount(&stream.CachedInfo().State)
	x.mu.Lock()
	x.stream, x.files = stream, map[string]*logFile{}
	x.mu.Unlock()
	r.Cursor.Last, err = x.scan(ctx, x.subject, transport.NoEnd)
	return err
}

// scan adds the messages up to limit. It waits for no missing line, because a
// reader must see a gap at once; if the line does come, the log is rebuilt.
func (x *index) scan(ctx context.Context, subject string, limit uint64) (end uint64, err error) {
	scan := x.client.NewCursor(x.reader.Cursor.Stream, []string{subject}, 0)
	if err := scan.ScanHeaders(ctx, limit, x.reader.Add); err != nil {
		return 0, err
	}
	return scan.Until, x.reader.Sequencer.SkipOverdue(time.Now().Add(-x.client.GapWait), true)
}

// follow keeps the index up to date until ctx ends.
func (x *index) follow(ctx context.Context) {
	for ctx.Err() == nil {
		err := x.followStream(ctx)
		x.reader = nil // the next stream is indexed afresh
		if retry.IsPermanent(err) && !errors.Is(err, transport.ErrStreamReplaced) {
			x.mu.Lock()
			defer x.mu.Unlock()
			x.err = err
			return
		}
	}
}

func (x *index) followStream(ctx context.Context) error {
	if x.reader == nil {
		stream, _, err := x.client.AwaitStream(ctx, true)
		if err == nil {
			err = x.start(ctx, stream)
		}
		if err != nil {
			return err
		}
	}
	defer x.reader.Cursor.Close()
	for checked := time.Now(); ; {
		if err := x.reader.Step(ctx, x.reader.Add); err != nil {
			return err
		}
		if len(x.filled) > 0 && x.reader.Cursor.CaughtUp && time.Since(checked) > transport.PollInterval {
			if err := x.rebuild(ctx); err != nil {
				return err
			}
			checked = time.Now()
		}
		if time.Since(checked) > expiryCheck {
			_ = x.dropExpired(ctx) // the next check may do better
			_ = x.dropPurged(ctx)
			x.forgetEmpty()
			checked = time.Now()
		}
	}
}

// rebuild lays out afresh each log in which a gap has been filled.
func (x *index) rebuild(ctx context.Context) error {
	for id := range x.filled {
		old := x.building[id]
		delete(x.building, id)
		x.reader.Sequencer.Forget(id)
		if _, err := x.scan(ctx, id.Subject(x.client.Prefix, "*"), x.reader.Cursor.Last); err != nil {
			return err
		}
		delete(x.filled, id)
		if old != nil {
			x.mu.Lock()
			delete(x.files, old.base)
			x.mu.Unlock()
		}
	}
	return nil
}

// fileOf returns a log's file, and is called with mu held. A log that is rebuilt gets a new name, since its readers cannot
// go on from where they were.
func (x *index) fileOf(id wire.LogID) *logFile {
	f := x.building[id]
	if f == nil {
		f = &logFile{id: id, base: baseName(id), gaps: map[int64]wire.Gap{}}
		x.versions[id]++
		if x.versions[id] > 1 {
			f.base += "~" + strconv.Itoa(x.versions[id])
		}
		x.building[id], x.files[f.base] = f, f
	}
	return f
}

func (x *index) addLine(parts []*wire.Message) error {
	if gap, ok := wire.LostBefore(parts[0]); ok {
		_ = x.addGap(gap)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	f := x.fileOf(parts[0].Log)
	for _, m := range parts {
		end := f.size() + int64(m.Size)
		if m.Part == m.Parts {
			end++ // the line cursor
		} else {
			end = -end
		}
		f.pieces = append(f.pieces, piece{m.Seq, end})
		if m.Stored.After(f.modTime) {
			f.modTime = m.Stored
		}
	}
	f.finished = f.finished || parts[0].Event == wire.ApplicationEnd
	return nil
}

func (x *index) addGap(gap wire.Gap) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	f := x.fileOf(gap.Log)
	end := f.size() + int64(len(wire.GapLine(gap)))
	f.pieces, f.gaps[end] = append(f.pieces, piece{end: end}), gap
	return nil
}

// checkRepeat marks a log for rebuilding if a message that came late fills one of its gaps.
func (x *index) checkRepeat(m *wire.Message) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f := x.building[m.Log]
	if f == nil || m.Line == 1 { // it was purged, and is published again
		x.filled[m.Log] = true
		return
	}
	for _, gap := range f.gaps {
		if gap.First <= m.Line && m.Line < gap.First+gap.Count {
			x.filled[m.Log] = true
		}
	}
}

// dropExpired forgets the messages that the stream's limits have removed.
func (x *index) dropExpired(ctx context.Context) error {
	stream, err := x.client.OpenStream(ctx)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !transport.SameStream(stream, x.stream) {
		return transport.ErrStreamReplaced
	}
	for _, f := range x.files {
		f.expireBefore(stream.CachedInfo().State.FirstSeq)
	}
	return nil
}

// dropPurged forgets the messages of logs that were purged by subject, which leaves the stream's first sequence as it was.
func (x *index) dropPurged(ctx context.Context) error {
	stream, err := x.client.OpenStream(ctx)
	if err != nil {
		return err
	}
	now := transport.DeletedCount(&stream.CachedInfo().State)
	if now == x.deleted {
		return nil
	}
	for id, f := range x.building {
		last, err := transport.LastMessage(ctx, stream, id.Subject(x.client.Prefix, "*"))
		if err != nil {
			return err
		}
		if last.Sequence == 0 {
			x.mu.Lock()
			f.expireBefore(transport.NoEnd)
			x.mu.Unlock()
		}
	}
	x.deleted = now
	return nil
}

// forgetEmpty drops the logs that have no message left, finished or not. Should one
// go on, it is listed again, with a gap for all that came before.
func (x *index) forgetEmpty() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, f := range x.building {
		hasMessages := slices.ContainsFunc(f.pieces, func(p piece) bool { return p.seq > 0 })
		if !hasMessages && x.reader.Sequencer.Stalled[consume.TrackerKey{Log: id}] == nil {
			delete(x.files, f.base)
			delete(x.building, id)
			x.reader.Sequencer.Forget(id)
		}
	}
	maps.DeleteFunc(x.versions, func(id wire.LogID, _ int) bool { return x.building[id] == nil })
}
