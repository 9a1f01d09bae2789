package apps

import (
	"regexp"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

var placeholder = regexp.MustCompile(`\{\{[A-Za-z0-9_-]+\}\}`)

// ExecutorLogs returns an executor's log links by name. LogURLPattern gives them
// if the executor has an attribute for each {{NAME}} in it, with one link for
// each of its LOG_FILES in place of {{FILE_NAME}}.
func (o *Opened) ExecutorLogs(executor *status.Executor) events.Properties {
	if executor == nil {
		return nil
	}
	if o.LogURLPattern == "" {
		return executor.LogURLs
	}
	const fileName = "{{FILE_NAME}}"
	complete := true
	url := placeholder.ReplaceAllStringFunc(o.LogURLPattern, func(name string) string {
		if name == fileName {
			return name
		}
		value, ok := executor.Attributes.Lookup(strings.Trim(name, "{}"))
		complete = complete && ok
		return value
	})
	files, hasFiles := executor.Attributes.Lookup("LOG_FILES")
	switch perFile := strings.Contains(url, fileName); {
	case !complete || perFile && !hasFiles:
		return executor.LogURLs
	case !perFile:
		return events.Properties{{Key: "log", Value: url}}
	}
	var links events.Properties
	for file := range strings.SplitSeq(files, ",") {
		links = append(links, events.Entry[string]{Key: file, Value: strings.ReplaceAll(url, fileName, file)})
	}
	return links
}
