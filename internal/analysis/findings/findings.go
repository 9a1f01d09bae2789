package findings

import (
	"cmp"
	"math"
	"slices"

	"github.com/sparklog/sparklog/internal/text/format"
)

// Finding is one rule's fault, over all the places where the application has it.
type Finding struct {
	Rule     string  `json:"rule"`
	Title    string  `json:"title"`
	Change   string  `json:"change"`   // what to do about it
	Time     int64   `json:"time"`     // milliseconds that the run would be shorter without it
	CoreTime int64   `json:"coreTime"` // core-milliseconds that it wastes
	Share    float64 `json:"share"`    // of the run's duration or of its core time, whichever is more

	Evidence []Evidence `json:"evidence"` // the costliest places
	Places   int        `json:"places"`   // how many there are in all
}

// Evidence is one place where a fault shows.
type Evidence struct {
	Text string `json:"text"`
	Link string `json:"link"` // from the root of the application's pages
}

// Cost describes what the finding costs.
func (f Finding) Cost() string {
	text := format.CoreTime(f.CoreTime)
	if f.Time > 0 {
		text = millis(f.Time) + " and " + text
	}
	return "about " + text + ", " + format.Percent(f.Share) + " of the run"
}

const maxEvidence = 3

type rule struct {
	name, title string
	check       func(*analysis) []place
}

// A place is where a rule saw its fault.
type place struct {
	cost
	text, link, change string
}

type cost struct{ time, coreTime float64 }

// rules run in this order. The first five look for imbalance in a stage, and only the first that fires reports it.
// idle-executors, the last, counts only the idle cores that they have not explained.
var rules = []rule{
	{"slow-host", "One host is slower than the others", slowHost},
	{"skew", "A few tasks get most of the data", skew},
	{"straggler", "A task is slow for no reason in its data", straggler},
	{"huge-partition", "Partitions are too large", hugePartition},
	{"few-tasks", "Too few tasks for the cores", fewTasks},
	{"tiny-tasks", "Thousands of tiny tasks", tinyTasks},
	{"spill", "Tasks spill to disk", spill},
	{"gc", "Garbage collection takes much of the time", garbageCollection},
	{"memory-near-limit", "Memory is near its limit", memoryNearLimit},
	{"memory-unused", "Most of the memory is never used", memoryUnused},
	{"executors-lost", "Executors were lost", executorsLost},
	{"retries", "Tasks failed and ran again", retries},
	{"fetch-failures", "Shuffle data could not be fetched", fetchFailures},
	{"small-files-read", "Many small files are read", smallFilesRead},
	{"small-files-written", "Many small files are written", smallFilesWritten},
	{"large-broadcast", "A broadcast is too large", largeBroadcast},
	{"join-explosion", "A join multiplies its rows", joinExplosion},
	{"streaming-behind", "A stream is falling behind", streamingBehind},
	{"idle-executors", "Executors sit idle", idleExecutors},
}

// Rules returns the name of every rule.
func Rules() []string {
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = r.name
	}
	return names
}

// findings returns those that cost at least 1% of the run, the costliest first.
func (a *analysis) findings() []Finding {
	found := []Finding{}
	for _, r := range rules {
		places := r.check(a)
		sum := totalCost(places)
		share := max(sum.time/float64(max(a.summary.Duration, 1)), sum.coreTime/max(a.coreTime(), 1))
		if math.IsNaN(share) || share < minShare || sum.coreTime < minCoreTime {
			continue
		}
		slices.SortStableFunc(places, func(a, b place) int { return cmp.Compare(b.coreTime, a.coreTime) })
		f := Finding{
			Rule: r.name, Title: r.title, Change: places[0].change, Places: len(places),
			Time: min(int64(sum.time), a.summary.Duration), CoreTime: int64(sum.coreTime), Share: min(share, 1),
		}
		for _, p := range places[:min(len(places), maxEvidence)] {
			f.Evidence = append(f.Evidence, Evidence{p.text, p.link})
		}
		found = append(found, f)
	}
	slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(b.Share, a.Share) })
	return found
}

func totalCost(places []place) (sum cost) {
	for _, p := range places {
		sum.time += p.time
		sum.coreTime += p.coreTime
	}
	return sum
}

// atLeast returns places if together they cost at least coreTime, and otherwise nil.
func atLeast(coreTime float64, places []place) []place {
	if totalCost(places).coreTime < coreTime {
		return nil
	}
	return places
}
