// Package wire defines how event logs are stored in NATS: subjects, headers and ledger entries.
// docs/nats-contract.md describes the same format for clients in other languages.
package wire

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

// The headers of docs/nats-contract.md. Spark-Seq holds two numbers because the server searches a message's headers some
// thirty times, so each byte of them slows it.
const (
	headerSeq       = "Spark-Seq"
	HeaderPart      = "Spark-Part"
	headerLost      = "Spark-Lost"
	headerCompacted = "Spark-Compacted"
	HeaderBatch     = "Spark-Batch"
)

const (
	EmptyToken = "_"
	// maxName keeps a subject of escaped names well inside the server's 4 KiB command line.
	maxName = 255
)

// LogID names the log of one attempt of an application.
type LogID struct {
	App, Attempt string
}

// String returns the ids as they stand in a subject, which is safe to print.
func (id LogID) String() string {
	if id.Attempt == "" {
		return Escape(id.App)
	}
	return Escape(id.App) + "/" + Escape(id.Attempt)
}

// Validate returns an error if the ids cannot be put in a subject.
func (id LogID) Validate() error {
	if id.App == "" || len(id.App) > maxName || len(id.Attempt) > maxName {
		return fmt.Errorf("an application id must have 1 to %d bytes, and an attempt id at most as many", maxName)
	}
	return nil
}

// Subject returns the subject of one event token, which may be a wildcard.
func (id LogID) Subject(prefix, event string) string {
	return prefix + "." + Escape(id.App) + "." + Escape(id.Attempt) + "." + event
}

// Escape turns any name into one token of a subject.
func Escape(name string) string {
	switch name {
	case "":
		return EmptyToken
	case EmptyToken:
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

// Unescape reverses [Escape].
func Unescape(token string) (string, error) {
	if token == EmptyToken {
		return "", nil
	}
	return url.PathUnescape(token)
}

// TruncateEvent cuts an event's name to the length that a subject holds.
func TruncateEvent(name string) string { return name[:min(len(name), maxName)] }

// Position says which line, or part of a line, a message is.
type Position struct {
	Line        int64
	Part, Parts int // both are 1 for a whole line
}

// WholeLine returns the position of a line that is not split.
func WholeLine(line int64) Position { return Position{line, 1, 1} }

// Envelope is what a message's headers say.
type Envelope struct {
	Position
	EventNumber int64
	Lost        string // why lines before this one could not be read from the log
	Compacted   string // the index of the log's compacted part
}

// SetHeaders writes the envelope into a message's headers.
func (e Envelope) SetHeaders(h nats.Header) {
	var seq [40]byte
	h.Set(headerSeq, string(strconv.AppendInt(append(strconv.AppendInt(seq[:0], e.Line, 10), ' '), e.EventNumber, 10)))
	if e.Parts > 1 {
		h.Set(HeaderPart, fmt.Sprintf("%d/%d", e.Part, e.Parts))
	}
	if e.Lost != "" {
		h.Set(headerLost, e.Lost)
	}
	if e.Compacted != "" {
		h.Set(headerCompacted, e.Compacted)
	}
}

func parseEnvelope(h nats.Header) (Envelope, error) {
	e := Envelope{Position: Position{Part: 1, Parts: 1}, Lost: h.Get(headerLost), Compacted: h.Get(headerCompacted)}
	// What is not a number parses as 0, or as the largest, and is refused below.
	line, eventNumber, _ := strings.Cut(h.Get(headerSeq), " ")
	e.Line, _ = strconv.ParseInt(line, 10, 64)
	e.EventNumber, _ = strconv.ParseInt(eventNumber, 10, 64)
	if e.EventNumber < 1 || e.EventNumber > e.Line || e.Line > 1<<53 {
		return e, errors.New("it has no valid " + headerSeq)
	}
	if part := h.Get(HeaderPart); part != "" {
		if _, err := fmt.Sscanf(part, "%d/%d", &e.Part, &e.Parts); err != nil || e.Part < 1 || e.Part > e.Parts {
			return e, errors.New("its " + HeaderPart + " is not valid")
		}
	}
	return e, nil
}

// Message is a message read from the stream.
type Message struct {
	Envelope
	Log    LogID
	Event  string
	Batch  string // the id of the fast batch that it begins
	Data   []byte // nil if only headers were asked for
	Size   int    // of the payload
	Seq    uint64
	Stored time.Time
	// Delivery is what to acknowledge, if a durable consumer delivered the message.
	Delivery jetstream.Msg
}

// ParseMessage decodes a message's subject and headers. headersOnly says that the consumer leaves out payloads.
func ParseMessage(prefix string, msg jetstream.Msg, headersOnly bool) (*Message, error) {
	e, err := parseEnvelope(msg.Headers())
	if err != nil {
		return nil, err
	}
	m := &Message{Envelope: e, Batch: msg.Headers().Get(HeaderBatch), Data: msg.Data(), Size: len(msg.Data())}
	m.Log, m.Event, err = ParseSubject(prefix, msg.Subject())
	if err == nil && headersOnly {
		m.Size, err = strconv.Atoi(msg.Headers().Get(nats.MsgSize))
	}
	return m, err
}

// ParseSubject splits the subject of a line, or of a ledger entry, which has no event.
func ParseSubject(prefix, subject string) (log LogID, event string, err error) {
	app, rest, _ := strings.Cut(strings.TrimPrefix(subject[len(prefix):], "."), ".")
	attempt, event, _ := strings.Cut(rest, ".")
	var errs [3]error
	log.App, errs[0] = Unescape(app)
	log.Attempt, errs[1] = Unescape(attempt)
	event, errs[2] = Unescape(event)
	return log, event, errors.Join(errs[:]...)
}

// Ack acknowledges a durable consumer's message. It is best effort: if the acknowledgement is lost, the message comes
// again.
func (m *Message) Ack() {
	if m.Delivery != nil {
		_ = m.Delivery.Ack()
	}
}
