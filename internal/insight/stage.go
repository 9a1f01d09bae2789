package insight

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sparklog/sparklog/status"
)

// TaskTime returns how long a stage's finished tasks took together.
func TaskTime(stage *status.Stage) (sum int64) {
	for _, part := range stage.Executors {
		sum += part.TaskTime
	}
	return sum
}

// StageLabel returns what a reader knows a stage by: its job's description, or else its call site.
func StageLabel(stage *status.Stage) string {
	if description := Label(stage.Description.Value); description != "" {
		return description
	}
	return Label(stage.Name)
}

// Label puts a name or description, which may be a page of SQL, on one short line.
func Label(text string) string {
	const maxLabel = 80
	return shortenTo(maxLabel, strings.Join(strings.Fields(text[:min(len(text), 50*maxLabel)]), " "))
}

// StageLink returns the path of a stage's page, from the root of its application's pages.
func StageLink(id, attempt int) string {
	return fmt.Sprintf("stages/stage/?id=%d&attempt=%d", id, attempt)
}

// QueryLink returns the path of a query's page, from the root of its application's pages.
func QueryLink(id int64) string { return fmt.Sprintf("SQL/execution/?id=%d", id) }

var planIDs = regexp.MustCompile(`#\d+L?|,? ?\[(?:plan_)?id=#?\d+\]`)

// WithoutIDs takes from an operator's description the numbers that differ from run to run.
func WithoutIDs(description string) string { return planIDs.ReplaceAllString(description, "") }
