package pages

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/text/format"
)

// A view is one request, and the page that is being built for it.
type view struct {
	*handler
	ctx   context.Context
	query url.Values
	now   time.Time
	clock string // the layout of times in tables
	page  page
}

func (h *handler) newView(r *http.Request, path string) *view {
	v := &view{handler: h, ctx: r.Context(), query: r.URL.Query(), now: time.Now(), clock: dateAndTime}
	v.page = page{Site: h.Title, Root: apps.BasePath(v.ctx) + "/", status: http.StatusOK}
	if !h.Live {
		v.page.Nav = []link{
			{Text: "Applications", Href: v.page.Root, Current: path == ""},
			{Text: "Fleet", Href: v.page.Root + "fleet/", Current: path == "fleet"},
			{Text: "Skipped and damaged", Href: v.page.Root + "skipped/", Current: path == "skipped"},
		}
	}
	return v
}

// heading names the page.
func (v *view) heading(text string) { v.page.Title, v.page.Heading = text, text }

// section adds a section to the page. Its title may be empty.
func (v *view) section(title string, blocks ...block) *section {
	s := &section{ID: slug(title), Title: title, Blocks: blocks}
	v.page.Sections = append(v.page.Sections, s)
	return s
}

// foldedText adds a section that opens to show a long text, unless there is none.
func (v *view) foldedText(title, text string) {
	if text != "" {
		v.section(title, newListing(text)).Folded = true
	}
}

// wholeDescription adds a description of which a heading shows only a part.
func (v *view) wholeDescription(text string) {
	if shortTitle(text) != text {
		v.foldedText("Description", text)
	}
}

// addFailure adds the error that something failed with.
func (v *view) addFailure(text string) { v.section("", errorNotice(facts.Headline(text), text)) }

// wait makes the page one that asks again until the real one is ready.
func (v *view) wait(heading string) {
	v.heading(heading)
	v.page.status, v.page.Refresh = http.StatusAccepted, 200*time.Millisecond
}

// with returns a link to this page with some parameters changed, given as names
// and values. An empty value removes one. The script follows such links in place.
func (v *view) with(changes ...string) string {
	query := maps.Clone(v.query)
	for i := 0; i < len(changes); i += 2 {
		query.Del(changes[i])
		if changes[i+1] != "" {
			query.Set(changes[i], changes[i+1])
		}
	}
	return "?" + query.Encode()
}

// number returns a parameter if it is an integer.
func (v *view) number(name string) (int64, bool) {
	n, err := strconv.ParseInt(v.query.Get(name), 10, 64)
	return n, err == nil
}

// attemptURL returns the address of an attempt's overview, which ends in a slash.
func (v *view) attemptURL(attempt *apps.Attempt) string {
	return v.page.Root + "history/" + attemptPath(attempt) + "/"
}

func (v *view) downloadURL(attempt *apps.Attempt) string {
	return v.page.Root + "api/v1/applications/" + attemptPath(attempt) + "/logs"
}

func attemptPath(attempt *apps.Attempt) string {
	return format.Attempt(url.PathEscape(attempt.ID), url.PathEscape(attempt.AttemptID))
}
