// Package api serves Spark's REST API under /api/v1, as Spark 4.1 does, and sparklog's own under /api/sparklog.
package api

import (
	"errors"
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

// A call is one request. Parameters are read first: a bad one rejects the call, which then writes nothing.
type call struct {
	*writer
	query  url.Values
	args   []string // what the route's wildcards matched
	err    error    // why the call was rejected
	opened *apps.Opened
	app    *status.App
	pause  func() // sends what is buffered while the store is released; nil if no more events will come
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		h.fail(w, r, statusError{http.StatusMethodNotAllowed, "only GET is allowed"})
		return
	}
	c := &call{writer: newWriter(w), query: r.URL.Query()}
	defer c.release()
	if err := h.answer(c, r); err != nil {
		h.fail(w, r, err)
		return
	}
	c.send()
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
		c.applications(h.provider.Applications(r.Context()))
		return c.err
	}

	id, attemptID, path := path[1], "", path[2:]
	if len(path) > 0 && !isResource(path[0]) {
		attemptID, path = path[0], path[1:]
	}
	app, attempt, err := apps.Resolve(r.Context(), h.provider, id, attemptID)
	if err != nil && !errors.Is(err, apps.ErrNotFound) {
		return err
	}
	if len(path) == 0 {
		return c.oneApplication(app, attempt, id, attemptID)
	}
	noSuchApp := notFound("no such app: %s", strings.TrimSuffix(id+"/"+attemptID, "/"))
	switch isDownload := len(path) == 1 && path[0] == "logs"; {
	case attempt == nil:
		return noSuchApp
	case isDownload && attemptID == "":
		return h.download(c.response, r, id, app.Attempts)
	case isDownload:
		return h.download(c.response, r, id+"-"+attemptID, []*apps.Attempt{attempt})
	case attemptID == "": // Spark's API does not take the latest attempt for granted
		attempt = app.Attempt("")
		if attempt == nil {
			return noSuchApp
		}
	}
	for _, route := range routes {
		var ok bool
		if c.args, ok = match(route.pattern, path); !ok {
			continue
		}
		c.opened, err = h.provider.Open(r.Context(), attempt)
		if errors.Is(err, apps.ErrNotFound) {
			return noSuchApp
		} else if err != nil {
			return err
		}
		c.stream(route.answer)
		return c.err
	}
	return errNoRoute
}
