package status

import (
	"unsafe"

	"github.com/sparklog/sparklog/events"
)

// Footprint estimates how many bytes of memory the application takes up.
func (a *App) Footprint() int64 {
	const perEntity = 400 // strings and small lists
	size := perEntity * (len(a.Environment.HadoopProperties) + len(a.Environment.ClasspathEntries) + len(a.tasks.accumulators))
	size += len(a.Jobs)*(sizeOf[Job]()+perEntity) + len(a.Executors)*(sizeOf[Executor]()+perEntity)
	for _, block := range a.tasks.blocks {
		for _, column := range block {
			size += len(column)
		}
	}
	for _, text := range a.tasks.texts {
		size += len(text)
	}
	for _, s := range a.Stages {
		size += sizeOf[Stage]() + perEntity + cap(s.Tasks)*sizeOf[TaskRef]()
		size += len(s.RDDs)*sizeOf[StageRDD]() + len(s.Executors)*sizeOf[StageExecutor]()
	}
	for _, e := range a.Executions {
		size += sizeOf[Execution]() + len(e.packedText) + len(e.values)*sizeOf[MetricValue]()
		size += len(e.Plan.Metrics) * sizeOf[events.PlanMetric]()
		for _, node := range e.Plan.Nodes {
			size += sizeOf[PlanNode]() + len(node.Description)
		}
	}
	for _, rdd := range a.RDDs {
		size += len(rdd.Partitions) * perEntity
	}
	for _, stream := range a.Streams {
		size += len(stream.Batches) * perEntity
	}
	return int64(size)
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }
