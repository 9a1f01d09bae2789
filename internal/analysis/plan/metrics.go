package plan

import (
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// Metric is one of an operator's metrics, with its value.
type Metric struct {
	events.PlanMetric
	status.MetricValue
}

// Millis returns a timer's total in milliseconds, and 0 for any other metric.
func (m Metric) Millis() int64 {
	switch m.Type {
	case "timing":
		return m.Total
	case "nsTiming":
		return m.Total / 1e6
	}
	return 0
}

// Bytes returns a size's total, and 0 for any other metric.
func (m Metric) Bytes() int64 {
	if m.Type == "size" {
		return m.Total
	}
	return 0
}

// Metrics yields the operator's metrics that have a value.
func (o Operator) Metrics(yield func(Metric) bool) {
	for _, metric := range o.Plan.Query.Plan.MetricsOf(o.ID) {
		value, ok := o.Plan.metricValues().Lookup(metric.AccumulatorID)
		if ok && !yield(Metric{metric, value}) {
			return
		}
	}
}

// A Measure is the names that one quantity has in different releases, engines and table formats, the preferred one first.
type Measure []string

// The measures. Times are milliseconds.
var (
	OutputRows     = Measure{"number of output rows", "num output rows", "output rows", "shuffle records written", "records read"}
	FilesRead      = Measure{"number of files read", "number of result data files"}
	BytesRead      = Measure{"size of files read", "total data file size (bytes)"}
	PartitionsRead = Measure{"number of partitions read"}
	FilesWritten   = Measure{"number of written files"}
	BytesWritten   = Measure{"written output", "bytes of written output"}
	DataSize       = Measure{"data size", "data size (bytes)"} // of an exchange
	CollectTime    = Measure{"time to collect", "time to collect (ms)"}
	BuildTime      = Measure{"time to build", "time to build (ms)"}
	BroadcastTime  = Measure{"time to broadcast", "time to broadcast (ms)"}
	ClusterTime    = Measure{"duration"} // of a Codegen operator, with all that is in it
)

// Total returns the operator's total of a measure, if the log gives it.
func (o Operator) Total(measure Measure) events.Opt[int64] {
	for _, name := range measure {
		for _, metric := range o.Plan.Query.Plan.MetricsOf(o.ID) {
			if metric.Name != name {
				continue
			}
			if value, ok := o.Plan.metricValues().Lookup(metric.AccumulatorID); ok {
				return events.Some(value.Total)
			}
		}
	}
	return events.Opt[int64]{}
}

// InputRows adds up the rows of the nearest operators below this one that count theirs. It is absent if any input has no count.
func (o Operator) InputRows() events.Opt[int64] {
	var rows int64
	pending := slices.Clone(o.Inputs())
	for steps := 0; len(pending) > 0; steps++ {
		input := pending[0]
		pending = pending[1:]
		if n := input.Total(OutputRows); n.Valid {
			rows += n.Value
			continue
		}
		// Reused exchanges can make the number of paths exponential, so the walk has a limit.
		if len(input.Inputs()) == 0 || steps > 2*len(o.Plan.Query.Plan.Edges) {
			return events.Opt[int64]{}
		}
		pending = append(pending, input.Inputs()...)
	}
	return events.Some(rows)
}

// Cost is the metrics that say most about an operator's own work.
type Cost struct {
	Time, Size Metric // the highest of each type; timers overlap, so they are not added up
	Spill      int64  // bytes
}

// notOwnWork is in the names of metrics that include other operators' work, or whose sum over tasks says little.
var notOwnWork = []string{"cumulative", "stage duration", "memory", "average", "smallest", "largest", " dist"}

// Cost picks the operator's main metrics.
func (o Operator) Cost() (c Cost) {
	for m := range o.Metrics {
		switch {
		case m.Bytes() > 0 && strings.Contains(m.Name, "spill"):
			c.Spill = max(c.Spill, m.Total)
		case slices.ContainsFunc(notOwnWork, func(word string) bool { return strings.Contains(m.Name, word) }):
		case m.Millis() > c.Time.Millis():
			c.Time = m
		case m.Bytes() > c.Size.Total:
			c.Size = m
		}
	}
	return c
}
