package compare

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
)

// Comparison is what changed from one run to another: causes first, then effects.
type Comparison struct {
	Before   *Run         `json:"before"`
	After    *Run         `json:"after"`
	Settings []Setting    `json:"settings"`
	Plans    []PlanChange `json:"plans"`
	Inputs   []Change     `json:"inputs"`  // the queries, and stages outside them, that read a different amount
	Queries  []Change     `json:"queries"` // whose time changed most
	Stages   []Change     `json:"stages"`  // that explain most of the difference in time

	// What Stages, start-up and the driver's time leave of the difference in duration.
	OtherStages int64 `json:"otherStages"`
}

// Change is one query or stage in both runs. Runs is 0 on a side that does not have it.
type Change struct {
	Name       string `json:"name"`
	Operations string `json:"operations,omitempty"` // of a stage
	Before     Work   `json:"before"`
	After      Work   `json:"after"`
}

// PlanChange is a query that was planned in another way.
type PlanChange struct {
	Change
	Differences []string `json:"differences"`
}

const (
	maxRows      = 10
	minTimeShare = 0.01 // of the longer run
	minChange    = 0.10 // of the larger of two figures
)

// Slower returns by how many milliseconds the later run took longer.
func (c Change) Slower() int64 { return c.After.Time - c.Before.Time }

// Slower returns by how many milliseconds the later run took longer.
func (c *Comparison) Slower() int64 { return c.After.Summary.Duration - c.Before.Summary.Duration }

// A Part is some of the difference in time, in milliseconds.
type Part struct {
	Name   string
	Slower int64
}

// OutsideStages returns the parts of the difference in which no logged stage ran.
func (c *Comparison) OutsideStages() []Part {
	startUp, driver := c.After.StartUp-c.Before.StartUp, c.After.DriverOnly-c.Before.DriverOnly
	if c.Before.Unknown > 0 || c.After.Unknown > 0 {
		return []Part{{"the rest, for which a log lacks jobs", startUp + driver + c.After.Unknown - c.Before.Unknown}}
	}
	return []Part{{"start-up", startUp}, {"driver only", driver}}
}

// changes gathers work by a key, and keeps the order in which keys came.
type changes struct {
	list  []Change
	index map[string]int
}

func (c *changes) at(key string, fresh Change) *Change {
	i, ok := c.index[key]
	if !ok {
		if c.index == nil {
			c.index = map[string]int{}
		}
		i = len(c.list)
		c.index[key], c.list = i, append(c.list, fresh)
	}
	return &c.list[i]
}

func (c *Change) add(p pair) {
	if p.before != nil {
		c.Before.add(p.before.Work)
	}
	if p.after != nil {
		c.After.add(p.after.Work)
	}
}

// Diff compares two runs.
func Diff(before, after *Run) *Comparison {
	pairs := match(before.queries, after.queries)
	c := &Comparison{Before: before, After: after, Settings: changedSettings(before, after, pairs), Plans: changedPlans(pairs)}

	var queries, stages, outsideSQL changes
	kinds := map[*query]string{} // short names, since a kind is as long as a plan
	for _, p := range pairs {
		q := cmp.Or(p.after, p.before)
		queries.at(q.kind, Change{Name: q.label}).add(p)
		kind := strconv.Itoa(queries.index[q.kind])
		kinds[p.before], kinds[p.after] = kind, kind
	}
	gather := func(run *Run, side func(*Change) *Work) {
		for _, s := range run.stages {
			fresh := Change{Name: s.label, Operations: s.operations}
			key := kinds[s.query] + "\n" + facts.Pattern(s.operations)
			if s.query == nil {
				key = facts.Pattern(s.label + "\n" + s.operations)
				side(outsideSQL.at(key, fresh)).add(s.Work)
			}
			side(stages.at(key, fresh)).add(s.Work)
		}
	}
	gather(after, func(c *Change) *Work { return &c.After })
	gather(before, func(c *Change) *Work { return &c.Before })

	minTime := minTimeShare * float64(max(before.Summary.Duration, after.Summary.Duration))
	byTime := func(c Change) float64 { return float64(abs(c.Slower())) - minTime }
	c.Inputs = largest(slices.Concat(queries.list, outsideSQL.list), inputChange)
	c.Queries, c.Stages = largest(queries.list, byTime), largest(stages.list, byTime)
	c.OtherStages = c.Slower()
	for _, part := range c.OutsideStages() {
		c.OtherStages -= part.Slower
	}
	for _, s := range c.Stages {
		c.OtherStages -= s.Slower()
	}
	return c
}

// inputChange weighs by bytes, but counts a change in records too: some sources report no bytes.
func inputChange(c Change) float64 {
	if !differs(c.Before.InputBytes, c.After.InputBytes) && !differs(c.Before.InputRecords, c.After.InputRecords) {
		return 0
	}
	return float64(max(abs(c.After.InputBytes-c.Before.InputBytes), abs(c.After.InputRecords-c.Before.InputRecords)))
}

// largest returns the changes of the greatest weight, if that is above zero.
func largest(all []Change, weight func(Change) float64) []Change {
	kept := slices.DeleteFunc(append([]Change{}, all...), func(c Change) bool { return weight(c) <= 0 })
	slices.SortStableFunc(kept, func(a, b Change) int { return cmp.Compare(weight(b), weight(a)) })
	return kept[:min(len(kept), maxRows)]
}

// changedPlans puts changed joins first, and then the queries whose time changed most.
func changedPlans(pairs []pair) []PlanChange {
	plans, index := []PlanChange{}, map[string]int{}
	for _, p := range pairs {
		if p.before == nil || p.after == nil {
			continue
		}
		differences := p.before.plan.changesTo(p.after.plan)
		if differences == nil {
			continue
		}
		key := p.after.kind + strings.Join(differences, "\n")
		if _, ok := index[key]; !ok {
			index[key], plans = len(plans), append(plans, PlanChange{Change{Name: p.after.label}, differences})
		}
		plans[index[key]].add(p)
	}
	weight := func(p PlanChange) int64 {
		if strings.HasPrefix(p.Differences[0], "join ") {
			return 1<<62 + abs(p.Slower())
		}
		return abs(p.Slower())
	}
	slices.SortStableFunc(plans, func(a, b PlanChange) int { return cmp.Compare(weight(b), weight(a)) })
	return plans[:min(len(plans), maxRows)]
}

func differs(a, b int64) bool { return float64(abs(a-b)) > minChange*float64(max(a, b)) }

func abs(n int64) int64 { return max(n, -n) }
