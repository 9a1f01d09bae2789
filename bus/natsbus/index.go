package natsbus

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const expiryCheck = 3 * time.Second

// An index follows the headers of the stream's messages, and so knows where each
// byte of each log is.
type index struct {
	client  *Client
	subject string

	// These belong to the goroutine that follows the stream.
	reading  *reading
	building map[LogID]*logFile
	filled   map[LogID]bool // a line has come after its gap was written
	versions map[LogID]int
	deleted  uint64 // from inside the stream, when last looked at

	mu     sync.Mutex // guards what follows, and the fields of each logFile
	stream jetstream.Stream
	files  map[string]*logFile // by base name
	err    error               // that ended the following
}

// start indexes what the stream holds now.
func (x *index) start(ctx context.Context, stream jetstream.Stream) (err error) {
	x.building, x.filled = map[LogID]*logFile{}, map[LogID]bool{}
	r := x.client.newReading(ctx, stream, true)
	r.feed.subjects, r.feed.headersOnly = []string{x.subject}, true
	r.order.onLine, r.order.onGap, r.order.onRepeat = x.addLine, x.addGap, x.noteRepeat
	x.reading, x.deleted = r, deleted(&stream.CachedInfo().State)
	x.mu.Lock()
	x.stream, x.files = stream, map[string]*logFile{}
	x.mu.Unlock()
	r.feed.last, err = x.scan(ctx, x.subject, noEnd)
	return err
}

// scan adds the messages up to limit. It waits for no missing line, because a
// reader must see a gap at once; if the line does come, the log is rebuilt.
func (x *index) scan(ctx context.Context, subject string, limit uint64) (end uint64, err error) {
	scan := x.client.newFeed(x.reading.feed.stream, []string{subject}, 0)
	scan.headersOnly = true
	if err := scan.endBy(ctx, limit); err != nil {
		return 0, err
	}
	if err := scan.each(ctx, x.reading.add); err != nil {
		return 0, err
	}
	return scan.until, x.reading.order.giveUp(time.Now().Add(-x.client.gapWait), true)
}

// follow keeps the index up to date until ctx ends.
func (x *index) follow(ctx context.Context) {
	for ctx.Err() == nil {
		err := x.followStream(ctx)
		x.reading = nil // the next stream is indexed afresh
		if _, final := errors.AsType[finalError](err); final && !errors.Is(err, errStreamReplaced) {
			x.mu.Lock()
			defer x.mu.Unlock()
			x.err = err
			return
		}
	}
}

func (x *index) followStream(ctx context.Context) error {
	if x.reading == nil {
		stream, _, err := x.client.awaitStream(ctx, true)
		if err == nil {
			err = x.start(ctx, stream)
		}
		if err != nil {
			return err
		}
	}
	defer x.reading.feed.close()
	for checked := time.Now(); ; {
		if err := x.reading.step(ctx, x.reading.add); err != nil {
			return err
		}
		if len(x.filled) > 0 && x.reading.feed.caughtUp && time.Since(checked) > tick {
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
		x.reading.order.forget(id)
		if _, err := x.scan(ctx, id.subject(x.client.prefix, "*"), x.reading.feed.last); err != nil {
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

// fileOf is called with mu held. A log that is laid out again gets a new name,
// since its readers cannot go on from where they were.
func (x *index) fileOf(id LogID) *logFile {
	f := x.building[id]
	if f == nil {
		f = &logFile{id: id, base: baseName(id), gaps: map[int64]Gap{}}
		x.versions[id]++
		if x.versions[id] > 1 {
			f.base += "~" + strconv.Itoa(x.versions[id])
		}
		x.building[id], x.files[f.base] = f, f
	}
	return f
}

func (x *index) addLine(parts []*message) error {
	if gap, ok := lostBefore(parts[0]); ok {
		_ = x.addGap(gap)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	f := x.fileOf(parts[0].log)
	for _, m := range parts {
		end := f.size() + int64(m.size)
		if m.part == m.parts {
			end++ // the line feed
		} else {
			end = -end
		}
		f.pieces = append(f.pieces, piece{m.seq, end})
		if m.stored.After(f.modTime) {
			f.modTime = m.stored
		}
	}
	f.finished = f.finished || parts[0].event == applicationEnd
	return nil
}

func (x *index) addGap(gap Gap) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	f := x.fileOf(gap.Log)
	end := f.size() + int64(len(gapLine(gap)))
	f.pieces, f.gaps[end] = append(f.pieces, piece{end: end}), gap
	return nil
}

func (x *index) noteRepeat(m *message) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f := x.building[m.log]
	if f == nil || m.line == 1 { // it was purged, and is published again
		x.filled[m.log] = true
		return
	}
	for _, gap := range f.gaps {
		if gap.First <= m.line && m.line < gap.First+gap.Count {
			x.filled[m.log] = true
		}
	}
}

// dropExpired forgets the messages that the stream's limits have removed.
func (x *index) dropExpired(ctx context.Context) error {
	stream, err := x.client.openStream(ctx)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !sameStream(stream, x.stream) {
		return errStreamReplaced
	}
	for _, f := range x.files {
		f.expireBefore(stream.CachedInfo().State.FirstSeq)
	}
	return nil
}

// dropPurged forgets the messages of logs that were purged by subject, which leaves the stream's first sequence as it was.
func (x *index) dropPurged(ctx context.Context) error {
	stream, err := x.client.openStream(ctx)
	if err != nil {
		return err
	}
	now := deleted(&stream.CachedInfo().State)
	if now == x.deleted {
		return nil
	}
	for id, f := range x.building {
		last, err := lastMessage(ctx, stream, id.subject(x.client.prefix, "*"))
		if err != nil {
			return err
		}
		if last.Sequence == 0 {
			x.mu.Lock()
			f.expireBefore(noEnd)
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
		if !f.hasMessages() && x.reading.order.stalled[trackKey{log: id}] == nil {
			delete(x.files, f.base)
			delete(x.building, id)
			x.reading.order.forget(id)
		}
	}
	maps.DeleteFunc(x.versions, func(id LogID, _ int) bool { return x.building[id] == nil })
}
