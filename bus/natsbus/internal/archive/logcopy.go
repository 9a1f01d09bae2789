package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/consume"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/panics"
)

// A logCopy writes one log of an archive. It compares the stream's lines with those of an
// earlier copy, and if the stream has more, writes that copy again and goes on after it.
type logCopy struct {
	archive *archive
	log     wire.LogID
	touched time.Time // at its last line
	taken   int64     // the archive's count of lines then
	failed  bool

	next     int64 // the number of the line after those compared or written, or 0 before the first
	ended    bool
	verified bool // the earlier copy is known to be of the stream's log
	earlier  *storedCopy
	writer   *eventlog.Writer
}

func (c *logCopy) addLine(ctx context.Context, line consume.Line) error {
	if line.Number == 1 && c.next > 1 { // the log was purged, and is published again
		if err := c.close(ctx); err != nil {
			return err
		}
		c.next, c.ended, c.verified = 0, false, false
	}
	if line.Number == 1 && c.archive.overwrite {
		c.next = 1
	}
	if err := c.skipTo(ctx, line.Number); err != nil {
		return err
	}
	if line.Number < c.next {
		return nil // the copy has a gap here
	}
	c.ended = c.ended || line.Event == wire.ApplicationEnd
	if old := c.earlier; c.writer == nil && old != nil && old.text != nil {
		switch {
		case bytes.Equal(old.text, line.JSON):
			c.verified = c.verified || line.Event == wire.ApplicationStart
			return c.skip(1)
		case old.isGap:
			return c.skip(old.count)
		}
		if err := c.replaceOrFail(ctx); err != nil {
			return err
		}
	}
	return c.write(ctx, line.Number, 1, line.JSON)
}

// addGap reports and writes as much of a gap as the copy lacks too.
func (c *logCopy) addGap(ctx context.Context, gap wire.Gap) error {
	end := gap.First + gap.Count
	if err := c.skipTo(ctx, end); err != nil {
		return err
	}
	comparing := c.writer == nil && c.earlier != nil && c.earlier.text != nil
	lacked := end > c.next || gap.Count == 0 && end == c.next && !comparing
	if lacked {
		gap.First = max(gap.First, c.next)
		gap.Count = end - gap.First
	}
	if lacked || gap.Cause != "" {
		if err := c.archive.report(gap); err != nil {
			return callerError{err}
		}
	}
	if !lacked {
		return nil
	}
	return c.write(ctx, gap.First, gap.Count, bytes.TrimSpace(wire.GapLine(gap)))
}

// skipTo skips the earlier copy's lines before the number n.
func (c *logCopy) skipTo(ctx context.Context, n int64) (err error) {
	if c.next == 0 {
		c.next = 1
		c.earlier, err = c.archive.openCopy(ctx, c.log)
	}
	for old := c.earlier; err == nil && c.writer == nil && old != nil && old.text != nil && c.next < n; {
		err = c.skip(old.count)
	}
	// A gap of unknown size has no number, and precedes line n.
	for old := c.earlier; err == nil && c.writer == nil && old != nil && old.text != nil && old.count == 0; {
		err = c.skip(0)
	}
	return err
}

func (c *logCopy) skip(count int64) error {
	c.next += count
	c.ended = c.ended || c.earlier.event == wire.ApplicationEnd
	return c.earlier.advance()
}

// replaceOrFail handles an earlier copy that is of another log: it is discarded if overwriting is allowed.
func (c *logCopy) replaceOrFail(ctx context.Context) error {
	c.ended = false
	if !c.archive.overwrite {
		return fmt.Errorf("the log in %s differs from the stream's, and is left as it is; set %s=true to replace it",
			c.archive.dir, conf.EventLogOverwrite.Key())
	}
	err := c.earlier.close(ctx, true)
	c.earlier, c.next = nil, 1
	return err
}

// write adds text, which stands for count lines from the number first.
func (c *logCopy) write(ctx context.Context, first, count int64, text []byte) error {
	if c.writer == nil {
		if err := c.startWriting(ctx); err != nil {
			return err
		}
	}
	if first > c.next { // the copy has lost lines that the subscription has given
		gap := wire.Gap{Log: c.log, First: c.next, Count: first - c.next, Time: time.Now()}
		if err := c.addGap(ctx, gap); err != nil {
			return err
		}
	}
	c.next = first + count
	return c.writer.WriteLine(text)
}

func (c *logCopy) startWriting(ctx context.Context) (err error) {
	if c.earlier != nil && !c.verified {
		if err := c.verify(ctx); err != nil {
			return err
		}
	}
	// A signal must not leave the new copy shorter than the one that it replaces.
	ctx = context.WithoutCancel(ctx)
	if c.earlier == nil {
		c.writer, err = eventlog.NewWriter(ctx, c.archive.target, c.log.App, c.log.Attempt)
	} else {
		c.writer, err = c.earlier.rewrite(ctx)
	}
	return err
}

// verify compares the earlier copy's start event with the ledger, since the stream has lost its own.
func (c *logCopy) verify(ctx context.Context) error {
	client, old := c.archive.client, c.earlier
	if old.run == (wire.RunID{}) {
		return nil
	}
	var entry wire.LedgerEntry
	err := client.Retry(ctx, client.Timeout, func() error {
		stream, err := client.OpenStream(ctx)
		if err == nil {
			entry, err = c.archive.ledger.Entry(ctx, stream, c.log)
		}
		return err
	})
	if err != nil || entry.Matches(old.run) && (old.named == c.log || old.named.App == "") {
		return err
	}
	return c.replaceOrFail(ctx)
}

// close ends the copy, as finished if its application has ended.
func (c *logCopy) close(ctx context.Context) error {
	return panics.Catch("closing it", func() error { return c.finish(context.WithoutCancel(ctx)) })
}

func (c *logCopy) finish(ctx context.Context) (err error) {
	old := c.earlier
	if c.writer == nil && old != nil && !c.failed && (c.ended && old.log.InProgress || old.isBackup) {
		c.writer, err = old.rewrite(ctx) // it lacks only its final name or place
	}
	writer := c.writer
	c.writer, c.earlier = nil, nil
	switch {
	case writer == nil:
	case c.ended && !c.failed:
		err = writer.Close()
	default:
		err = writer.Abandon()
	}
	if old == nil {
		return err
	}
	return errors.Join(err, old.close(ctx, writer != nil && err == nil))
}
