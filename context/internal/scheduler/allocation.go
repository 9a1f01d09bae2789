package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
)

// allocationInterval is how often the allocation is adjusted, as in Spark.
const allocationInterval = 100 * time.Millisecond

// AllocationManager is Spark's ExecutorAllocationManager. It is a listener: it asks
// for executors while tasks wait, twice as many each time, and releases idle ones.
type AllocationManager struct {
	tasks                      *TaskScheduler
	backend                    Elastic
	minExecutors, maxExecutors int
	initial                    int
	tasksPerExecutor           float64
	backlog, sustained         time.Duration
	idle, cachedIdle           time.Duration
	stop                       func()

	mu        sync.Mutex
	stages    map[[2]int]*stageLoad
	executors map[string]*executorLoad
	target    int
	step      int       // how many the next request adds
	addAt     time.Time // zero while no task waits
	begun     bool      // whether a stage has been submitted; until then the initial executors are kept
}

type stageLoad struct{ unfinished, running int }

type executorLoad struct {
	running   int
	idleSince time.Time
	rdds      map[string]bool // of which it has blocks, as "rdd_3"
}

// NewAllocationManager returns a manager to be added to the bus and then started.
func NewAllocationManager(c *conf.SparkConf, tasks *TaskScheduler) (*AllocationManager, error) {
	backend, ok := tasks.backend.(Elastic)
	if !ok {
		return nil, fmt.Errorf("the master cannot add executors, which %s needs", conf.AllocationEnabled.Key())
	}
	r := c.Reader()
	m := &AllocationManager{
		tasks: tasks, backend: backend, stages: map[[2]int]*stageLoad{}, executors: map[string]*executorLoad{}, step: 1,
		minExecutors: conf.AllocationMin.Read(r), maxExecutors: conf.AllocationMax.Read(r), initial: conf.AllocationInitial.Read(r),
		tasksPerExecutor: float64(tasks.backend.Describe().ExecutorSlots) / conf.AllocationRatio.Read(r),
		backlog:          conf.AllocationBacklog.Read(r),
		sustained:        conf.AllocationSustainedBacklog.Or(c, conf.AllocationBacklog).Read(r),
		idle:             conf.AllocationIdle.Read(r),
		cachedIdle:       cmp.Or(conf.AllocationCachedIdle.Read(r), math.MaxInt64),
	}
	if m.target = max(m.minExecutors, m.initial); r.Err() == nil && m.target > m.maxExecutors {
		return nil, fmt.Errorf("%s is %d, below the %d executors to start with", conf.AllocationMax.Key(), m.maxExecutors, m.target)
	}
	return m, r.Err()
}

// Start asks for the initial executors, and begins to follow the load.
func (m *AllocationManager) Start() {
	m.backend.RequestExecutors(m.target)
	m.stop = Every(allocationInterval, m.adjust)
}

// Stop ends what Start began.
func (m *AllocationManager) Stop() { m.stop() }

func (m *AllocationManager) String() string {
	return fmt.Sprintf("executors: from %d to %d; added after %v of waiting, released after %v idle",
		m.minExecutors, m.maxExecutors, m.backlog, m.idle)
}

// Target returns the number of executors that are wanted.
func (m *AllocationManager) Target() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.target
}

// OnEvent follows stages, tasks, executors and their blocks.
func (m *AllocationManager) OnEvent(e events.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch e := e.(type) {
	case *events.StageSubmitted:
		m.stages[[2]int{e.Stage.StageID, e.Stage.AttemptID}], m.begun = &stageLoad{unfinished: e.Stage.NumTasks}, true
	case *events.StageCompleted:
		delete(m.stages, [2]int{e.Stage.StageID, e.Stage.AttemptID})
	case *events.TaskStart:
		m.count([2]int{e.StageID, e.StageAttemptID}, e.Task.ExecutorID, 1, false)
	case *events.TaskEnd:
		m.count([2]int{e.StageID, e.StageAttemptID}, e.Task.ExecutorID, -1, e.Reason.Reason == events.Success)
	case *events.ExecutorAdded:
		m.executors[e.ExecutorID] = &executorLoad{idleSince: time.Now(), rdds: map[string]bool{}}
	case *events.ExecutorRemoved:
		delete(m.executors, e.ExecutorID)
	case *events.BlockUpdated:
		if load, id := m.executors[e.Block.BlockManager.ExecutorID], e.Block.BlockID; load != nil && strings.HasPrefix(id, "rdd_") {
			load.rdds[id[:strings.LastIndexByte(id, '_')]] = true
		}
	case *events.UnpersistRDD:
		for _, load := range m.executors {
			delete(load.rdds, fmt.Sprint("rdd_", e.RDDID))
		}
	}
}

func (m *AllocationManager) count(stage [2]int, executorID string, running int, succeeded bool) {
	if load := m.stages[stage]; load != nil {
		load.running += running
		if succeeded {
			load.unfinished--
		}
	}
	if load := m.executors[executorID]; load != nil {
		load.running += running
		load.idleSince = time.Now()
	}
}

// adjust requests executors and releases idle ones. It does so outside m's lock, because both post events that m listens to.
func (m *AllocationManager) adjust() {
	m.mu.Lock()
	m.updateTarget()
	var unused []string
	for id, load := range m.executors {
		timeout := m.idle
		if len(load.rdds) > 0 {
			timeout = m.cachedIdle
		}
		if load.running == 0 && time.Since(load.idleSince) >= timeout {
			unused, m.begun = append(unused, id), true
		}
	}
	target := m.target
	m.mu.Unlock()

	m.backend.RequestExecutors(target)
	for _, id := range unused {
		if m.tasks.dag.Stats().Executors > target {
			m.tasks.remove(id, "Executor released by the driver: it was idle", idle)
		}
	}
}

// updateTarget lowers the target at once to what the tasks need, and raises it by a doubling step while tasks wait.
func (m *AllocationManager) updateTarget() {
	var waiting, running int
	for _, load := range m.stages {
		waiting += load.unfinished - load.running
	}
	for _, load := range m.executors { // also counts killed tasks, which hold their slots after their stage has ended
		running += load.running
	}
	needed := min(max(int(math.Ceil(float64(waiting+running)/m.tasksPerExecutor)), m.minExecutors), m.maxExecutors)
	if m.begun {
		m.target = min(m.target, needed)
	}
	switch now := time.Now(); {
	case waiting <= 0:
		m.addAt, m.step = time.Time{}, 1
	case m.addAt.IsZero():
		m.addAt = now.Add(m.backlog)
	case !now.Before(m.addAt):
		wanted := max(m.target, len(m.executors)) + m.step
		m.target, m.step = min(wanted, needed), 2*m.step
		if wanted > needed {
			m.step = 1
		}
		m.addAt = now.Add(m.sustained)
	}
}
