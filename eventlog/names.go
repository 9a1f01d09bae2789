package eventlog

import (
	"strconv"
	"strings"
	"unicode"
)

// NameKind is the part that a file or directory plays in a log.
type NameKind int

// The kinds of name, each with its form.
const (
	SingleFile   NameKind = iota // <base>[.<codec>][.inprogress]
	RollingDir                   // eventlog_v2_<base>
	RollingPart                  // events_<index>_<base>[.<codec>][.compact]
	StatusMarker                 // appstatus_<base>[.inprogress]
)

const (
	rollingDirPrefix   = "eventlog_v2_"
	rollingPartPrefix  = "events_"
	statusMarkerPrefix = "appstatus_"
	inProgressSuffix   = ".inprogress"
	compactedSuffix    = ".compact"
)

// Name is the name of a log's file or directory, taken apart.
type Name struct {
	Kind       NameKind
	Base       string // see BaseName
	Index      int    // of a part, from 1
	Codec      string // the codec's suffix without its dot; empty for none
	Compacted  bool
	InProgress bool
}

// BaseName returns what an attempt's files are named after. attemptID may be
// empty. The ids cannot be recovered from it; they are in the log.
func BaseName(appID, attemptID string) string {
	if attemptID != "" {
		appID += "_" + attemptID
	}
	return strings.Map(func(r rune) rune {
		switch {
		// Spark keeps backslashes and control characters, which are unsafe in a path.
		case strings.ContainsRune(` :/\`, r) || unicode.IsControl(r):
			return '-'
		case strings.ContainsRune(`.${}'"`, r):
			return '_'
		}
		return unicode.ToLower(r)
	}, appID)
}

// ParseName takes apart the last element of a path. Any name that has none of
// the other forms is a SingleFile, and as in Spark whatever follows its last dot
// counts as the codec. String gives the same name back.
func ParseName(name string) Name {
	if base, ok := strings.CutPrefix(name, rollingDirPrefix); ok {
		return Name{Kind: RollingDir, Base: base}
	}
	var n Name
	name, n.InProgress = strings.CutSuffix(name, inProgressSuffix)
	if base, ok := strings.CutPrefix(name, statusMarkerPrefix); ok {
		n.Kind, n.Base = StatusMarker, base
		return n
	}
	name, n.Compacted = strings.CutSuffix(name, compactedSuffix)
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 && dot < len(name)-1 {
		name, n.Codec = name[:dot], name[dot+1:]
	}
	n.Base = name
	if rest, ok := strings.CutPrefix(name, rollingPartPrefix); ok {
		digits, base, ok := strings.Cut(rest, "_")
		if index, err := strconv.Atoi(digits); ok && err == nil && index >= 0 && strconv.Itoa(index) == digits {
			n.Kind, n.Index, n.Base = RollingPart, index, base
		}
	}
	return n
}

// String returns the name as Spark writes it.
func (n Name) String() string {
	name := n.Base
	switch n.Kind {
	case RollingDir:
		return rollingDirPrefix + name
	case RollingPart:
		name = rollingPartPrefix + strconv.Itoa(n.Index) + "_" + name
	case StatusMarker:
		name = statusMarkerPrefix + name
	}
	if n.Codec != "" {
		name += "." + n.Codec
	}
	if n.Compacted {
		name += compactedSuffix
	}
	if n.InProgress {
		name += inProgressSuffix
	}
	return name
}
