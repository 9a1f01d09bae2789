package eventlog

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sparklog/sparklog/codec"
)

var (
	// ErrNoMoreYet means that a log in progress has no more lines for now.
	ErrNoMoreYet = codec.ErrNoMoreYet
	// ErrNotALog means that a file or directory holds no event log.
	ErrNotALog = errors.New("not an event log")
	// ErrChanged means that a log is no longer the one that was listed: it was
	// overwritten under a Reader, or it grew before Delete.
	ErrChanged = errors.New("the log has changed")
)

// ProblemKind says what sort of loss a Problem is.
type ProblemKind string

// The kinds of Problem.
const (
	DamagedFrame  ProblemKind = "damagedFrame"  // stored bytes cannot be decompressed
	CutTail       ProblemKind = "cutTail"       // a finished file stops short
	MissingPart   ProblemKind = "missingPart"   // a part of the log is not there
	MissingMarker ProblemKind = "missingMarker" // nothing says whether a rolling log is complete
	Compacted     ProblemKind = "compacted"     // Spark's compaction dropped events
	LineTooLong   ProblemKind = "lineTooLong"   // a line is over MaxLineLength
	BadLine       ProblemKind = "badLine"       // a line is not a valid event; found by whoever decodes it
)

// A Problem is a place where something is missing from a log.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// File is the name of the part, without its directory.
	File string `json:"file"`
	// Line counts from 1 the lines read from File. For a loss between lines it
	// is the one after. It is 0 until someone who counts lines fills it in.
	Line int64 `json:"line,omitempty"`
	// Offset is where the damage or the cut is, in File's stored bytes.
	Offset int64  `json:"offset,omitempty"`
	Cause  string `json:"cause"`
}

func (p Problem) Error() string {
	var b strings.Builder
	b.WriteString(p.File)
	if p.Line > 0 {
		fmt.Fprintf(&b, ", line %d", p.Line)
	}
	if p.Offset > 0 || p.Kind == DamagedFrame {
		fmt.Fprintf(&b, ", stored byte %d", p.Offset)
	}
	return b.String() + ": " + p.Cause
}
