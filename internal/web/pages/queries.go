package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

func (v *appView) queryState(query *status.Execution) state {
	switch v.app.ExecutionStatus(query) {
	case status.ExecutionCompleted:
		return succeeded
	case status.ExecutionFailed:
		return failed
	}
	return v.underWay()
}

// queryError falls back on the failure of a job, as logs before Spark 3.4 give a query no error.
func (v *appView) queryError(query *status.Execution) string {
	if query.Error.Valid {
		return v.app.Text(query.Error.Value)
	}
	for _, id := range query.JobIDs {
		if failure := v.app.Job(id).Failure; failure != 0 {
			return v.app.Text(failure)
		}
	}
	return ""
}

func (v *appView) queryCell(id events.Opt[int64]) cell {
	if !id.Valid {
		return cell{}
	}
	return cell{Text: decimal(id.Value), Href: v.queryURL(id.Value)}
}

// rootOf returns the query that another is nested in.
func rootOf(query *status.Execution) events.Opt[int64] {
	return events.Opt[int64]{Value: query.RootID, Valid: query.RootID != query.ID && query.RootID >= 0}
}

func (v *appView) queryTrack() chart.Track {
	roots := slices.DeleteFunc(slices.Clone(v.app.Executions), func(q *status.Execution) bool { return rootOf(q).Valid })
	return newTrack(v, "Queries", roots, v.queryState,
		func(q *status.Execution) (start, end int64) { return q.SubmissionTime, q.CompletionTime },
		func(q *status.Execution) bar { return bar{"Query", decimal(q.ID), q.Description, v.queryURL(q.ID)} })
}

// stagesOfQuery returns the stages that ran for a query.
func (v *appView) stagesOfQuery(query *status.Execution) []*status.Stage {
	if v.queryStages == nil {
		v.queryStages = apps.Derive(v.opened, v.app, facts.StagesByQuery)
	}
	return v.queryStages[query.ID]
}

func (v *appView) queryTotal(metric status.Metric) func(*status.Execution) int64 {
	return func(query *status.Execution) (total int64) {
		for _, stage := range v.stagesOfQuery(query) {
			total += stage.Totals.Get(metric)
		}
		return total
	}
}

func (v *appView) queryTable(options tableOptions, queries []*status.Execution) *table {
	type row = *status.Execution
	href := func(q row) string { return v.queryURL(q.ID) }
	return newTable(v.view, options, queries,
		idColumn("Query", func(q row) int64 { return q.ID }, href),
		stateColumn("Status", v.queryState),
		titleColumn("Description", func(q row) string { return q.Description }, func(q row) cell {
			return titleCell(cmp.Or(strings.TrimSpace(q.Description), "(no description)"), "", href(q))
		}),
		amountColumn("Part of", count, func(q row) int64 { return rootOf(q).Or(-1) + 1 }).
			showing(func(q row) cell { return v.queryCell(rootOf(q)) }),
		timeColumn(v.view, "Submitted", func(q row) int64 { return q.SubmissionTime }),
		barColumn("Duration", duration, func(q row) int64 { return v.elapsed(q.SubmissionTime, q.CompletionTime) }),
		amountColumn("Jobs", count, func(q row) int64 { return int64(len(q.JobIDs)) }).
			showing(func(q row) cell { return linksCell(q.JobIDs, 3, v.jobLink) }),
		amountColumn("Run time", duration, v.queryTotal(status.RunTime)).explained("The time that its tasks ran, added up"),
		amountColumn("Input", size, v.queryTotal(status.InputBytes)),
		amountColumn("Shuffled", size, v.queryTotal(status.ShuffleWriteBytes)),
		amountColumn("Spill", size, v.queryTotal(status.DiskBytesSpilled)).explained(spillHint),
		errorColumn("Error", v.queryError, href))
}

func queriesPage(v *appView) {
	if len(v.app.Executions) == 0 {
		v.section("", remark("This application has no SQL queries."))
		return
	}
	options := tableOptions{sort: "-query"}
	queries, controls := filtered(v.view, options, "Search by id, description, error, operator or table", v.app.Executions, v.queryState,
		func(words search, q *status.Execution) bool {
			// An operator's name has the table that it scans.
			return !slices.ContainsFunc(words, func(word string) bool {
				named := func(node status.PlanNode) bool { return containsFold(node.Name, word) }
				return !(search{word}).in(decimal(q.ID), q.Description, v.queryError(q)) && !slices.ContainsFunc(q.Plan.Nodes, named)
			})
		})
	v.section("", controls, v.queryTable(options, queries))
}

func queryPage(v *appView) {
	query := lookUp(v, "query", v.app.Execution)
	if query == nil {
		return
	}
	v.heading(fmt.Sprintf("Query %d: %s", query.ID, shortTitle(query.Description)))
	runTime := v.queryTotal(status.RunTime)(query)
	f := v.lifeFacts(v.queryState(query), "Submitted", query.SubmissionTime, query.CompletionTime)
	f.amount("Run time of tasks", duration, runTime)
	f.amount("Input", size, v.queryTotal(status.InputBytes)(query))
	f.amount("Shuffled", size, v.queryTotal(status.ShuffleWriteBytes)(query))
	f.amount("Spill", size, v.queryTotal(status.DiskBytesSpilled)(query))
	f.add("Part of query", v.queryCell(rootOf(query)))
	f.add("Jobs", linksCell(query.JobIDs, 10, v.jobLink))
	v.section("", f)
	if text := v.queryError(query); text != "" {
		v.addFailure(text)
	}
	v.addPlan(query, runTime)

	nested := slices.DeleteFunc(slices.Clone(v.app.Executions),
		func(q *status.Execution) bool { return rootOf(q) != events.Some(query.ID) })
	if len(nested) > 0 {
		v.section("Nested queries", v.queryTable(tableOptions{name: "nested", size: 10}, nested))
	}
	if stages := v.stagesOfQuery(query); len(stages) > 0 {
		v.section("Stages", v.stageTable(tableOptions{name: "stages", sort: "-duration", size: 10}, stages, v.stageState))
	}
	if len(query.JobIDs) > 0 {
		v.section("Jobs", v.jobTable(tableOptions{name: "jobs", sort: "job", size: 10}, mapped(query.JobIDs, v.app.Job)))
	}
	if text := query.PlanText(); text != "" {
		plan := newListing(text)
		plan.Whole = fmt.Sprintf("%sSQL/execution/plan/?id=%d", v.base, query.ID)
		v.section("Plan as text", plan).Folded = true
	}
	v.wholeDescription(query.Description)
	if len(query.ModifiedConfigs) > 0 {
		v.section("Changed settings",
			v.settingsTable(tableOptions{name: "settings", sort: "name"}, query.ModifiedConfigs, nil)).Folded = true
	}
	v.foldedText("Call site", query.Details)
}

func planTextPage(v *appView) {
	query := lookUp(v, "query", v.app.Execution)
	if query != nil {
		v.page.plain = new(query.PlanText())
	}
}
