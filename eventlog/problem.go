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
	ForeignPart   ProblemKind = "foreignPart"   // a part was saved in another format
	RefusedFile   ProblemKind = "refusedFile"   // a part or marker is a link, a pipe or a device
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
	// is the one after. It is 0 until [Position.Place] fills it in.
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

// A Position numbers the lines of a [Reader]'s chunks, which the Reader leaves
// to whoever splits them: for each chunk, Place its problems, Enter its part,
// and add one to Line for each line.
type Position struct {
	Part string
	Line int64 // the last line passed, counting from 1 in Part
}

// Enter moves to the start of part, unless the Position is in it already.
func (at *Position) Enter(part string) {
	if part != at.Part {
		*at = Position{Part: part}
	}
}

// Place gives a problem inside a file its line, and passes that line if it was skipped whole.
func (at *Position) Place(p Problem) Problem {
	if p.Kind == DamagedFrame || p.Kind == CutTail || p.Kind == LineTooLong {
		at.Enter(p.File)
		p.Line = at.Line + 1
	}
	if p.Kind == LineTooLong {
		at.Line++
	}
	return p
}
