// Package api answers Spark's REST API, /api/v1, as Spark 4.1 does.
package api

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/status"
)

// Prefix is the path under which [New]'s handler expects requests.
const Prefix = "/api/v1/"

type handler struct {
	provider apps.Provider
	logger   *slog.Logger
}

// New returns the API over provider's applications.
func New(provider apps.Provider, logger *slog.Logger) http.Handler { return handler{provider, logger} }

// A call is one request. Parameters are read first: a bad one sets err, and ends the call with no answer written.
type call struct {
	*writer
	query  url.Values
	args   []string // what the route's wildcards matched
	err    error
	opened *apps.Opened
	app    *status.App
}

// routes lists what lies under an attempt. The standard mux cannot hold them,
// because the attempt's id is optional and looks like any other word.
var routes = []struct {
	pattern string
	answer  func(*call) error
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

// A refusal is an error with its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func notFound(format string, args ...any) error {
	return refusal{http.StatusNotFound, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refusal{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var errNoRoute = notFound("no such path")

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "only GET is allowed", http.StatusMethodNotAllowed)
		return
	}
	c := &call{writer: newWriter(w), query: r.URL.Query()}
	defer c.release()
	err := h.answer(c, r)
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case err == nil:
		c.send()
	case isRefusal:
		http.Error(w, refused.message, refused.status)
	case errors.Is(err, apps.ErrForbidden):
		http.Error(w, err.Error(), http.StatusForbidden)
	case r.Context().Err() == nil:
		h.logger.Error("cannot answer", "path", r.URL.Path, "error", err)
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (h handler) answer(c *call, r *http.Request) error {
	path := strings.Split(strings.Trim(strings.TrimPrefix(r.URL.EscapedPath(), Prefix), "/"), "/")
	for i, word := range path {
		path[i], _ = url.PathUnescape(word) // EscapedPath is valid
	}
	switch {
	case len(path) == 1 && path[0] == "version":
		c.object(func() { c.text("spark", events.SparkVersion) })
		return nil
	case path[0] != "applications":
		return errNoRoute
	case len(path) == 1:
		return c.applications(h.provider.Applications(r.Context()))
	}

	id, attemptID, path := path[1], "", path[2:]
	if len(path) > 0 && !isResource(path[0]) {
		attemptID, path = path[0], path[1:]
	}
	app, err := h.provider.Application(r.Context(), id, attemptID)
	if err != nil && !errors.Is(err, apps.ErrNotFound) {
		return err
	}
	if len(path) == 0 {
		return c.oneApplication(app, id, attemptID)
	}
	noSuchApp := notFound("no such app: %s", strings.TrimSuffix(id+"/"+attemptID, "/"))
	if app == nil {
		return noSuchApp
	}
	attempt := app.Attempt(attemptID)
	if len(path) == 1 && path[0] == "logs" && (attemptID == "" || attempt != nil) {
		return h.download(c.response, r, app, attemptID)
	}
	if attempt == nil {
		return noSuchApp
	}
	for _, route := range routes {
		var ok bool
		if c.args, ok = match(route.pattern, path); !ok {
			continue
		}
		if c.opened, err = h.provider.Open(r.Context(), attempt); errors.Is(err, apps.ErrNotFound) {
			return noSuchApp
		} else if err != nil {
			return err
		}
		// While events still come, a slow client must not hold the store.
		c.streaming = c.opened.Final
		c.opened.Store.Read(func(app *status.App) {
			c.app = app
			err = route.answer(c)
		})
		return cmp.Or(c.err, err)
	}
	return errNoRoute
}
