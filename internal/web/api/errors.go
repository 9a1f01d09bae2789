package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/sparklog/sparklog/internal/apps"
)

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

// fail answers with err and the status that fits it.
func (h handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	code := http.StatusInternalServerError
	switch refused, isRefusal := errors.AsType[refusal](err); {
	case isRefusal:
		code = refused.status
	case errors.Is(err, apps.ErrNotFound):
		code = http.StatusNotFound
	case errors.Is(err, apps.ErrForbidden):
		code = http.StatusForbidden
	case errors.Is(err, apps.ErrTooLarge), errors.Is(err, apps.ErrBusy):
		code = http.StatusServiceUnavailable
	case r.Context().Err() == nil: // otherwise the client has gone
		h.logger.Error("cannot answer", "path", r.URL.Path, "error", err)
	}
	http.Error(w, err.Error(), code)
}
