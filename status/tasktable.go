package status

import (
	"encoding/binary"
	"math/bits"
)

// A TaskRef is a task's row in its application's table.
type TaskRef int32

// The columns of the task table: the reported metrics, then these.
const (
	columnID = int(reportedMetrics) + iota
	columnIndex
	columnAttempt
	columnPartition
	columnLaunchTime
	columnDuration
	columnFetchStart // 0, or the time at which the driver began to fetch the result
	columnExecutor
	columnHost
	columnLocality
	columnError // a Trace
	columnStatus
	columnSpeculative
	columnHasMetrics
	numColumns
)

const blockRows = 512

// taskTable holds every task of an application in about 50 bytes each, with
// nothing for the garbage collector to scan.
type taskTable struct {
	rows         int
	blocks       []*[numColumns]column
	texts        []string // what the text columns' numbers stand for; 0 is ""
	accumulators map[TaskRef][]Accumulator

	textIDs  map[string]int64  `snapshot:"-"`
	lastText [numColumns]int64 `snapshot:"-"`
	bytes    int64             `snapshot:"-"` // of the columns and texts
	counted  counted           `snapshot:"-"`
}

func (a *App) recountTasks() {
	t := &a.tasks
	blocks := int64(len(t.blocks)) * sizeOf[[numColumns]column]()
	a.recount(&t.counted, t.bytes+blocks+sliceSize(t.texts)+mapSize(t.textIDs)+mapSize(t.accumulators))
}

// A column holds blockRows integers, each as wide as the widest needs:
// no bytes at all while they are zero, as most metrics are for a whole stage.
type column []byte

func (c column) get(row int) int64 {
	switch len(c) / blockRows {
	case 0:
		return 0
	case 1:
		return int64(int8(c[row]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(c[2*row:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(c[4*row:])))
	}
	return int64(binary.LittleEndian.Uint64(c[8*row:]))
}

// set reports whether the column is wide enough for v.
func (c column) set(row int, v int64) bool {
	switch {
	case len(c) == 0 && v == 0:
	case len(c) == blockRows && v == int64(int8(v)):
		c[row] = byte(v)
	case len(c) == 2*blockRows && v == int64(int16(v)):
		binary.LittleEndian.PutUint16(c[2*row:], uint16(v))
	case len(c) == 4*blockRows && v == int64(int32(v)):
		binary.LittleEndian.PutUint32(c[4*row:], uint32(v))
	case len(c) == 8*blockRows:
		binary.LittleEndian.PutUint64(c[8*row:], uint64(v))
	default:
		return false
	}
	return true
}

func (c *column) widen(toHold int64) {
	size := bits.Len64(uint64(max(toHold, ^toHold)))/8 + 1 // with the sign bit
	narrow := *c
	*c = make(column, blockRows<<bits.Len(uint(size-1)))
	for row := 0; len(narrow) > 0 && row < blockRows; row++ {
		c.set(row, narrow.get(row))
	}
}

// taskRow is a place in the table.
type taskRow struct {
	table *taskTable
	block *[numColumns]column
	at    int
}

func (r taskRow) get(col int) int64 { return r.block[col].get(r.at) }
func (r taskRow) set(col int, v int64) {
	if c := &r.block[col]; !c.set(r.at, v) {
		r.table.bytes -= int64(len(*c))
		c.widen(v)
		c.set(r.at, v)
		r.table.bytes += int64(len(*c))
	}
}

func (r taskRow) metrics(m *Metrics) {
	for i := range m {
		m[i] = r.get(i)
	}
}

func (r taskRow) setMetrics(m *Metrics) {
	for i, v := range m {
		if v != 0 || len(r.block[i]) > 0 {
			r.set(i, v)
		}
	}
	r.set(columnHasMetrics, 1)
}

func (t *taskTable) row(ref TaskRef) taskRow {
	return taskRow{t, t.blocks[uint(ref)/blockRows], int(uint(ref) % blockRows)}
}

func (t *taskTable) add() TaskRef {
	if t.rows%blockRows == 0 {
		t.blocks = append(t.blocks, new([numColumns]column))
	}
	if t.textIDs == nil {
		t.texts, t.textIDs = []string{""}, map[string]int64{"": 0}
	}
	t.rows++
	return TaskRef(t.rows - 1)
}

func (t *taskTable) text(r taskRow, col int) string { return t.texts[r.get(col)] }

func (t *taskTable) setText(r taskRow, col int, text string) {
	id := t.lastText[col]
	if t.texts[id] != text {
		var known bool
		id, known = t.textIDs[text]
		if !known {
			t.bytes += textSize(text)
			id = int64(len(t.texts))
			t.texts, t.textIDs[text] = append(t.texts, text), id
		}
		t.lastText[col] = id
	}
	r.set(col, id)
}
