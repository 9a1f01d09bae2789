package natsbus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
)

var (
	// ErrCompacted means that Spark compacted a log after some of it was published,
	// so that its lines no longer have the numbers that the stream knows.
	ErrCompacted = errors.New("the log was compacted since it was first published, so publishing cannot resume")
	// ErrDifferentLog means that the stream holds other lines under the same ids.
	ErrDifferentLog = errors.New("the stream holds a different log under the same application and attempt")

	errOtherStart     = fmt.Errorf("%w: it has another start event", ErrDifferentLog)
	errStreamWentBack = errors.New("the stream has lost its newest messages")
)

var applicationStart, applicationEnd = (*events.ApplicationStart)(nil).EventName(), (*events.ApplicationEnd)(nil).EventName()

// holdings is what scans of the stream have shown of one log. The last message
// alone would not do: where messages are pipelined, earlier ones may be missing.
type holdings struct {
	scanned  uint64           // the sequence after which the next scan starts
	doubtful uint64           // or this one, if a reply has spoken of an earlier message
	expired  int64            // the lines up to this one were published, and are gone
	lines    map[int64]uint64 // a bit for each whole line
	parts    map[position]bool
	start    *message // of the application
	highest  *message // of the greatest line number
	batch    string   // the id of the last fast batch, unless it is known to have ended
}

func newHoldings() holdings {
	return holdings{doubtful: noEnd, lines: map[int64]uint64{}, parts: map[position]bool{}}
}

func (h *holdings) add(m *message) {
	if m.parts == 1 {
		h.lines[m.line/64] |= 1 << (m.line % 64)
	} else {
		h.parts[m.position] = true
	}
	if len(m.batch) <= maxBatchID && m.batch == escape(m.batch) { // or it is no publisher's
		h.batch = m.batch
	}
	if m.event == applicationStart {
		h.start = m
	}
	if h.highest == nil || m.line > h.highest.line {
		h.highest = m
	}
}

func (h *holdings) has(p position) bool {
	if p.line <= h.expired || h.lines[p.line/64]&(1<<(p.line%64)) != 0 {
		return true
	}
	return h.parts[p]
}

// hasLine reports whether some way of splitting the line is there in full.
func (h *holdings) hasLine(line int64) bool {
	if h.has(position{line, 1, 1}) {
		return true
	}
	counts := map[int]int{}
	for p := range h.parts {
		if p.line == line {
			counts[p.parts]++
			if counts[p.parts] == p.parts {
				return true
			}
		}
	}
	return false
}

// sync learns what has reached the stream: at the start, and after any doubt.
func (p *publisher) sync(ctx context.Context) error {
	stream, err := p.client.ensureStream(ctx)
	if err != nil {
		return err
	}
	if p.stream != nil && !sameStream(stream, p.stream) {
		if !p.live {
			return finalError{errStreamReplaced}
		}
		p.client.logger.Warn("the stream was replaced, so it lacks the log's earlier lines", "stream", p.client.stream, "log", p.log)
		p.stream, p.origin, p.held, p.progress = nil, 0, newHoldings(), newProgress()
	}
	state := stream.CachedInfo().State
	if state.LastSeq < p.held.scanned { // a server has lost its newest messages
		if !p.live {
			return finalError{errStreamWentBack}
		}
		p.held.scanned, p.origin = 0, 0
	}
	scan := p.client.newFeed(stream, []string{p.wildcard}, min(p.held.scanned, p.held.doubtful))
	scan.headersOnly = true
	if err := scan.endBy(ctx, noEnd); err != nil {
		return err
	}
	err = scan.each(ctx, func(m *message) error {
		if m.compacted != p.compacted {
			return finalError{ErrCompacted}
		}
		// A log's first message is stored before any other is sent, so only the
		// stream's limits can have taken it, if they have taken any.
		if p.stream == nil && p.held.highest == nil && state.FirstSeq > 1 {
			p.held.expired = m.line - 1
		}
		p.origin = cmp.Or(p.origin, m.seq)
		p.held.add(m)
		p.progress.add(m.event, m.envelope, m.seq)
		return nil
	})
	if err != nil {
		return err
	}
	if !stream.CachedInfo().Config.AllowBatchPublish {
		p.held.batch = ""
	}
	p.stream, p.last, p.held.scanned, p.held.doubtful = stream, scan.until, scan.until, noEnd
	if !p.progress.recalled {
		return p.recall(ctx)
	}
	return nil
}

// checkSameLog compares two lines with the stream's own: the application's start,
// which tells one run from another, and the highest, which shows any shift.
func (p *publisher) checkSameLog(ctx context.Context, m *outgoing) error {
	if p.live && p.run == (run{}) && m.kind.name == applicationStart {
		_, r := parseStart(m.data)
		if !p.progress.earlier.isOf(r) {
			return finalError{errOtherStart}
		}
		p.run = r
	}
	for _, theirs := range [...]*message{p.held.start, p.held.highest} {
		if theirs == nil || theirs.line != m.line {
			continue
		}
		same := m.kind.name == theirs.event && m.eventNumber == theirs.eventNumber
		if same && theirs.parts == 1 {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			stored, err := p.stream.GetMsg(ctx, theirs.seq)
			cancel()
			if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
				return err
			}
			same = err != nil || equalBeforeRedaction(stored.Data, m.data)
		}
		if !same {
			return finalError{fmt.Errorf("%w: line %d differs", ErrDifferentLog, m.line)}
		}
	}
	return nil
}

// equalBeforeRedaction allows for two publishers with different patterns, but not for another start time or user.
func equalBeforeRedaction(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	_, runA := parseStart(a)
	_, runB := parseStart(b)
	return runA == runB && (bytes.Contains(a, []byte(conf.Redacted)) || bytes.Contains(b, []byte(conf.Redacted)))
}
