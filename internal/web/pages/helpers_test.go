package pages_test

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/html"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/web/pages"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

const sampleLogs = "../../../testdata/logs"

var quiet = slog.New(slog.DiscardHandler)

// serveLogs starts a history server, and waits until it has listed a directory.
func serveLogs(t testing.TB, dir string) http.Handler {
	t.Helper()
	server, err := historyserver.New(t.Context(), historyserver.Config{Sources: []string{dir}, Logger: quiet})
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, server.Close()) })
	<-server.Listed()
	return server
}

// fakeProvider is a provider of applications that are already open.
type fakeProvider struct {
	list    []*apps.Application
	opened  map[*apps.Attempt]*apps.Opened
	skipped []eventlog.Skipped
	refuse  func(context.Context) error // is asked before each opening, if set
}

func (s *fakeProvider) Applications(context.Context) iter.Seq[*apps.Application] {
	return slices.Values(s.list)
}
func (s *fakeProvider) Progress(*apps.Attempt) float64             { return 0.42 }
func (s *fakeProvider) Skipped(context.Context) []eventlog.Skipped { return s.skipped }
func (s *fakeProvider) WriteLogs(context.Context, io.Writer, []*apps.Attempt) error {
	return nil
}

func (s *fakeProvider) Application(_ context.Context, id, _ string) (*apps.Application, error) {
	if i := slices.IndexFunc(s.list, func(a *apps.Application) bool { return a.ID == id }); i >= 0 {
		return s.list[i], nil
	}
	return nil, apps.ErrNotFound
}

func (s *fakeProvider) Open(ctx context.Context, attempt *apps.Attempt) (*apps.Opened, error) {
	if s.refuse != nil {
		if err := s.refuse(ctx); err != nil {
			return nil, err
		}
	}
	return s.opened[attempt], nil
}

// add lists a store as the latest attempt of its application.
func (s *fakeProvider) add(store *status.AppStatusStore) *apps.Opened {
	attempt := &apps.Attempt{}
	store.Read(func(app *status.App) {
		attempt.Info, attempt.Completed, attempt.Summary = app.Info, app.EndTime > 0, new(facts.Summarize(app))
	})
	app, err := s.Application(context.Background(), attempt.ID, "")
	if err != nil {
		app = &apps.Application{ID: attempt.ID}
		s.list = append(s.list, app)
	}
	app.Attempts = slices.Insert(app.Attempts, 0, attempt)
	if s.opened == nil {
		s.opened = map[*apps.Attempt]*apps.Opened{}
	}
	s.opened[attempt] = &apps.Opened{Attempt: attempt, Store: store, Final: attempt.Completed, Derived: new(apps.Derived)}
	return s.opened[attempt]
}

func (s *fakeProvider) handler() http.Handler { return pages.New(s, pages.Options{Logger: quiet}) }

func storeOf(all ...events.Event) *status.AppStatusStore {
	store := status.NewStore()
	listener := status.NewListener(store)
	for _, event := range all {
		listener.OnEvent(event)
	}
	return store
}

func providerOf(all ...events.Event) *fakeProvider {
	s := &fakeProvider{}
	s.add(storeOf(all...))
	return s
}

func replayed(dir string) (*fakeProvider, error) {
	ctx, s := context.Background(), &fakeProvider{}
	source, err := eventlog.OpenSource(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	logs, _, err := source.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, log := range logs {
		store := status.NewStore()
		damage, err := replay.Log(ctx, log, status.NewListener(store))
		if err != nil {
			return nil, err
		}
		s.add(store).Damage = damage
	}
	return s, nil
}

var replayedSamples = sync.OnceValues(func() (*fakeProvider, error) { return replayed(sampleLogs) })

func samples(t testing.TB) *fakeProvider {
	t.Helper()
	s, err := replayedSamples()
	testkit.Check(t, err)
	return s
}

// A document is an answer, parsed.
type document struct {
	*httptest.ResponseRecorder
	address string
	root    *html.Node
}

func get(t testing.TB, handler http.Handler, address string) document {
	t.Helper()
	d := document{ResponseRecorder: httptest.NewRecorder(), address: address}
	handler.ServeHTTP(d.ResponseRecorder, httptest.NewRequest(http.MethodGet, address, nil))
	markup := d.Body.String()
	if !strings.HasPrefix(d.Header().Get("Content-Type"), "text/html") {
		markup = ""
	}
	var err error
	d.root, err = html.Parse(strings.NewReader(markup))
	testkit.Check(t, err)
	return d
}

// open fails unless the address leads to a page.
func open(t testing.TB, handler http.Handler, address string) document {
	t.Helper()
	d := get(t, handler, address)
	for d.Code == http.StatusAccepted { // each try has waited for the replay
		d = get(t, handler, address)
	}
	if d.Code != http.StatusOK {
		t.Fatalf("%s: status %d: %.300s", address, d.Code, textOf(d.root))
	}
	return d
}

func elements(root *html.Node, tag string) (found []*html.Node) {
	for node := range root.Descendants() {
		if node.Type == html.ElementNode && (tag == "*" || node.Data == tag) {
			found = append(found, node)
		}
	}
	return found
}

func attribute(node *html.Node, name string) string {
	if i := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return node.Attr[i].Val
	}
	return ""
}

// textOf puts one space between the words of different elements.
func textOf(root *html.Node) string {
	var words []string
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}

func (d document) says(t testing.TB, phrases ...string) {
	t.Helper()
	text := textOf(d.root)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s does not say %q, but: %.1500s", d.address, phrase, text)
		}
	}
}

// column returns the texts under the first header with a title.
func (d document) column(title string) (texts []string) {
	for _, table := range elements(d.root, "table") {
		if i := slices.IndexFunc(elements(table, "th"), func(th *html.Node) bool { return textOf(th) == title }); i >= 0 {
			for _, row := range elements(table, "tr")[1:] {
				texts = append(texts, textOf(elements(row, "td")[i]))
			}
			return texts
		}
	}
	return nil
}

func (d document) withClass(class string) (texts []string) {
	for _, node := range elements(d.root, "*") {
		if slices.Contains(strings.Fields(attribute(node, "class")), class) {
			texts = append(texts, textOf(node))
		}
	}
	return texts
}

func (d document) resolve(t testing.TB, reference string) *url.URL {
	t.Helper()
	base, err := url.Parse(d.address)
	testkit.Check(t, err)
	target, err := base.Parse(reference)
	testkit.Check(t, err)
	target.Fragment, target.RawQuery = "", target.Query().Encode()
	return target
}

// link returns the address of the first link with a text.
func (d document) link(t testing.TB, text string) string {
	t.Helper()
	for _, a := range elements(d.root, "a") {
		if textOf(a) == text {
			return d.resolve(t, attribute(a, "href")).String()
		}
	}
	t.Fatalf("%s has no link %q", d.address, text)
	return ""
}

// subject is the address of a page without what the reader chose on it.
func subject(u *url.URL) string {
	query := u.Query()
	for name := range query {
		if name != "id" && name != "attempt" {
			query.Del(name)
		}
	}
	return strings.TrimSuffix(u.EscapedPath()+"?"+query.Encode(), "?")
}

// crawl opens every page that links lead to, and tries each kind of control once on each kind of page.
func crawl(t testing.TB, handler http.Handler, start string, visit func(document)) {
	t.Helper()
	seen := map[string]bool{start: true}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		d := open(t, handler, queue[0])
		visit(d)
		here := d.resolve(t, "")
		for _, node := range elements(d.root, "*") {
			reference := attribute(node, "href") + attribute(node, "src")
			target := d.resolve(t, reference)
			if reference == "" || target.Scheme != "" {
				continue
			}
			key := subject(target)
			if key != target.String() && !strings.Contains(key, "/static/") {
				if subject(here) != d.address && !strings.HasSuffix(key, "/") && target.Query().Get("page") == "" {
					continue
				}
				key = control(here, target)
			}
			if !seen[key] {
				seen[key], queue = true, append(queue, target.String())
			}
		}
	}
}

// control names the kind of choice that a link makes. Every page of a list is a kind of its own.
func control(from, to *url.URL) string {
	parts := strings.Split(to.EscapedPath(), "/")
	kind := []string{parts[len(parts)-2]}
	for name, values := range to.Query() {
		switch {
		case name == "page" && len(to.Query()) == 1:
			return to.String()
		case from.Query().Get(name) == values[0]:
		case strings.HasSuffix(name, "sort"), strings.HasSuffix(name, "status"), name == "histogram":
			kind = append(kind, name+"="+strings.TrimPrefix(values[0], "-"))
		default:
			kind = append(kind, name)
		}
	}
	slices.Sort(kind)
	return strings.Join(kind, " ")
}
