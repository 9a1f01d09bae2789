package pages_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sparklog/sparklog/events"
)

// shapes tell stories that grow with n in two ways at once, where work may grow with the product.
var shapes = []struct {
	name string
	tell func(s *story, n int)
}{
	{"queries and executors", func(s *story, n int) {
		for id := range n {
			s.executor(fmt.Sprint(id+2)).query(id, joins(2, fmt.Sprint(id)), func() { s.job(id, 2, 5, 9) })
		}
	}},
	{"tasks and hosts", func(s *story, n int) {
		for id := range n {
			s.executor(fmt.Sprint(id + 2))
		}
		s.query(0, joins(0, ""), func() { s.job(0, n, slices.Repeat([]int64{5000, 9000, 7000, 90_000}, n)...) })
	}},
	{"operators and jobs", func(s *story, n int) {
		plan, rows := events.PlanNode{Name: "Union"}, &events.DriverAccumUpdates{}
		counting := func(name string, count int64, inputs ...events.PlanNode) events.PlanNode {
			id := int64(len(rows.Updates))
			rows.Updates = append(rows.Updates, events.AccumUpdate{ID: id, Value: count})
			return events.PlanNode{
				Name: name, Children: inputs, Metrics: []events.PlanMetric{{Name: "number of output rows", AccumulatorID: id, Type: "sum"}},
			}
		}
		for i := range n {
			plan.Children = append(plan.Children, counting("Join", 1e9, counting(fmt.Sprint("Scan t", i, "_", i%1000), 10)))
		}
		s.query(0, plan, func() {
			for id := range n {
				s.job(id, 1, 5)
			}
			s.add(rows)
		})
	}},
	{"failed jobs and a stage that they share", func(s *story, n int) {
		shared := events.StageInfo{NumTasks: n, SubmissionTime: events.Some(s.now)}
		s.query(0, joins(0, ""), func() {
			s.add(&events.JobStart{Time: s.now, Stages: []events.StageInfo{shared}}, &events.StageSubmitted{Stage: shared})
			for i := range n {
				task := events.TaskInfo{TaskID: int64(i), Index: i, ExecutorID: "1", LaunchTime: s.now, FinishTime: s.now + 1, Failed: true}
				s.add(&events.TaskStart{Task: task},
					&events.TaskEnd{Task: task, Reason: events.TaskEndReason{Reason: events.ExceptionFailure}})
			}
			s.add(&events.StageCompleted{Stage: shared}).fail(0, "Job aborted")
			for id := 1; id < n; id++ {
				s.add(&events.JobStart{JobID: id, Time: s.now, Stages: []events.StageInfo{{NumTasks: n}}}).fail(id, "Job aborted")
			}
		})
	}},
	{"streams and cancelled jobs", func(s *story, n int) {
		s.query(0, joins(0, ""), func() {})
		for id := range n {
			run := fmt.Sprintf("%036d", id)
			s.add(&events.QueryStarted{RunID: run}, &events.JobStart{
				JobID: id, Time: s.now, Stages: []events.StageInfo{{StageID: id}},
				Properties: events.Properties{{Key: "spark.jobGroup.id", Value: run}},
			}).fail(id, "Job 1 cancelled").add(&events.QueryTerminated{RunID: run})
		}
	}},
}

// BenchmarkGrowth times the pages, and so the findings and comparisons, at two sizes. The larger should take four times as long.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range shapes {
		for _, n := range []int{1000, 4000} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				s := newStory("app")
				shape.tell(s, n)
				h := providerOf(s.end()...).handler()
				for _, path := range []string{
					"", "findings/", "compare/?with=app", "jobs/?sort=skew", "jobs/job/?id=0", "stages/?sort=skew", "stages/stage/?id=0",
					"SQL/?sort=run-time", "SQL/execution/?id=0", "executors/", "StreamingQuery/",
				} {
					benchmarkPage(b, h, "-"+path, "/history/app/"+path)
				}
			})
		}
	}
}
