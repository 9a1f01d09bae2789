package natsbus

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
)

const expiryCheck = 10 * time.Second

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

	mu     sync.Mutex // guards what follows, and the fields of each logFile
	stream jetstream.Stream
	files  map[string]*logFile // by base name
	err    error               // that ended the following
}

// A logFile is a log laid out as a file. Its bytes never move, so that it can be followed.
type logFile struct {
	id       LogID
	base     string
	finished bool
	modTime  time.Time

	expiredBytes int64 // a gap event and blank lines stand for these
	expiredLines int64
	pieces       []piece
	gaps         map[int64]Gap // by the end of their piece
}

// A piece is one message, or with the sequence 0 one gap event.
type piece struct {
	seq uint64
	end int64 // its offset; negative for a part that does not end its line
}

func (p piece) offset() int64  { return max(p.end, -p.end) }
func (p piece) endsLine() bool { return p.end > 0 }

func (f *logFile) size() int64 {
	if len(f.pieces) == 0 {
		return f.expiredBytes
	}
	return f.pieces[len(f.pieces)-1].offset()
}

func (f *logFile) entry() storage.Entry {
	name := eventlog.Name{Base: f.base, InProgress: !f.finished}
	return storage.Entry{Name: name.String(), Size: f.size(), ModTime: f.modTime}
}

// baseName is unlike Spark's in that the ids can be recovered, so no two logs share one.
func baseName(id LogID) string {
	name := escape(id.App)
	if eventlog.ParseName(name).Kind != eventlog.SingleFile {
		name = strings.Replace(name, "_", "%5F", 1)
	}
	if id.Attempt != "" {
		name += "@" + escape(id.Attempt)
	}
	return strings.ReplaceAll(name, "%", "=") // a percent sign would not survive in a URL
}

// subjectOfFile returns the subject of the log that has a file of this name.
func subjectOfFile(prefix, name string) string {
	base, _, _ := strings.Cut(eventlog.ParseName(name).Base, "~")
	app, attempt, _ := strings.Cut(strings.ReplaceAll(base, "=", "%"), "@")
	var id LogID // a name that no log has leads to a subject that none has
	id.App, _ = unescape(app)
	id.Attempt, _ = unescape(attempt)
	return id.subject(prefix, "*")
}

func gapLine(gap Gap) []byte {
	line, _ := events.Append(nil, gap.AsEvent()) // this type always encodes
	return append(line, '\n')
}

// start indexes what the stream holds now.
func (x *index) start(ctx context.Context, stream jetstream.Stream) (err error) {
	x.building, x.filled = map[LogID]*logFile{}, map[LogID]bool{}
	r := x.client.newReading(stream, true)
	r.feed.subjects, r.feed.headersOnly = []string{x.subject}, true
	r.order.onLine, r.order.onGap, r.order.onRepeat = x.addLine, x.addGap, x.noteRepeat
	x.reading = r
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
		if err := x.reading.step(ctx); err != nil {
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
		if x.versions[id]++; x.versions[id] > 1 {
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
	if f == nil || x.files[f.base] != f { // all of it had expired, and it is published again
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
	first := stream.CachedInfo().State.FirstSeq
	x.mu.Lock()
	defer x.mu.Unlock()
	for base, f := range x.files {
		if f.expireBefore(first); len(f.pieces) == 0 && f.finished {
			delete(x.files, base)
		}
	}
	return nil
}

// expireBefore drops the lines from the front that have a message before the sequence first.
func (f *logFile) expireBefore(first uint64) {
	var dropped int
	var lines int64
	expired := false
	for i, p := range f.pieces {
		if p.seq == 0 {
			lines += f.gaps[p.end].Count
			continue
		}
		if expired = expired || p.seq < first; !expired {
			break
		}
		if p.endsLine() {
			f.expiredBytes, f.expiredLines = p.end, f.expiredLines+lines+1
			dropped, lines, expired = i+1, 0, false
		}
	}
	if dropped > 0 {
		f.pieces = slices.Clone(f.pieces[dropped:]) // readers may hold the old ones
	}
}
