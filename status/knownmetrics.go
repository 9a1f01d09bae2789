package status

import "github.com/sparklog/sparklog/events"

// knownMetrics holds the metrics of all of a query's plans, by accumulator id.
// Each new plan repeats most of them, and an operator's ids lie together, so
// they are kept in pages: one map lookup then serves a whole operator.
type knownMetrics struct {
	count int32
	pages map[int64]*metricPage
}

const metricPageBits = 5

type metricPage [1 << metricPageBits]knownMetric

func (p *metricPage) at(id int64) *knownMetric { return &p[id&(1<<metricPageBits-1)] }

type knownMetric struct {
	place int32 // in the order of becoming known, from 1
	kind  metricKind
}

func (k *knownMetrics) learn(metrics []events.PlanMetric) {
	var page *metricPage
	var number int64
	for i := range metrics {
		id := metrics[i].AccumulatorID
		if page == nil || id>>metricPageBits != number {
			number = id >> metricPageBits
			page = k.page(number)
		}
		if metric := page.at(id); metric.place == 0 {
			k.count++
			*metric = knownMetric{k.count, kindOf(metrics[i].Type)}
		}
	}
}

func (k *knownMetrics) page(number int64) *metricPage {
	page := k.pages[number]
	if page == nil {
		if k.pages == nil {
			k.pages = map[int64]*metricPage{}
		}
		page = new(metricPage)
		k.pages[number] = page
	}
	return page
}

func (k *knownMetrics) lookup(id int64) (metric knownMetric, ok bool) {
	if page := k.pages[id>>metricPageBits]; page != nil {
		metric = *page.at(id)
	}
	return metric, metric.place > 0
}

func (k *knownMetrics) clear() {
	k.count = 0
	clear(k.pages)
}
