package publish

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/retry"
)

// Package natsbus documents the exported errors.
var (
	ErrCompacted    = errors.New("the log was compacted since it was first published, so publishing cannot resume")
	ErrDifferentLog = errors.New("the stream holds a different log under the same application and attempt")

	errOtherStart     = fmt.Errorf("%w: it has another start event", ErrDifferentLog)
	errStreamWentBack = errors.New("the stream has lost its newest messages")
)

// storedLines is what scans of the stream have found of one log. The last message alone is not enough: where messages are
// pipelined, earlier ones may be missing.
type storedLines struct {
	scanned    uint64           // the sequence after which the next scan starts
	rescanFrom uint64           // or this one, if a duplicate's acknowledgement named an earlier message
	expired    int64            // the lines up to this one were published, and are gone
	lines      map[int64]uint64 // a bit for each whole line
	parts      map[wire.Position]bool
	start      *wire.Message // of the application
	highest    *wire.Message // of the greatest line number
	batch      string        // the id of the last fast batch, unless it is known to have ended
}

func newStoredLines() storedLines {
	return storedLines{rescanFrom: transport.NoEnd, lines: map[int64]uint64{}, parts: map[wire.Position]bool{}}
}

func (h *storedLines) add(m *wire.Message) {
	if m.Parts == 1 {
		h.lines[m.Line/64] |= 1 << (m.Line % 64)
	} else {
		h.parts[m.Position] = true
	}
	if len(m.Batch) <= maxBatchID && m.Batch == wire.Escape(m.Batch) { // or no publisher of ours wrote it
		h.batch = m.Batch
	}
	if m.Event == wire.ApplicationStart {
		h.start = m
	}
	if h.highest == nil || m.Line > h.highest.Line {
		h.highest = m
	}
}

func (h *storedLines) has(p wire.Position) bool {
	return p.Line <= h.expired || h.lines[p.Line/64]&(1<<(p.Line%64)) != 0 || h.parts[p]
}

// hasLine reports whether some way of splitting the line is there in full.
func (h *storedLines) hasLine(line int64) bool {
	if h.has(wire.WholeLine(line)) {
		return true
	}
	counts := map[int]int{}
	for p := range h.parts {
		if p.Line == line {
			counts[p.Parts]++
			if counts[p.Parts] == p.Parts {
				return true
			}
		}
	}
	return false
}

// resume finds out which of the log's lines the stream has, so that only the others are sent. It runs before the first
// send and after each failure, when any message in flight may or may not have been stored.
//
//  1. Open the stream, or create it.
//  2. If it was replaced, or has lost its newest messages, what was confirmed is gone. A stored log is then read again
//     from its start; a live log can only go on.
//  3. Scan the headers of the log's messages, from where the last scan or acknowledgement ended, and record each line. If
//     the first scan starts after line 1 and the stream has dropped old messages, the earlier lines have expired.
//  4. Remember the sequence of the log's last message. The next batch is stored only if that is still the last.
//  5. The first time, read the ledger, which still knows of a log whose messages have all expired (loadEntry).
//
// prepare then skips the recorded lines, and checkSameLog makes sure that they are this log's.
func (p *publisher) resume(ctx context.Context) error {
	stream, err := p.client.EnsureStream(ctx)
	if err != nil {
		return err
	}
	if p.stream != nil && !transport.SameStream(stream, p.stream) {
		if !p.live {
			return retry.Permanent(transport.ErrStreamReplaced)
		}
		p.client.Logger.Warn("the stream was replaced, so it lacks the log's earlier lines", "stream", p.client.StreamName, "log", p.log)
		p.stream, p.first, p.stored, p.progress = nil, 0, newStoredLines(), newProgress()
	}
	state := stream.CachedInfo().State
	if state.LastSeq < p.stored.scanned { // a server has lost its newest messages
		if !p.live {
			return retry.Permanent(errStreamWentBack)
		}
		p.stored.scanned, p.first = 0, 0
	}
	scan := p.client.NewCursor(stream, []string{p.wildcard}, min(p.stored.scanned, p.stored.rescanFrom))
	err = scan.ScanHeaders(ctx, transport.NoEnd, func(m *wire.Message) error {
		if m.Compacted != p.compacted {
			return retry.Permanent(ErrCompacted)
		}
		// A log's first message is stored before any other is sent, so only the
		// stream's limits can have taken it, if they have taken any.
		if p.stream == nil && p.stored.highest == nil && state.FirstSeq > 1 {
			p.stored.expired = m.Line - 1
		}
		p.first = cmp.Or(p.first, m.Seq)
		p.stored.add(m)
		p.progress.add(m.Event, m.Envelope, m.Seq)
		return nil
	})
	if err != nil {
		return err
	}
	if !stream.CachedInfo().Config.AllowBatchPublish {
		p.stored.batch = ""
	}
	p.stream, p.last, p.stored.scanned, p.stored.rescanFrom = stream, scan.Until, scan.Until, transport.NoEnd
	if !p.progress.loaded {
		return p.loadEntry(ctx)
	}
	return nil
}

// checkSameLog compares two lines with the stream's copies: the application's start, which tells one run from another, and
// the highest, which shows whether the numbers have shifted.
func (p *publisher) checkSameLog(ctx context.Context, m *outgoing) error {
	if p.live && p.run == (wire.RunID{}) && m.kind.name == wire.ApplicationStart {
		_, r := wire.ParseStart(m.data)
		if !p.progress.earlier.Matches(r) {
			return retry.Permanent(errOtherStart)
		}
		p.run = r
	}
	for _, theirs := range [...]*wire.Message{p.stored.start, p.stored.highest} {
		if theirs == nil || theirs.Line != m.Line {
			continue
		}
		same := m.kind.name == theirs.Event && m.EventNumber == theirs.EventNumber
		if same && theirs.Parts == 1 {
			ctx, cancel := context.WithTimeout(ctx, transport.RequestTimeout)
			stored, err := p.stream.GetMsg(ctx, theirs.Seq)
			cancel()
			if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
				return err
			}
			same = err != nil || equalBeforeRedaction(stored.Data, m.data)
		}
		if !same {
			return retry.Permanent(fmt.Errorf("%w: line %d differs", ErrDifferentLog, m.Line))
		}
	}
	return nil
}

// equalBeforeRedaction reports whether two lines may be the same line, redacted with different patterns. Start time and
// user must match.
func equalBeforeRedaction(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	_, runA := wire.ParseStart(a)
	_, runB := wire.ParseStart(b)
	return runA == runB && (bytes.Contains(a, []byte(conf.Redacted)) || bytes.Contains(b, []byte(conf.Redacted)))
}
