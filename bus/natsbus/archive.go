package natsbus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

// afterword is how long a log stays open after its application's end, since Spark
// writes the ends of cancelled jobs after it.
const afterword = 2 * time.Second

var gapEvent = (*events.Gap)(nil).EventName()

// Archive writes a subscription's logs where, and as, the spark.eventLog.* settings
// of target say. A gap event stands for missing or damaged lines. It returns as
// [Client.Subscribe] does, unless single logs failed: then it returns their errors.
//
// A log that is there already is replaced only by one that begins with all its
// lines, unless spark.eventLog.overwrite is set. So Archive can be run again.
func (c *Client) Archive(ctx context.Context, s Subscription, target *conf.SparkConf) error {
	if len(s.Events) > 0 || s.FromNow || s.Durable != "" {
		return errors.New("an archive needs each log whole, so it takes no event filter, no durable and no late start")
	}
	r := target.Reader()
	dir, overwrite := conf.EventLogDir.Read(r), conf.EventLogOverwrite.Read(r)
	if r.Err() != nil {
		return r.Err()
	}
	a := &archive{
		client: c, target: target.Clone().Set(conf.EventLogOverwrite.Key(), "true"), dir: dir, overwrite: overwrite,
		copies: map[LogID]*logCopy{},
	}
	defer a.closeSource()
	err := c.wholeLines(ctx, s, c.gapHandler(s), func(line Line) error { return a.add(ctx, line) })

	a.mu.Lock()
	defer a.mu.Unlock()
	for _, log := range a.copies {
		a.finish(log)
	}
	if len(a.failures) > 0 && ctx.Err() != nil {
		err = nil // or a caller who expects it would overlook them
	}
	return errors.Join(append(a.failures, err)...)
}

// wholeLines subscribes to lines that Spark can read. A gap's line has the event
// of a gap, and the number of the first line that it stands for.
func (c *Client) wholeLines(ctx context.Context, s Subscription, report func(Gap) error, handle func(Line) error) error {
	s.OnGap = func(gap Gap) error {
		if err := report(gap); err != nil {
			return err
		}
		return handle(Line{Log: gap.Log, Number: gap.First, Event: gapEvent, JSON: bytes.TrimSpace(gapLine(gap))})
	}
	decoder := events.NewDecoder() // a borrowing one leaves plans unchecked
	return c.Subscribe(ctx, s, func(line Line) error {
		if _, err := decoder.Decode(line.JSON); err != nil || bytes.IndexByte(line.JSON, '\n') >= 0 {
			return s.OnGap(damagedLine(line))
		}
		return handle(line)
	})
}

type archive struct {
	client    *Client
	target    *conf.SparkConf
	dir       string
	overwrite bool
	source    *eventlog.Source // of dir, once that exists

	mu       sync.Mutex // shared with the timers that finish logs
	copies   map[LogID]*logCopy
	lastEnd  *logCopy
	failures []error
}

// A logCopy lets as many lines go by as an earlier copy has. If they are the same
// and there are more, it writes a new copy.
type logCopy struct {
	log     LogID
	earlier tally
	seen    tally
	ended   bool
	ignored bool
	writer  *eventlog.Writer
}

// A tally sums up the first lines of a log.
type tally struct {
	lines    int64
	checksum uint64
	ended    bool // the log is named as finished
}

func (t *tally) add(line []byte) {
	t.lines, t.checksum = t.lines+1, crc64.Update(t.checksum, crc64.MakeTable(crc64.ECMA), line)
}

func (a *archive) add(ctx context.Context, line Line) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.copies[line.Log]
	if c == nil {
		c = &logCopy{log: line.Log}
		a.copies[line.Log] = c
		if c.earlier, err = a.tallyEarlier(ctx, line.Log); err != nil {
			return err
		}
		// The copy has what the stream has lost.
		c.ignored = c.earlier.lines > 0 && line.Event == gapEvent
		if c.ignored && !c.earlier.ended {
			a.fail(fmt.Errorf("%s: its start has left the stream, so the unfinished log in %s is left as it is", c.log, a.dir))
		}
	}
	c.ended = c.ended || line.Event == applicationEnd
	switch {
	case c.ignored:
		return nil
	case c.seen.lines < c.earlier.lines:
		if c.seen.add(line.JSON); c.seen.lines < c.earlier.lines {
			return nil
		}
		if c.ignored = c.seen.checksum != c.earlier.checksum; c.ignored {
			a.fail(fmt.Errorf("%s: the log in %s differs from the stream's, and is left as it is; set %s=true to replace it",
				c.log, a.dir, conf.EventLogOverwrite.Key()))
		}
		if c.ignored || c.earlier.ended || !c.ended {
			return nil
		}
		err = a.startWriting(ctx, c) // the copy lacks only its final name
	default:
		if c.writer == nil {
			err = a.startWriting(ctx, c)
		}
		if err == nil {
			err = c.writer.WriteLine(line.JSON)
		}
		c.seen.lines++
	}
	if c.ended = c.ended && err == nil; c.ended {
		a.finishSoon(c)
	}
	return err
}

func (a *archive) tallyEarlier(ctx context.Context, id LogID) (t tally, err error) {
	if a.overwrite {
		return t, nil
	}
	if a.source == nil {
		a.source, err = eventlog.OpenSource(ctx, a.dir, a.target)
	}
	var log *eventlog.Log
	if err == nil {
		log, err = a.source.Find(ctx, id.App, id.Attempt)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	if err != nil {
		return t, err
	}
	t.ended = !log.InProgress
	err = eachLine(ctx, log, lineHandlers{
		line:    func(line eventlog.StoredLine) error { t.add(line.Text); return nil },
		problem: func(eventlog.Problem) error { return nil },
		pause:   func(int64) error { return io.EOF },
	})
	return t, err
}

// startWriting begins the log anew, and fetches again the lines that went by unwritten.
func (a *archive) startWriting(ctx context.Context, c *logCopy) (err error) {
	if c.writer, err = eventlog.NewWriter(ctx, a.target, c.log.App, c.log.Attempt); err != nil || c.seen.lines == 0 {
		return err
	}
	// A signal must not leave the new copy shorter than the one that it replaces.
	ctx, left := context.WithoutCancel(ctx), c.seen.lines
	err = a.client.wholeLines(ctx, Subscription{Apps: []string{c.log.App}}, func(Gap) error { return nil }, func(line Line) error {
		if line.Log != c.log {
			return nil
		}
		if err := c.writer.WriteLine(line.JSON); err != nil {
			return err
		}
		if left--; left == 0 {
			return io.EOF
		}
		return nil
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return errors.Join(fmt.Errorf("%s could not be read again from its start", c.log), err)
}

// finishSoon finishes the log after the afterword, or when the next log ends.
func (a *archive) finishSoon(c *logCopy) {
	if a.lastEnd != nil && a.lastEnd != c {
		a.finish(a.lastEnd)
	}
	a.lastEnd = c
	lines := c.seen.lines
	time.AfterFunc(afterword, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if c.seen.lines == lines {
			a.finish(c)
		}
	})
}

func (a *archive) finish(c *logCopy) {
	if c.writer == nil {
		return
	}
	end := c.writer.Abandon
	if c.ended {
		end = c.writer.Close
	}
	if err := end(); err != nil {
		a.fail(err)
	}
	c.writer = nil
}

func (a *archive) fail(err error) {
	a.client.logger.Error("a log was not archived", "error", err)
	a.failures = append(a.failures, err)
}

func (a *archive) closeSource() {
	if a.source != nil {
		a.source.Close()
	}
}
