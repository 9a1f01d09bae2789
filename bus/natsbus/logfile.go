package natsbus

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
)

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
		expired = expired || p.seq < first
		if !expired {
			break
		}
		if p.endsLine() {
			f.expiredBytes, f.expiredLines = p.end, f.expiredLines+lines+1
			dropped, lines, expired = i+1, 0, false
		}
	}
	if dropped > 0 {
		f.pieces = slices.Clone(f.pieces[dropped:]) // readers may hold the old ones
		maps.DeleteFunc(f.gaps, func(end int64, _ Gap) bool { return end <= f.expiredBytes })
	}
}

func (f *logFile) hasMessages() bool {
	return slices.ContainsFunc(f.pieces, func(p piece) bool { return p.seq > 0 })
}
