package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/sparklog/sparklog/internal/apps"
)

// A statusError is an error with its HTTP status.
type statusError struct {
	status  int
	message string
}

func (r statusError) Error() string { return r.message }

func notFound(format string, args ...any) error {
	return statusError{http.StatusNotFound, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return statusError{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

var errNoRoute = notFound("no such path")

// statusOf returns the HTTP status for an error.
func statusOf(err error) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	switch {
	case errors.Is(err, apps.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, apps.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, apps.ErrTooLarge), errors.Is(err, apps.ErrBusy):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// fail answers with err. Every error of both APIs is sent from here.
func (h handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	code := statusOf(err)
	if code == http.StatusInternalServerError && r.Context().Err() == nil { // otherwise the client has gone
		h.logger.Error("cannot answer", "path", r.URL.Path, "error", err)
	}
	http.Error(w, err.Error(), code)
}
