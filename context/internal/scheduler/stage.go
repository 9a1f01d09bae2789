package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
)

// stage is the work between two shuffles. It lasts while a job needs it.
type stage struct {
	id      int
	site    CallSite
	chain   []*Node  // from the dataset that it computes back to its source
	parents []*stage // one for each shuffle that the source reads
	jobs    []*job

	shuffle *Shuffle         // what a map stage writes
	outputs *shuffle.Outputs // and has written
	result  *job             // or the job whose last stage this is

	attempts      int
	fetchFailures int // since the last attempt that succeeded
	running       *taskSet
}

func (st *stage) taskType() string {
	if st.shuffle != nil {
		return "ShuffleMapTask"
	}
	return "ResultTask"
}

// missing returns the partitions that are still to be computed.
func (st *stage) missing() (partitions []int) {
	for p := range st.chain[0].Partitions {
		if st.shuffle != nil && st.outputs.Statuses[p] == nil || st.shuffle == nil && !st.result.finished[p] {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// decode sets the Value of a result from another process. A job's values stay encoded, for its caller to decode.
func (st *stage) decode(r *executor.Result) {
	if r.Encoded != nil {
		r.Value = r.Encoded
	}
	if st.shuffle == nil {
		return
	}
	if r.Value, r.Err = executor.ValueAs[*shuffle.MapStatus](r.Value); r.Err != nil {
		r.Reason = events.TaskEndReason{Reason: events.TaskResultLost}
	}
}

// accept keeps a partition's value, and reports whether it is its first, whose accumulators count.
func (st *stage) accept(partition int, value any) bool {
	if st.shuffle != nil {
		return st.outputs.Add(partition, value.(*shuffle.MapStatus))
	}
	st.result.values[partition], st.result.finished[partition] = value, true
	return true
}

func (d *DAGScheduler) stageInfo(st *stage) events.StageInfo {
	info := events.StageInfo{
		StageID: st.id, AttemptID: max(st.attempts-1, 0), Name: st.site.Short, Details: st.site.Long, NumTasks: st.chain[0].Partitions,
	}
	for _, parent := range st.parents {
		info.ParentIDs = append(info.ParentIDs, parent.id)
	}
	for _, n := range st.chain {
		rdd := events.RDDInfo{
			ID: n.ID, Name: n.Name, CallSite: n.Site.Short, NumPartitions: n.Partitions, DeterministicLevel: "DETERMINATE",
			Scope:        fmt.Sprintf(`{"id":"%d","name":"%s"}`, n.ID, n.Site.Operation),
			StorageLevel: events.StorageLevel{UseDisk: n.Cached.Load(), UseMemory: n.Cached.Load(), Replication: 1},
		}
		if d.longCallSites {
			rdd.CallSite = n.Site.Long
		}
		if n.Parent != nil {
			rdd.ParentIDs = []int{n.Parent.ID}
		}
		for _, s := range n.Shuffles {
			rdd.ParentIDs = append(rdd.ParentIDs, s.Parent.ID)
		}
		info.RDDs = append(info.RDDs, rdd)
	}
	return info
}

// taskSet is one attempt at a stage. A task's index is its place in partitions.
type taskSet struct {
	stage      *stage
	spec       *executor.Stage
	info       events.StageInfo
	partitions []int
	attempts   []int
	failures   map[int]int // the attempts that count towards the limit, by index
	left       int
	zombie     bool // the attempt has ended, though killed tasks may still run

	retries       []int
	anywhere      []int
	preferred     map[string][]int // by the executor that has the partition cached
	lastPreferred time.Time

	firstMetricID int64
	metrics       [len(taskMetrics)]int64
	accumulators  map[int64]events.Accumulable
}

// next takes an executor's next task: a retry, then one whose partition it has cached, then one without a preference.
// If there is none, locality is what a task from [TaskScheduler.steal] gets.
func (set *taskSet) next(executorID string) (index int, locality string, ok bool) {
	queue := &set.anywhere
	if len(set.retries) > 0 {
		queue = &set.retries
	} else if preferred := set.preferred[executorID]; len(preferred) > 0 {
		set.preferred[executorID], set.lastPreferred = preferred[1:], time.Now()
		return preferred[0], "PROCESS_LOCAL", true
	}
	if len(*queue) == 0 {
		return 0, "ANY", false
	}
	index, *queue = (*queue)[0], (*queue)[1:]
	return index, "PROCESS_LOCAL", true // as Spark reports a task that has no preference
}

func (d *DAGScheduler) newTaskSet(st *stage, j *job) *taskSet {
	spec := &executor.Stage{ID: st.id, Attempt: st.attempts, Properties: j.Properties, Files: j.Files, Work: j.Work, Code: j.Code}
	if st.shuffle != nil {
		spec.Work, spec.Code = st.shuffle.Write, st.shuffle.Code
	}
	for _, n := range st.chain {
		if n.Cached.Load() {
			spec.Cached = append(spec.Cached, n.ID)
		}
	}
	spec.Shuffles = map[int][]*shuffle.MapStatus{}
	for _, parent := range st.parents {
		spec.Shuffles[parent.shuffle.ID] = slices.Clone(parent.outputs.Statuses)
	}
	st.attempts++
	set := &taskSet{
		stage: st, spec: spec, info: d.stageInfo(st), partitions: st.missing(), failures: map[int]int{},
		preferred: map[string][]int{}, lastPreferred: time.Now(), accumulators: map[int64]events.Accumulable{},
		firstMetricID: d.accumulatorIDs.Add(int64(len(taskMetrics))) - int64(len(taskMetrics)),
	}
	set.left, set.attempts = len(set.partitions), make([]int, len(set.partitions))
	set.info.NumTasks, set.info.SubmissionTime = set.left, events.Some(d.tasks.clock.Now())
	for index, partition := range set.partitions {
		if id, ok := d.cache.executorOf(spec.Cached, partition); ok {
			set.preferred[id] = append(set.preferred[id], index)
		} else {
			set.anywhere = append(set.anywhere, index)
		}
	}
	return set
}
