package main

import (
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// apiRoutes are those of docs/api.md; JSON has no links to find them by. The
// server's answers fill in A, the application, S, its largest stage, and the ids.
var apiRoutes = strings.Fields(`
	/healthz /readyz /metrics /api/v1/version /api/v1/applications /api/sparklog/skipped /api/sparklog/fleet?period=all
	{A} {A}/jobs {A}/jobs?status=failed {A}/jobs/{job}
	{A}/stages {A}/stages?withSummaries=true {A}/stages?details=true {A}/stages?details=true&taskStatus=failed {A}/stages/{stage}
	{S} {S}?details=false&withSummaries=true {S}/taskSummary {S}/taskList {S}/taskList?sortBy=-runtime {S}/taskList?length=100000
	{S}/taskTable?columnNameToSort=Duration&start=0&length=20&numTasks=20
	{S}/taskTable?columnNameToSort=Host&start=0&length=20&numTasks=20&search[value]=77
	{A}/executors {A}/allexecutors {A}/allmiscellaneousprocess {A}/storage/rdd {A}/storage/rdd/{rdd} {A}/environment {A}/logs
	{A}/sql {A}/sql?length=100000 {A}/sql?length=100000&details=false&planDescription=false {A}/sql/{query}
	/api/sparklog/applications/{app}/problems /api/sparklog/applications/{app}/report /api/sparklog/applications/{app}/diff?with={app}`)

// serveOpen launches sparklog on the named log, and waits until that is open.
func (b *bench) serveOpen(name string) (s *server, app string) {
	dir, err := b.logDir(name)
	if err != nil {
		return &server{err: err}, ""
	}
	s = b.serveSparklog("", dir)
	app = s.onlyApp()
	s.firstAnswer(app)
	return s, app
}

// visit times one request. A refusal, unlike a broken server, does not end the step.
func (s *server) visit(path string, body io.Writer) (took float64, size int64, err error) {
	took, size, err = s.fetch(path, body)
	if err != nil && !errors.As(err, new(refusal)) {
		s.err = err
	}
	return took, size, err
}

// routes times the first request for each, and gives the size of a large answer.
func (b *bench) routes(name string) error {
	s, app := b.serveOpen(name)
	largest := s.largestStage(app)
	values := []string{
		"{app}", app, "{A}", apiOf(app), "{stage}", strconv.Itoa(largest.StageID),
		"{S}", fmt.Sprintf("%s/stages/%d/%d", apiOf(app), largest.StageID, largest.AttemptID),
	}
	for placeholder, path := range map[string]string{"{job}": "/jobs", "{rdd}": "/storage/rdd", "{query}": "/sql?length=1&details=false"} {
		if items := list[struct{ ID, JobID int }](s, apiOf(app)+path); len(items) > 0 {
			values = append(values, placeholder, strconv.Itoa(items[0].ID+items[0].JobID))
		}
	}
	if s.err != nil {
		return s.stop()
	}
	err := every(apiRoutes, func(route string) error {
		path := strings.NewReplacer(values...).Replace(route)
		if strings.Contains(path, "{") { // the log has no such thing
			return nil
		}
		took, size, err := s.visit(path, io.Discard)
		cell := cost{seconds: took}.String()
		if size >= 1e6 {
			cell += ", " + megabytes(float64(size))
		}
		b.byLog("API routes, the first request", "Route", "`"+route+"`", name, cell)
		return err
	})
	return errors.Join(err, s.stop())
}

var link = regexp.MustCompile(`(?:href|src)="([^"]*)"`)

// pages follows links from the list of applications, and gives each page its slowest time under any sort
// or filter. Of the links that differ only in an id or in how they combine choices, it follows the first.
func (b *bench) pages(name string) error {
	s, app := b.serveOpen(name)
	largest, history := s.largestStage(app), "/history/"+app+"/"
	queue := []string{
		"/", fmt.Sprintf("%sstages/stage/?id=%d&attempt=%d", history, largest.StageID, largest.AttemptID),
		// These are reached through forms, or only from a damaged log.
		"/?q=a", "/skipped/", history + "problems/", history + "compare/?with=" + app, history + "jobs/?q=7",
		history + "stages/?q=7", history + "SQL/?q=7",
		fmt.Sprintf("%sstages/stage/?id=%d&attempt=%d&q=7", history, largest.StageID, largest.AttemptID),
	}
	seen, slowest := map[string]bool{}, map[string]float64{}
	var failures error
	for ; len(queue) > 0 && s.err == nil; queue = queue[1:] {
		page, err := url.Parse(queue[0])
		if err != nil {
			return errors.Join(err, s.stop())
		}
		shapes := shapesOf(page, app)
		if !slices.ContainsFunc(shapes, func(shape string) bool { return !seen[shape] }) {
			continue
		}
		for _, shape := range shapes {
			seen[shape] = true
		}
		var body bytes.Buffer
		took, _, err := s.visit(queue[0], &body)
		failures, slowest[shapes[0]] = errors.Join(failures, err), max(slowest[shapes[0]], took)
		for _, match := range link.FindAllStringSubmatch(body.String(), -1) {
			next, err := page.Parse(html.UnescapeString(match[1]))
			if err == nil && next.Scheme == "" && next.Host == "" && !strings.HasPrefix(next.Path, "/api/") {
				queue = append(queue, next.RequestURI())
			}
		}
	}
	for _, page := range slices.Sorted(maps.Keys(slowest)) {
		b.byLog("Pages, the slowest request", "Page", "`"+page+"`", name, cost{seconds: slowest[page]}.String())
	}
	return errors.Join(failures, s.stop())
}

// shapesOf names a page, and then each of its choices, leaving out what is particular to one application.
func shapesOf(page *url.URL, app string) []string {
	path, query := strings.ReplaceAll(page.Path, app, "{app}"), page.Query()
	shapes := []string{path}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		shape := path + "?" + key
		if strings.HasSuffix(key, "sort") || slices.Contains([]string{"status", "outcome", "by", "period"}, key) {
			shape += "=" + strings.TrimPrefix(query.Get(key), "-")
		}
		shapes = append(shapes, shape)
	}
	return shapes
}
