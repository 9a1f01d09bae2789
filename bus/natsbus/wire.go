package natsbus

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The headers of docs/nats-contract.md. The two numbers share one, because the server
// searches a message's headers some thirty times, and its speed goes by their length.
const (
	headerSeq       = "Spark-Seq"
	headerPart      = "Spark-Part"
	headerLost      = "Spark-Lost"
	headerCompacted = "Spark-Compacted"
	headerBatch     = "Spark-Batch"
)

const (
	emptyToken = "_"
	// maxName keeps a subject of escaped names well inside the server's 4 KiB command line.
	maxName = 255
)

// LogID names the log of one attempt of an application.
type LogID struct {
	App     string `json:"app"`
	Attempt string `json:"attempt,omitempty"` // empty if the application has no attempts
}

// String returns the ids as they stand in a subject, which is safe to print.
func (id LogID) String() string {
	if id.Attempt == "" {
		return escape(id.App)
	}
	return escape(id.App) + "/" + escape(id.Attempt)
}

func (id LogID) check() error {
	if id.App == "" || len(id.App) > maxName || len(id.Attempt) > maxName {
		return fmt.Errorf("an application id must have 1 to %d bytes, and an attempt id at most as many", maxName)
	}
	return nil
}

// subject returns the subject of one event token, which may be a wildcard.
func (id LogID) subject(prefix, event string) string {
	return prefix + "." + escape(id.App) + "." + escape(id.Attempt) + "." + event
}

// escape makes any name one token of a subject.
func escape(name string) string {
	switch name {
	case "":
		return emptyToken
	case emptyToken:
		return "%5F"
	}
	var token []byte
	for _, b := range []byte(name) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || b == '_' {
			token = append(token, b)
		} else {
			token = fmt.Appendf(token, "%%%02X", b)
		}
	}
	return string(token)
}

func unescape(token string) (string, error) {
	if token == emptyToken {
		return "", nil
	}
	return url.PathUnescape(token)
}

// clipEvent returns as much of an event's name as its subject holds.
func clipEvent(name string) string { return name[:min(len(name), maxName)] }

// position says which line, or part of a line, a message is.
type position struct {
	line        int64
	part, parts int // both are 1 for a whole line
}

// envelope is what a message's headers say.
type envelope struct {
	position
	eventNumber int64
	lost        string // why lines before this one could not be read from the log
	compacted   string // the index of the log's compacted part
}

func (e envelope) writeTo(h nats.Header) {
	var seq [40]byte
	h.Set(headerSeq, string(strconv.AppendInt(append(strconv.AppendInt(seq[:0], e.line, 10), ' '), e.eventNumber, 10)))
	if e.parts > 1 {
		h.Set(headerPart, fmt.Sprintf("%d/%d", e.part, e.parts))
	}
	if e.lost != "" {
		h.Set(headerLost, e.lost)
	}
	if e.compacted != "" {
		h.Set(headerCompacted, e.compacted)
	}
}

func parseEnvelope(h nats.Header) (envelope, error) {
	e := envelope{position: position{part: 1, parts: 1}, lost: h.Get(headerLost), compacted: h.Get(headerCompacted)}
	// What is not a number parses as 0, or as the largest, and is refused below.
	line, eventNumber, _ := strings.Cut(h.Get(headerSeq), " ")
	e.line, _ = strconv.ParseInt(line, 10, 64)
	e.eventNumber, _ = strconv.ParseInt(eventNumber, 10, 64)
	if e.eventNumber < 1 || e.eventNumber > e.line || e.line > 1<<53 {
		return e, errors.New("it has no valid " + headerSeq)
	}
	if part := h.Get(headerPart); part != "" {
		if _, err := fmt.Sscanf(part, "%d/%d", &e.part, &e.parts); err != nil || e.part < 1 || e.part > e.parts {
			return e, errors.New("its " + headerPart + " is not valid")
		}
	}
	return e, nil
}

// message is a message read from the stream.
type message struct {
	envelope
	log    LogID
	event  string
	batch  string // the id of the fast batch that it begins
	data   []byte // nil if only headers were asked for
	size   int    // of the payload
	seq    uint64
	stored time.Time
	// receipt is what to acknowledge, if a durable consumer delivered the message.
	receipt jetstream.Msg
}

func parseMessage(prefix string, msg jetstream.Msg, headersOnly bool) (*message, error) {
	e, err := parseEnvelope(msg.Headers())
	if err != nil {
		return nil, err
	}
	m := &message{envelope: e, batch: msg.Headers().Get(headerBatch), data: msg.Data(), size: len(msg.Data())}
	m.log, m.event, err = parseSubject(prefix, msg.Subject())
	if err == nil && headersOnly {
		m.size, err = strconv.Atoi(msg.Headers().Get(nats.MsgSize))
	}
	return m, err
}

// parseSubject takes apart the subject of a line, or of a ledger's entry, which has no event.
func parseSubject(prefix, subject string) (log LogID, event string, err error) {
	app, rest, _ := strings.Cut(strings.TrimPrefix(subject[len(prefix):], "."), ".")
	attempt, event, _ := strings.Cut(rest, ".")
	var errs [3]error
	log.App, errs[0] = unescape(app)
	log.Attempt, errs[1] = unescape(attempt)
	event, errs[2] = unescape(event)
	return log, event, errors.Join(errs[:]...)
}

// ack is best effort: a message whose acknowledgement is lost comes again.
func (m *message) ack() {
	if m.receipt != nil {
		_ = m.receipt.Ack()
	}
}
