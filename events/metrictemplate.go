package events

import "strings"

// A metricTemplate is the text of one of a plan's metrics around its id. Each
// kind of operator lists the same metrics in the same order, so the one before
// nearly always predicts it. Metrics are over half of a plan's tree.
type metricTemplate struct {
	head, tail string
	value      PlanMetric
	followers  [4]*metricTemplate // the latest first
}

type metricTemplates struct {
	byValue map[PlanMetric]*metricTemplate
	last    *metricTemplate
}

// Spark has a few hundred metrics, with short names.
const (
	maxMetricTemplates = 1 << 10
	maxMetricText      = 512
)

const accumulatorIDKey = `,"accumulatorId":`

// scanPlanMetricItem reads a list's item by a template if it can.
func (d *Decoder) scanPlanMetricItem(s string, v *PlanMetric) string {
	if last := d.metrics.last; last != nil {
		for _, t := range &last.followers {
			if t == nil || !strings.HasPrefix(s, t.head) {
				continue
			}
			if id, rest := scanInt64(s[len(t.head):]); strings.HasPrefix(rest, t.tail) {
				*v, d.metrics.last = t.value, t
				v.AccumulatorID = id
				return rest[len(t.tail):]
			}
		}
	}
	rest := d.scanPlanMetric(s, v)
	if rest != failed && len(s)-len(rest) <= maxMetricText {
		d.metrics.learn(PlanMetric{Name: v.Name, Type: v.Type})
	}
	return rest
}

func (m *metricTemplates) learn(value PlanMetric) {
	t := m.byValue[value]
	if t == nil {
		if m.byValue == nil || len(m.byValue) == maxMetricTemplates {
			*m = metricTemplates{byValue: map[PlanMetric]*metricTemplate{}}
		}
		head, tail, _ := strings.Cut(string(appendPlanMetric(nil, &value)), accumulatorIDKey+"0")
		t = &metricTemplate{head: head + accumulatorIDKey, tail: tail, value: value}
		m.byValue[value] = t
	}
	if m.last != nil {
		copy(m.last.followers[1:], m.last.followers[:])
		m.last.followers[0] = t
	}
	m.last = t
}
