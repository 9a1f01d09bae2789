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
var sitePages = map[string]func(*view){
	"":        applicationsPage,
	"fleet":   fleetPage,
	"skipped": skippedPage,
}

// appPages holds the pages of an application, by their path below it. Spark's are among them.
var appPages = map[string]func(*appView){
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
	v.route(path)
	if err := v.page.send(w); err != nil {
		h.Logger.Error("cannot draw a page", "path", path, "error", err)
		http.Error(w, "cannot draw this page", http.StatusInternalServerError)
	}
}

const noSuchPage = "There is no page at this address."

// route builds the page at a path.
func (v *view) route(path string) {
	switch rest, inHistory := strings.CutPrefix(path, "history/"); {
	case inHistory:
		v.routeHistory(rest)
	case v.Live && appPages[path] != nil:
		for app := range v.provider.Applications(v.ctx) {
			v.showApp(app, app.Latest(), path)
			return
		}
		v.wait("Starting")
	case sitePages[path] != nil:
		sitePages[path](v)
	default:
		v.notFound(noSuchPage)
	}
}

// routeHistory serves {app}[/{attempt}]/{page}.
func (v *view) routeHistory(path string) {
	id, path, _ := strings.Cut(path, "/")
	var attemptID string
	if appPages[path] == nil {
		if attemptID, path, _ = strings.Cut(path, "/"); appPages[path] == nil {
			v.notFound(noSuchPage)
			return
		}
	}
	id, _ = url.PathUnescape(id) // the server has checked the escapes
	attemptID, _ = url.PathUnescape(attemptID)
	app, attempt, err := apps.Resolve(v.ctx, v.provider, id, attemptID)
	switch {
	case err == nil:
		v.showApp(app, attempt, path)
	case app != nil:
		v.notFound("Application %q has no attempt or page %q.", id, attemptID)
	case errors.Is(err, apps.ErrNotFound):
		v.notFound("There is no log of an application with the id %q.", id)
	default:
		v.showError(err)
	}
}

// openTimeout is how long a request waits for a replay before it shows progress instead.
const openTimeout = 700 * time.Millisecond

// openOrWait opens an attempt. If that fails or takes too long, it makes the page show the error or the progress, and returns nil.
func (v *view) openOrWait(attempt *apps.Attempt) *apps.Opened {
	ctx, cancel := context.WithTimeout(v.ctx, openTimeout)
	defer cancel()
	opened, err := v.provider.Open(ctx, attempt)
	switch {
	case err == nil:
		return opened
	case ctx.Err() != nil:
		v.wait("Reading the log of " + clip(cmp.Or(attempt.Name, attempt.ID), maxLine))
		v.section("", &progress{v.provider.Progress(attempt), attempt.LogSize})
	default:
		v.showError(err)
	}
	return nil
}

// notFound replaces the page's content with a sentence that says what is missing.
func (v *view) notFound(format string, args ...any) {
	v.fail(http.StatusNotFound, "warn", "Not found", fmt.Sprintf(format, args...))
}

// showError replaces the page's content with an error of the provider.
func (v *view) showError(err error) {
	switch {
	case errors.Is(err, apps.ErrForbidden):
		v.fail(http.StatusForbidden, "bad", "You may not see this application", err.Error())
	case errors.Is(err, apps.ErrNotFound):
		v.notFound("%v", err)
	case errors.Is(err, apps.ErrTooLarge), errors.Is(err, apps.ErrBusy):
		v.fail(http.StatusServiceUnavailable, "bad", "The server lacks the memory for this application", err.Error())
	default:
		v.fail(http.StatusInternalServerError, "bad", "This log cannot be opened", err.Error())
		v.Logger.Warn("cannot open an application", "error", err)
	}
}

func (v *view) fail(status int, class, title, text string) {
	v.page.status, v.page.Title, v.page.Sections = status, title, nil
	home := link{Text: "Go to the front page", Href: v.page.Root}
	v.section("", &notice{Class: class, Title: title, Text: clip(text, maxParagraph), Links: []link{home}})
}
