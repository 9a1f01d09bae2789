package pages

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
	"github.com/sparklog/sparklog/status"
)

// An appView is a view of one attempt, whose store is held for reading.
type appView struct {
	*view
	opened  *apps.Opened
	app     *status.App
	summary facts.Summary
	life    chart.Window // from its start to its end, or to the last that is known of it
	base    string       // the address of its overview

	afterReading func() // goes on with the page once the store, and so app, is no longer held

	skews       map[*status.Stage]skew // see skewOf
	queryStages facts.QueryStages      // see stagesOfQuery
}

// appHeader stands above each page of an application.
type appHeader struct {
	Name, Href string
	Outcome    cell
	Facts      []cell
	Attempts   []link
	Tabs       []link
}

func (v *view) showApp(application *apps.Application, attempt *apps.Attempt, path string) {
	opened := v.openOrWait(attempt)
	if opened == nil {
		return
	}
	a := &appView{view: v, opened: opened, base: v.attemptURL(opened.Attempt), skews: map[*status.Stage]skew{}}
	if v.Live {
		a.base = v.page.Root
	}
	opened.Store.Read(func(app *status.App) {
		a.app = app
		a.summarize()
		a.addHeader(application, path)
		a.addBanners(path)
		appPages[path](a)
	})
	a.app = nil
	if a.afterReading != nil {
		a.afterReading()
	}
}

func (v *appView) summarize() {
	v.summary = v.opened.AtPresent(apps.Derive(v.opened, v.app, facts.Summarize))
	v.life.From, v.life.To = facts.Span(v.app)
	if v.opened.Live && v.running() {
		v.life.To = max(v.life.To, v.now.UnixMilli())
	}
	if v.life.Length() < (12 * time.Hour).Milliseconds() {
		v.clock = timeOfDay
	}
	switch {
	case v.opened.Final:
	case v.running():
		v.page.Refresh = 2 * time.Second
	case v.summary.Outcome == facts.Silent:
		v.page.Refresh = 30 * time.Second
	}
}

func (v *appView) running() bool { return v.summary.Outcome == facts.Running }

// elapsed returns how long something took, or has taken so far. It is 0 if it has not begun.
func (v *appView) elapsed(start, end int64) int64 {
	if start == 0 {
		return 0
	}
	return max(0, cmp.Or(end, v.life.To)-start)
}

// underWay is the state of work that has begun and has no end.
func (v *appView) underWay() state {
	if v.running() {
		return running
	}
	return unfinished
}

// lifeFacts begins the facts of a job, a query or a stream. began labels its start.
func (v *appView) lifeFacts(s state, began string, start, end int64) (f factList) {
	f.add("Status", s.cell())
	f.add(began, timeCell(start, dateAndTime))
	f.text("Duration", duration(v.elapsed(start, end)))
	return f
}

func (v *appView) addHeader(application *apps.Application, path string) {
	info := v.opened.Info
	header := &appHeader{
		Name:    clip(cmp.Or(info.Name, info.ID), maxLine),
		Href:    v.base,
		Outcome: outcomeState(v.summary.Outcome).cell(),
		Facts: []cell{
			textCell(info.ID), textCell(info.User), timeCell(v.life.From, dateAndTime), {Text: duration(v.life.To - v.life.From)},
		},
	}
	if info.SparkVersion != "" {
		header.Facts = append(header.Facts, textCell("Spark "+info.SparkVersion))
	}
	if strings.EqualFold(v.app.Environment.SparkProperties.Get("spark.scheduler.mode"), "FAIR") {
		header.Facts = append(header.Facts, cell{Text: "fair scheduling"})
	}
	if v.opened.Log != "" {
		header.Facts = append(header.Facts, cell{Text: "Download the log", Href: v.downloadURL(v.opened.Attempt)})
	}
	header.Facts = slices.DeleteFunc(header.Facts, cell.empty)
	header.Attempts = v.attemptLinks(application, v.opened.Attempt)

	current, _, _ := strings.Cut(path, "/")
	for _, tab := range []struct {
		title, path string
		count       int
		always      bool
	}{
		{"Overview", "", 0, true},
		{"Findings", "findings/", 0, true},
		{"Jobs", "jobs/", len(v.app.Jobs), true},
		{"Stages", "stages/", len(v.app.Stages), true},
		{"SQL", "SQL/", len(v.app.Executions), false},
		{"Streaming", "StreamingQuery/", len(v.app.Streams), false},
		{"Executors", "executors/", len(v.app.Executors), true},
		{"Storage", "storage/", len(v.app.RDDs), true},
		{"Environment", "environment/", 0, true},
		{"Compare with the previous run", "compare/", 0, !v.Live},
	} {
		here := strings.TrimSuffix(tab.path, "/") == current
		if here {
			v.page.Title = tab.title
		}
		if tab.always || tab.count > 0 || here {
			header.Tabs = append(header.Tabs, link{Text: tab.title, Href: v.base + tab.path, Count: tab.count, Current: here})
		}
	}
	v.page.App = header
}

// attemptLinks is empty for an application with only one attempt.
func (v *view) attemptLinks(application *apps.Application, current *apps.Attempt) (links []link) {
	if len(application.Attempts) == 1 {
		return nil
	}
	for _, attempt := range slices.Backward(firstOf(application.Attempts, maxLinks)) {
		text := "attempt " + clip(cmp.Or(attempt.AttemptID, "with no id"), maxWord)
		links = append(links, link{Text: text, Href: v.attemptURL(attempt), Current: attempt == current})
	}
	return links
}

func (v *appView) jobURL(id int) string { return fmt.Sprintf("%sjobs/job/?id=%d", v.base, id) }

func (v *appView) stageURL(id, attempt int) string { return v.base + facts.StageLink(id, attempt) }

func (v *appView) stageCell(id, attempt int) cell {
	return cell{Text: facts.StageNumber(id, attempt), Href: v.stageURL(id, attempt)}
}

func (v *appView) taskURL(stageID, attempt int, taskID int64) string {
	return fmt.Sprintf("%s&task=%d", v.stageURL(stageID, attempt), taskID)
}

// queryURL is empty if the log has lost the query's start.
func (v *appView) queryURL(id int64) string {
	if v.app.Execution(id) == nil {
		return ""
	}
	return v.base + facts.QueryLink(id)
}

// executorURL is empty if the log does not describe the executor.
func (v *appView) executorURL(id string) string {
	if v.app.Executor(id) == nil || len(id) > maxLine {
		return ""
	}
	return v.base + "executors/?id=" + url.QueryEscape(id)
}

func (v *appView) executorCell(id string) cell {
	return cell{Text: clip(id, maxWord), Href: v.executorURL(id)}
}

// lookUp finds what the parameter id names, with a function such as [status.App.Job]. If there is none, the page says so.
func lookUp[ID int | int64, T any](v *appView, kind string, find func(ID) *T) *T {
	id, ok := v.number("id")
	if !ok {
		v.notFound("The address needs the number of a %s, as in ?id=0.", kind)
		return nil
	}
	found := find(ID(id))
	if found == nil {
		v.notFound("This application has no %s %d.", kind, id)
	}
	return found
}
