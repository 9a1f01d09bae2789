package status

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
)

// MetricValue sums up the values that tasks and the driver gave to one of a query's metrics.
type MetricValue struct {
	AccumulatorID    int64
	Count, Total     int64
	Min, Median, Max int64 // not kept for a metric of type sum

	// Where Max was measured.
	Task           int64
	Stage, Attempt int32
}

// OnDriver is the Stage of a [MetricValue] whose highest value came from the driver.
const OnDriver = -1

// MetricValues holds the metrics that have a value, by accumulator id.
type MetricValues []MetricValue

// Lookup returns the value of an accumulator, if anything reported one.
func (m MetricValues) Lookup(accumulatorID int64) (MetricValue, bool) {
	i, ok := slices.BinarySearchFunc(m, accumulatorID, func(v MetricValue, id int64) int { return cmp.Compare(v.AccumulatorID, id) })
	if !ok {
		return MetricValue{}, false
	}
	return m[i], true
}

type metricKind uint8

const (
	sumMetric metricKind = iota
	averageMetric
	spreadMetric // sizes and times
)

func kindOf(metricType string) metricKind {
	switch metricType {
	case "average":
		return averageMetric
	case "size", "timing", "nsTiming", "maximum", "minimum":
		return spreadMetric
	}
	return sumMetric
}

// Format formats the value as Spark does for a metric of that type.
func (v MetricValue) Format(metricType string) string {
	var show func(int64) string
	switch metricType {
	case "size":
		show = format.Bytes
	case "timing":
		show = format.Millis
	case "nsTiming":
		show = func(ns int64) string { return format.Millis(ns / 1e6) }
	case "average":
		show = format.Tenths
	case "maximum": // this and the next are Databricks'
		return format.Count(v.Max)
	case "minimum":
		return format.Count(v.Min)
	default:
		if strings.HasPrefix(metricType, "v2Custom") {
			return "N/A" // only the data source's own class knows how to sum it up
		}
		return format.Count(v.Total)
	}
	if v.Count <= 1 {
		return show(v.Total)
	}
	where := "driver"
	if v.Stage != OnDriver {
		where = "stage " + strconv.Itoa(int(v.Stage)) + "." + strconv.Itoa(int(v.Attempt)) + ": task " + strconv.FormatInt(v.Task, 10)
	}
	const heading = "(min, med, max (stageId: taskId))"
	spread := "(" + show(v.Min) + ", " + show(v.Median) + ", " + show(v.Max) + " (" + where + "))"
	if metricType == "average" {
		return heading + ":\n" + spread
	}
	return "total " + heading + "\n" + show(v.Total) + " " + spread
}
