package api

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sparklog/sparklog/status"
)

func (c *call) executions() {
	offset, length := c.pageParams("offset", 20)
	eachRow(c, slices.All, page(c.app.Executions, offset, length), c.execution)
}

func (c *call) oneExecution() {
	if execution := c.app.Execution(c.number("id", c.args[0])); execution != nil {
		c.execution(execution)
	} else {
		c.reject(notFound("unknown query execution id: %s", c.args[0]))
	}
}

func (c *call) execution(e *status.Execution) {
	jobs := func(key string, wanted status.JobStatus) {
		each(c.key(key), e.JobIDs, func(id int) {
			if c.app.Job(id).Status == wanted {
				c.intValue(id)
			}
		})
	}
	c.object(func() {
		plan := &status.Plan{}
		if c.boolParam("details", true) {
			plan = &e.Plan
		}
		c.long("id", e.ID)
		c.text("status", string(c.app.ExecutionStatus(e)))
		c.text("description", e.Description)
		c.key("planDescription")
		if c.boolParam("planDescription", true) {
			c.buffer = e.AppendPlanJSON(c.next())
		} else {
			c.textValue("")
		}
		c.date("submissionTime", e.SubmissionTime)
		c.long("duration", cmp.Or(e.CompletionTime, time.Now().UnixMilli())-e.SubmissionTime)
		jobs("runningJobIds", status.JobRunning)
		jobs("successJobIds", status.JobSucceeded)
		jobs("failedJobIds", status.JobFailed)
		c.key("nodes").list(func() {
			values := e.MetricValues()
			for id := range slices.Backward(plan.Nodes) {
				c.planNode(plan, id, values)
			}
		})
		each(c.key("edges"), plan.Edges, func(edge status.PlanEdge) {
			c.object(func() {
				c.int("fromId", int(edge.From))
				c.int("toId", int(edge.To))
			})
		})
	})
}

func (c *call) planNode(plan *status.Plan, id int, values status.MetricValues) {
	c.object(func() {
		node := &plan.Nodes[id]
		c.int("nodeId", id)
		c.text("nodeName", strings.TrimSpace(node.Name))
		if node.Cluster != status.NoNode {
			_, number, _ := strings.Cut(plan.Nodes[node.Cluster].Name, "(")
			if n, err := strconv.Atoi(strings.TrimSuffix(number, ")")); err == nil {
				c.int("wholeStageCodegenId", n)
			}
		}
		c.key("metrics").list(func() {
			for _, metric := range plan.MetricsOf(id) {
				if value, ok := values.Lookup(metric.AccumulatorID); ok {
					c.object(func() {
						c.text("name", strings.TrimSpace(metric.Name))
						c.text("value", value.Format(metric.Type))
					})
				}
			}
		})
	})
}
