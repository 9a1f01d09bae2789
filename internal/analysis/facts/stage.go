package facts

import (
	"fmt"
	"path"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

// TaskTime returns how long a stage's finished tasks took together.
func TaskTime(stage *status.Stage) (sum int64) {
	for _, part := range stage.Executors {
		sum += part.TaskTime
	}
	return sum
}

// StageLabel returns what a reader knows a stage by: its job's description, its query's, or
// else its call site, which for an adaptive query lies inside Spark.
func StageLabel(app *status.App, stage *status.Stage) string {
	if description := Label(stage.Description.Value); description != "" {
		return description
	}
	if query := QueryOf(app, stage); query != nil && query.Description != "" {
		return Label(query.Description)
	}
	return Label(stage.Name)
}

// QueryOf returns the query that a stage ran for, or nil.
func QueryOf(app *status.App, stage *status.Stage) *status.Execution {
	if len(stage.JobIDs) == 0 {
		return nil
	}
	if id := app.Job(stage.JobIDs[0]).ExecutionID; id.Valid {
		return app.Execution(id.Value)
	}
	return nil
}

// QueryStages holds, by query id, the stage attempts that ran for each query's jobs. A query's totals are sums over these.
type QueryStages map[int64][]*status.Stage

// StagesByQuery lists the stages of every query, each once. Those whose output a query only reused are left out.
func StagesByQuery(app *status.App) QueryStages {
	byQuery := make(QueryStages, len(app.Executions))
	for _, stage := range app.Stages {
		for _, job := range stage.JobIDs {
			query := app.Job(job).ExecutionID
			listed := byQuery[query.Value]
			if query.Valid && stage.SubmissionTime > 0 && (listed == nil || listed[len(listed)-1] != stage) {
				byQuery[query.Value] = append(listed, stage)
			}
		}
	}
	return byQuery
}

// Label puts a name or description, which may be a page of SQL, on one short line.
// A call site loses its directory, which is a new one in each run on a cluster.
func Label(text string) string { return LabelWithin(80, text) }

// LabelWithin is [Label] with another limit on the number of characters.
func LabelWithin(characters int, text string) string {
	const maxRead = 4000                                                              // characters, of which most may be indentation
	text, _, _ = strings.Cut(format.Clip(strings.TrimSpace(text), maxRead), ":<br/>") // Spark's list of the paths that a job lists
	var words []string
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, "id = ") && !strings.HasPrefix(line, "runId = ") { // of a streaming batch
			words = append(words, strings.Fields(line)...)
		}
	}
	if len(words) == 3 && words[1] == "at" && strings.Contains(words[2], ":") {
		words[2] = path.Base(words[2])
	}
	return strings.Clone(format.Clip(strings.Join(words, " "), characters))
}

// StageLink returns the path of a stage's page, from the root of its application's pages.
func StageLink(id, attempt int) string {
	return fmt.Sprintf("stages/stage/?id=%d&attempt=%d", id, attempt)
}

// QueryLink returns the path of a query's page, from the root of its application's pages.
func QueryLink(id int64) string { return fmt.Sprintf("SQL/execution/?id=%d", id) }

// StageNumber formats a stage's id, with its attempt if that is not the first: 7 or 7.1.
func StageNumber(id, attempt int) string {
	if attempt == 0 {
		return fmt.Sprint(id)
	}
	return fmt.Sprintf("%d.%d", id, attempt)
}
