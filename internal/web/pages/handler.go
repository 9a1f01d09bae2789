package pages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/internal/apps"
)

// Options adjusts the pages. The zero value suits a history server.
type Options struct {
	Title           string // in the header and the browser's tab; "sparklog" if empty
	MaxApplications int    // how many finished ones the list holds, and how many others; 0 is all
	Live            bool   // the provider's one application is served at the root, as by a Spark driver
	Logger          *slog.Logger
}

// New returns the handler of every page, and of the files that pages load.
func New(provider apps.Provider, options Options) http.Handler {
	options.Title = cmp.Or(options.Title, "sparklog")
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &handler{provider: provider, Options: options}
}

type handler struct {
	provider apps.Provider
	Options
	listLength atomic.Int64             // of the last list of applications, which sizes the next
	lastOrder  atomic.Pointer[rowOrder] // of the last long table that was sorted
}

// sitePages holds the pages that are about no one application, by path.
var sitePages = map[string]func(*view) error{
	"":        applicationsPage,
	"fleet":   fleetPage,
	"skipped": skippedPage,
}

// appPages holds the pages of an application, by their path below it. Spark's are among them.
var appPages = map[string]func(*appView) error{
	"":                          overviewPage,
	"findings":                  findingsPage,
	"compare":                   comparePage,
	"jobs":                      jobsPage,
	"jobs/job":                  jobPage,
	"stages":                    stagesPage,
	"stages/pool":               stagesPage,
	"stages/stage":              stagePage,
	"storage":                   storagePage,
	"storage/rdd":               rddPage,
	"environment":               environmentPage,
	"executors":                 executorsPage,
	"SQL":                       queriesPage,
	"SQL/execution":             queryPage,
	"SQL/execution/plan":        planTextPage,
	"StreamingQuery":            streamsPage,
	"StreamingQuery/statistics": streamPage,
	"problems":                  problemsPage,
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'"

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "pages can only be read", http.StatusMethodNotAllowed)
		return
	}
	path := strings.Trim(r.URL.EscapedPath(), "/")
	if name, ok := strings.CutPrefix(path, "static/"); ok && serveAsset(w, r, name) {
		return
	}
	v := h.newView(r, path)
	if err := h.route(v, path); err != nil {
		h.showError(v, err)
	}
	if err := v.page.send(w); err != nil {
		h.Logger.Error("cannot draw a page", "path", path, "error", err)
		http.Error(w, "cannot draw this page", http.StatusInternalServerError)
	}
}

func (h *handler) route(v *view, path string) error {
	if rest, ok := strings.CutPrefix(path, "history/"); ok {
		return h.routeHistory(v, rest)
	}
	if h.Live && appPages[path] != nil {
		for app := range h.provider.Applications(v.ctx) {
			return h.show(v, app, app.Latest(), path)
		}
		v.wait("Starting", nil)
		return nil
	}
	if page := sitePages[path]; page != nil {
		return page(v)
	}
	return errNoSuchPage
}

// routeHistory serves {app}[/{attempt}]/{page}.
func (h *handler) routeHistory(v *view, path string) error {
	id, path, _ := strings.Cut(path, "/")
	var attemptID string
	if appPages[path] == nil {
		if attemptID, path, _ = strings.Cut(path, "/"); appPages[path] == nil {
			return errNoSuchPage
		}
	}
	id, _ = url.PathUnescape(id) // the server has checked the escapes
	attemptID, _ = url.PathUnescape(attemptID)
	app, attempt, err := apps.Resolve(v.ctx, h.provider, id, attemptID)
	switch {
	case err == nil:
		return h.show(v, app, attempt, path)
	case app != nil:
		return notFound("Application %q has no attempt or page %q.", id, attemptID)
	case errors.Is(err, apps.ErrNotFound):
		return notFound("There is no log of an application with the id %q.", id)
	}
	return err
}

// openTimeout is how long a request waits for a replay before it shows progress instead.
const openTimeout = 700 * time.Millisecond

func (h *handler) show(v *view, app *apps.Application, attempt *apps.Attempt, path string) error {
	opened, err := v.openOrWait(attempt)
	if opened == nil {
		return err
	}
	return v.showApp(app, opened, path)
}

// openOrWait opens an attempt. If that takes too long, it makes the page show progress and returns nil, nil.
func (v *view) openOrWait(attempt *apps.Attempt) (*apps.Opened, error) {
	ctx, cancel := context.WithTimeout(v.ctx, openTimeout)
	defer cancel()
	opened, err := v.provider.Open(ctx, attempt)
	if err != nil && ctx.Err() != nil {
		v.wait("Reading the log of "+clip(cmp.Or(attempt.Name, attempt.ID), maxLine),
			&progress{v.provider.Progress(attempt), attempt.LogSize})
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return opened, nil
}

// notFoundError is a sentence for the reader.
type notFoundError string

func (e notFoundError) Error() string { return string(e) }

func notFound(format string, args ...any) error { return notFoundError(fmt.Sprintf(format, args...)) }

const errNoSuchPage = notFoundError("There is no page at this address.")

// showError replaces a page's content with an error.
func (h *handler) showError(v *view, err error) {
	n := &notice{Class: "bad", Text: clip(err.Error(), maxParagraph), Links: []link{{Text: "Go to the front page", Href: v.page.Root}}}
	switch {
	case errors.Is(err, apps.ErrForbidden):
		v.page.status, n.Title = http.StatusForbidden, "You may not see this application"
	case errors.As(err, new(notFoundError)), errors.Is(err, apps.ErrNotFound):
		v.page.status, n.Title, n.Class = http.StatusNotFound, "Not found", "warn"
	case errors.Is(err, apps.ErrTooLarge), errors.Is(err, apps.ErrBusy):
		v.page.status, n.Title = http.StatusServiceUnavailable, "The server lacks the memory for this application"
	default:
		v.page.status, n.Title = http.StatusInternalServerError, "This log cannot be opened"
		h.Logger.Warn("cannot open an application", "error", err)
	}
	v.page.Title, v.page.Sections = n.Title, nil
	v.section("", n)
}
