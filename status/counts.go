package status

import (
	"math/bits"

	"github.com/sparklog/sparklog/events"
)

// TaskCounts counts attempts at tasks by their state.
type TaskCounts struct {
	ActiveTasks, CompletedTasks, FailedTasks, KilledTasks int

	CompletedIndices int            // distinct partitions among the completed
	KillReasons      map[string]int // killed tasks, by the reason given

	completed indexSet `snapshot:"-"`
}

// ending is what the end of a task adds to any count.
type ending struct {
	active, completed, failed, killed int
	killReason                        string
	index                             int64 // the stage's id and the task's index
}

func (l *AppStatusListener) endingOf(e *events.TaskEnd) ending {
	end := ending{active: -1, index: int64(e.StageID)<<32 | int64(uint32(e.Task.Index))}
	switch e.Reason.Reason {
	case events.Success, "":
		end.completed = 1
	case events.TaskKilled, events.TaskCommitDenied:
		end.killed, end.killReason = 1, l.keep(errorMessage(&e.Reason))
	case events.Resubmitted: // a second end, for a task whose output was lost
		end.active, end.failed = 0, 1
	default:
		end.failed = 1
	}
	return end
}

func (c *TaskCounts) count(end *ending) {
	c.ActiveTasks += end.active
	c.CompletedTasks += end.completed
	c.FailedTasks += end.failed
	c.KilledTasks += end.killed
	if end.completed > 0 && c.completed.add(end.index) {
		c.CompletedIndices++
	}
	if end.killed > 0 {
		c.countKills(end.killReason, 1)
	}
}

func (c *TaskCounts) countKills(reason string, tasks int) {
	if c.KillReasons == nil {
		c.KillReasons = map[string]int{}
	}
	c.KillReasons[reason] += tasks
}

func (c *TaskCounts) add(more *TaskCounts) {
	c.ActiveTasks += more.ActiveTasks
	c.CompletedTasks += more.CompletedTasks
	c.FailedTasks += more.FailedTasks
	c.KilledTasks += more.KilledTasks
	c.CompletedIndices += c.completed.addWord(more.completed.at, more.completed.word)
	for at, word := range more.completed.other {
		c.CompletedIndices += c.completed.addWord(at, word)
	}
	for reason, tasks := range more.KillReasons {
		c.countKills(reason, tasks)
	}
}

// size returns the bytes used, without the struct itself.
func (c *TaskCounts) size() int64 { return mapSize(c.KillReasons) + mapSize(c.completed.other) }

// indexSet is a sparse bit set, so that no index in a log can make it large.
// Tasks end nearly in order, so the word in use is kept out of the map.
type indexSet struct {
	at    int64
	word  uint64
	other map[int64]uint64
}

func (s *indexSet) has(index int64) bool {
	if index>>6 != s.at {
		if s.word != 0 {
			if s.other == nil {
				s.other = map[int64]uint64{}
			}
			s.other[s.at] = s.word
		}
		s.at, s.word = index>>6, s.other[index>>6]
	}
	return s.word&(1<<(index&63)) != 0
}

// add reports whether index is new.
func (s *indexSet) add(index int64) bool {
	had := s.has(index)
	s.word |= 1 << (index & 63)
	return !had
}

// addWord adds up to 64 neighbouring indices, and returns how many are new.
func (s *indexSet) addWord(at int64, word uint64) int {
	if word == 0 {
		return 0
	}
	s.has(at << 6)
	added := bits.OnesCount64(word &^ s.word)
	s.word |= word
	return added
}

// Peak holds the highest figures that executors reported.
type Peak struct {
	Reported bool
	highest  *events.ExecutorMetrics // nil while all are zero, as in most logs
}

// Metrics returns the highest value of each figure.
func (p Peak) Metrics() events.ExecutorMetrics {
	if p.highest == nil {
		return events.ExecutorMetrics{}
	}
	return *p.highest
}

// unlessZero prepares a report for Peak.raise.
func unlessZero(m *events.ExecutorMetrics) *events.ExecutorMetrics {
	if *m == (events.ExecutorMetrics{}) {
		return nil
	}
	return m
}

func (p *Peak) raise(a *App, report *events.ExecutorMetrics) {
	p.Reported = true
	if report == nil {
		return
	}
	if p.highest == nil {
		p.highest = new(events.ExecutorMetrics)
		a.size += sizeOf[events.ExecutorMetrics]()
	}
	p.highest.Raise(report)
}
