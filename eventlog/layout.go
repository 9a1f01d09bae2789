package eventlog

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage"
)

// A layout is a way of spreading a log over files.
type layout uint8

const (
	singleLayout   layout = iota
	rollingLayout         // Spark's numbered parts and status marker
	rolloverLayout        // Databricks' dated parts, then an undated one
)

const (
	rolloverName      = "eventlog"
	rolloverDatedName = rolloverName + "-2006-01-02--15-04"
	undatedIndex      = math.MaxInt
)

// layoutOf returns the layout of the log whose parts are directly in dir, or
// singleLayout if there is none.
func layoutOf(dir string, entries []storage.Entry) layout {
	if isNamedRolling(dir) {
		return rollingLayout
	}
	var markers, parts, undated, others int
	for _, e := range entries {
		index, isRollover := rolloverIndex(e.Name)
		switch kind := ParseName(e.Name).Kind; {
		case isHidden(e.Name):
		case e.IsDir:
			others++
		case isRollover && index != undatedIndex:
			return rolloverLayout
		case isRollover:
			undated++
		case kind == StatusMarker:
			markers++
		case kind == RollingPart:
			parts++
		default:
			others++
		}
	}
	switch {
	case markers == 1 && parts > 0: // a rolling directory that someone renamed
		return rollingLayout
	case undated > 0 && others+parts == 0: // the name is too common to mean a Databricks log among other files
		return rolloverLayout
	}
	return singleLayout
}

func isNamedRolling(dir string) bool { return ParseName(path.Base(dir)).Kind == RollingDir }

// rolloverIndex returns what orders a Databricks part: the minute in its name.
func rolloverIndex(name string) (index int, ok bool) {
	if !strings.HasPrefix(name, rolloverName) {
		return 0, false
	}
	name = strings.TrimSuffix(name, ".gz")
	if name == rolloverName {
		return undatedIndex, true
	}
	date, err := time.Parse(rolloverDatedName, name)
	return int(date.Unix() / 60), err == nil
}

func singleLog(store storage.Store, dir string, file storage.Entry) *Log {
	name := ParseName(file.Name)
	return &Log{
		Path:       store.Location(path.Join(dir, file.Name)),
		InProgress: name.InProgress,
		ModTime:    file.ModTime,
		Size:       file.Size,
		Parts:      []Part{{Name: file.Name, Size: file.Size, ModTime: file.ModTime, Compacted: name.Compacted}},
		store:      store,
		dir:        dir,
	}
}

// directoryLog makes a log of the entries that belong to it, and returns the
// others. The log is nil if it would have no parts.
func directoryLog(store storage.Store, dir string, entries []storage.Entry, layout layout) (*Log, []storage.Entry) {
	l := &Log{Path: store.Location(dir), store: store, dir: dir, layout: layout}
	var others []storage.Entry
	var finished bool
	for _, e := range entries {
		file := e.Name
		if isSideFile(file) {
			file = strings.TrimSuffix(file[1:], path.Ext(file[1:]))
		}
		name := ParseName(file)
		isMarker := layout == rollingLayout && name.Kind == StatusMarker
		// A part is named as in progress only while Spark compacts into it.
		index, isPart := name.Index, name.Kind == RollingPart && !name.InProgress
		if layout == rolloverLayout {
			index, isPart = rolloverIndex(file)
		}
		switch {
		case e.IsDir || !isPart && !isMarker:
			others = append(others, e)
		case file != e.Name:
			l.extras = append(l.extras, e)
		case e.Refused != "":
			l.refused = append(l.refused, e)
		case isMarker:
			l.marked, finished = true, finished || !name.InProgress
			l.extras = append(l.extras, e)
		default:
			l.Parts = append(l.Parts, Part{e.Name, e.Size, e.ModTime, name.Compacted, index})
		}
	}
	if len(l.Parts) == 0 {
		return nil, entries
	}
	l.orderParts()
	l.InProgress = l.marked && !finished
	for _, p := range l.Parts {
		l.Size, l.ModTime = l.Size+p.Size, p.ModTime
	}
	return l, others
}

// orderParts sorts the parts, and moves to extras those that must not be read: all
// that the latest compacted part replaces, and a second copy of a part, such
// as decompressing one in place leaves.
func (l *Log) orderParts() {
	slices.SortStableFunc(l.Parts, func(a, b Part) int { return cmp.Compare(a.index, b.index) })
	first := l.Parts[0]
	for _, p := range l.Parts {
		if p.Compacted {
			first = p
		}
	}
	kept := append(make([]Part, 0, len(l.Parts)), first)
	for _, p := range l.Parts {
		if p.index > kept[len(kept)-1].index {
			kept = append(kept, p)
		} else if p.Name != first.Name {
			l.extras = append(l.extras, storage.Entry{Name: p.Name, Size: p.Size, ModTime: p.ModTime})
		}
	}
	l.Parts = kept
}

// Hadoop keeps a file's checksums beside it, in a hidden side file.
const sideFileSuffix = ".crc"

func sideFileOf(name string) string { return "." + name + sideFileSuffix }
func isHidden(name string) bool     { return strings.HasPrefix(name, ".") }

// isSideFile reports whether name is that of checksums, or of the tail that a killed writer can leave.
func isSideFile(name string) bool {
	return isHidden(name) && (strings.HasSuffix(name, sideFileSuffix) || strings.HasSuffix(name, storage.TailSuffix))
}
