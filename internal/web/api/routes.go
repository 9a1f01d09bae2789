package api

import (
	"strings"
)

// routes lists what lies under an attempt. The standard mux cannot hold them,
// because the attempt's id is optional and looks like any other word.
var routes = []struct {
	pattern string
	answer  func(*call)
}{
	{"jobs", (*call).jobs},
	{"jobs/*", (*call).oneJob},
	{"stages", (*call).stages},
	{"stages/*", (*call).stageAttempts},
	{"stages/*/*", (*call).oneStage},
	{"stages/*/*/taskSummary", (*call).taskSummary},
	{"stages/*/*/taskList", (*call).taskList},
	{"stages/*/*/taskTable", (*call).taskTable},
	{"executors", (*call).activeExecutors},
	{"executors/*/threads", (*call).executorThreads},
	{"threads", (*call).taskThreads},
	{"allexecutors", (*call).allExecutors},
	{"allmiscellaneousprocess", (*call).processes},
	{"storage/rdd", (*call).rdds},
	{"storage/rdd/*", (*call).oneRDD},
	{"environment", (*call).environment},
	{"sql", (*call).executions},
	{"sql/*", (*call).oneExecution},
	{"streaming/*", (*call).dstreams},
	{"streaming/*/*", (*call).dstreams},
	{"streaming/batches/*/operations", (*call).dstreams},
	{"streaming/batches/*/operations/*", (*call).dstreams},
}

func isResource(word string) bool {
	for _, route := range routes {
		if first, _, _ := strings.Cut(route.pattern, "/"); first == word {
			return true
		}
	}
	return word == "logs"
}

func match(pattern string, path []string) (args []string, ok bool) {
	for word := range strings.SplitSeq(pattern, "/") {
		if len(path) == 0 || word != "*" && word != path[0] {
			return nil, false
		}
		if word == "*" {
			args = append(args, path[0])
		}
		path = path[1:]
	}
	return args, len(path) == 0
}

// dstreams answers 404 for the old streaming API, as Spark's server does: their events are never logged.
func (c *call) dstreams() { c.reject(notFound("no streaming listener attached to %s", c.app.Name)) }
