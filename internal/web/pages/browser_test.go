package pages_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/web"
	"github.com/sparklog/sparklog/status"
)

// thorough is set by .ci/browser. A browser is then required, and visits every page rather than one of each kind.
var thorough = os.Getenv("SPARKLOG_BROWSER") != ""

// browserTimeout bounds each step, on a machine that runs every other package's tests too.
const browserTimeout = 2 * time.Minute

// A tab is a headless browser at the width of a small laptop. Its test fails on
// any console error, failed request, or request to another server.
type tab struct {
	*testing.T
	ctx    context.Context
	origin string
}

func newTab(t *testing.T, handler http.Handler) *tab {
	t.Helper()
	var program string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			program = path
		}
	}
	if program == "" && thorough {
		t.Fatal("no Chromium on PATH")
	} else if program == "" {
		t.Skip("no Chromium on PATH")
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)

	// The sandbox does not start for root, as in most containers.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program),
		chromedp.NoSandbox, chromedp.WSURLReadTimeout(browserTimeout))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &tab{t, ctx, server.URL}

	var mu sync.Mutex
	var faults []string
	testkit.Check(t, chromedp.Listen(ctx, func(event any) {
		if fault := b.faultIn(event); fault != "" {
			mu.Lock()
			defer mu.Unlock()
			faults = append(faults, fault)
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b *tab) faultIn(event any) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return fmt.Sprintf("exception: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	case *runtime.EventConsoleAPICalled:
		return fmt.Sprint("the script called console.", e.Type)
	case *cdplog.EventEntryAdded:
		if e.Entry.Level == "error" || e.Entry.Level == "warning" {
			return fmt.Sprintf("console: %s at %s", e.Entry.Text, e.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		// The browser's own controls have pictures in data: addresses.
		if !hasAnyPrefix(e.Request.URL, b.origin+"/", "data:") {
			return "a request to " + e.Request.URL
		}
	case *network.EventResponseReceived:
		if e.Response.Status >= http.StatusBadRequest {
			return fmt.Sprintf("status %d from %s", e.Response.Status, e.Response.URL)
		}
	case *network.EventLoadingFailed:
		if !e.Canceled {
			return "a request failed: " + e.ErrorText
		}
	}
	return ""
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserTimeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	testkit.Check(b, err)
	return result
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	run(b, chromedp.Steps(actions...))
}

func (b *tab) visit(address string) {
	b.Helper()
	b.do(chromedp.Navigate(b.origin + address))
}

// await waits until a JavaScript expression is true. In it, $ selects an element.
// An error counts as false: the element may not have come yet, or the browser may be between two pages.
func (b *tab) await(condition string) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, browserTimeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if holds, err := chromedp.Run(ctx, script[bool]("Boolean("+condition+")")); err == nil && holds {
			return
		}
	}
	if !b.holds(condition) {
		b.Fatalf("at %s, it is never true that %s", run(b, chromedp.Location()), condition)
	}
}

func (b *tab) holds(condition string) bool { return evaluate[bool](b, "Boolean("+condition+")") }

func evaluate[T any](b *tab, expression string) T {
	b.Helper()
	return run(b, script[T](expression))
}

func script[T any](expression string) chromedp.Action[T] {
	return chromedp.Evaluate[T]("($ => " + expression + ")(s => document.querySelector(s))")
}

// point scrolls to an element, and returns the place that is a share of the way across it.
func (b *tab) point(selector string, across float64) (x, y float64) {
	b.Helper()
	place := evaluate[[]float64](b, fmt.Sprintf(`{
		$(%q).scrollIntoView({block: "center", inline: "center"});
		const box = $(%[1]q).getBoundingClientRect();
		return [box.left + %v * box.width, box.top + box.height / 2];
	}`, selector, across))
	return place[0], place[1]
}

func (b *tab) click(selector string) {
	b.Helper()
	b.do(chromedp.MouseClickXY(b.point(selector, 0.5)))
}

// search presses the slash, as one event like a real key's, and types.
func (b *tab) search(words string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	testkit.Check(b, err)
	b.do(chromedp.KeyEvent(words))
}

func (b *tab) drag(selector string, from, to, down float64) {
	b.Helper()
	x1, y := b.point(selector, from)
	x2, _ := b.point(selector, to)
	b.do(chromedp.DragAndDropXY(x1, y, x2, y+down))
}

// walk checks every link, and shows the pages that they lead to, with a subtest for each application.
func (b *tab) walk(handler http.Handler, check func(address string)) (addresses []string) {
	seen, byApp := map[string]bool{}, map[string][]string{}
	crawl(b, handler, "/", func(d document) {
		if kind := kindOf(d.address); strings.HasPrefix(d.Header().Get("Content-Type"), "text/html") && (thorough || !seen[kind]) {
			app := "site"
			if rest, ok := strings.CutPrefix(d.address, "/history/"); ok {
				app, _, _ = strings.Cut(rest, "/")
			}
			seen[kind], byApp[app], addresses = true, append(byApp[app], d.address), append(addresses, d.address)
		}
	})
	for _, app := range slices.Sorted(maps.Keys(byApp)) {
		b.step(app, func() {
			for _, address := range byApp[app] {
				b.visit(address)
				check(address)
			}
			b.Logf("%d pages", len(byApp[app]))
		})
	}
	return addresses
}

// step is a subtest in the same tab.
func (b *tab) step(name string, f func()) {
	outer := b.T
	outer.Run(name, func(t *testing.T) {
		b.T = t
		f()
	})
	b.T = outer
}

func TestBrowserWalksEveryPage(t *testing.T) {
	handler := serveLogs(t, sampleLogs)
	b := newTab(t, handler)
	walked := b.walk(handler, func(address string) {
		if !b.holds(`$(".script main").innerText && document.documentElement.scrollWidth <= innerWidth`) {
			b.Errorf("%s is blank, lacks its script, or is wider than the window", address)
		}
	})
	for _, address := range everyPage(samples(t)) {
		if thorough && !slices.Contains(walked, address) {
			t.Errorf("the walk leaves out %s", address)
		}
	}
}

func TestBrowserRunsNoScriptFromALog(t *testing.T) {
	handler := serveLogs(t, logsWithMarkup(t))
	b := newTab(t, handler)
	// Without the policy, so that it is the escaping that is tested.
	_, err := chromedp.Call(b.ctx, page.SetBypassCSP, page.SetBypassCSPParams{Enabled: true})
	testkit.Check(t, err)
	_, err = chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument,
		page.AddScriptToEvaluateOnNewDocumentParams{Source: `window.runs = 0; window.ran = () => runs++`})
	testkit.Check(t, err)
	b.walk(handler, func(address string) {
		run(b, chromedp.Evaluate[bool](`new Promise(done => load(() => done(true)))`, chromedp.EvalAwaitPromise)) // an update in place too
		if !b.holds(`runs === 0 && document.scripts.length === 1 && document.images.length === 1`) {
			b.Errorf("%s ran or loaded something from the log", address)
		}
	})
}

func TestBrowserFollowsARunningApplication(t *testing.T) {
	store, s := status.NewStore(), newStory("live").job(0, 1, 5, 6)
	listener := status.NewListener(store)
	happen := func() {
		for _, event := range s.events {
			listener.OnEvent(event)
		}
		s.events = nil
	}
	happen()
	b := newTab(t, web.Live(store, web.Options{Logger: quiet}))
	b.visit("/jobs/")
	b.click("summary")
	b.search("count")
	b.await(`location.search === "?q=count"`)

	s.job(1, 1, 7).end()
	happen()
	b.await(`$("tbody").rows.length === 2 && $(".app .state").innerText === "succeeded"`)
	b.await(`$("details").open && document.activeElement.value === "count"`)
}

func TestBrowserShowsProgressUntilTheLogIsRead(t *testing.T) {
	var read atomic.Bool
	s := providerOf(newStory("a").job(0, 1, 5).end()...)
	s.refuse = func(ctx context.Context) error {
		if read.Load() {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}
	b := newTab(t, s.handler())
	b.visit("/history/a/jobs/")
	b.await(`$("progress").value === 0.42`)
	read.Store(true)
	b.await(`$("tbody")?.innerText.includes("job0.go") && document.title.startsWith("Jobs")`)
}

func TestBrowserControls(t *testing.T) {
	b := newTab(t, behindProxy("/spark", samples(t)))
	const app, firstCell = "/spark" + sqlApp, `$("td")?.innerText`

	b.step("sorting and filtering by keyboard go into the address", func() {
		b.visit(app + "jobs/")
		b.do(chromedp.Focus(`a[href="?sort=-duration"]`), chromedp.KeyEvent(kb.Enter))
		b.await(firstCell + ` === "0" && document.activeElement.innerText === "Duration"`)
		b.search("zerodiv")
		b.await(firstCell + ` === "20" && location.search === "?q=zerodiv&sort=-duration"`)
		b.do(chromedp.Reload())
		b.await(firstCell + ` === "20" && $("input[name=q]").value === "zerodiv"`)
		b.click(`.filter > a`)
		b.await(firstCell + ` === "0" && $("input[name=q]").value === ""`)
		b.holds(`history.back()`)
		b.await(firstCell + ` === "20" && $("input[name=q]").value === "zerodiv"`)
	})

	b.step("a plan pans, zooms and shows the chosen operator", func() {
		b.visit(app + "SQL/execution/?id=3")
		const width, top = `$(".viewport > svg").getBoundingClientRect().width`, `$(".viewport").scrollTop`
		before := evaluate[float64](b, width)
		b.do(chromedp.Focus(".viewport"), chromedp.KeyEvent("+"))
		b.await(fmt.Sprintf("Math.abs(%s - 1.25 * %v) < 1", width, before))
		before = evaluate[float64](b, top)
		b.drag(".viewport", 0.5, 0.5, 100)
		b.await(fmt.Sprintf(`Math.abs(%s + 100 - %v) < 2 && location.search === "?id=3"`, top, before))
		b.click("[data-action=fit]")
		b.await(`$(".viewport").scrollHeight <= $(".viewport").offsetHeight + 1`)
		before = evaluate[float64](b, width)
		b.click(".box")
		b.await(fmt.Sprintf(`$("#operator h2").innerText === "AdaptiveSparkPlan" && %s === %v`, width, before))
	})

	b.step("dragging across a timeline zooms in", func() {
		b.visit(app)
		const length = `($(".tracks").dataset.to - $(".tracks").dataset.from)`
		whole := evaluate[float64](b, length)
		b.drag(".track > svg", 0.5, 0.75, 0)
		b.await(fmt.Sprintf(`Math.abs(%s / %v - 0.25) < 0.01 && location.search.startsWith("?from=")`, length, whole))
		b.click(".track .ok > rect")
		b.await(`location.pathname.endsWith("/execution/")`)
	})

	b.step("a task opens from the table", func() {
		b.visit(app + "stages/stage/?id=33")
		b.click(`#tasks a.error`)
		b.await(`$("#task pre")?.innerText.includes("ZeroDivisionError") && $("#task").getBoundingClientRect().top >= 0`)
		b.click(".close")
		b.await(`!$("#task") && $("#tasks")`)
	})

	b.step("times and days are the reader's", func() {
		_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Pacific/Auckland"})
		testkit.Check(b, err)
		b.visit(app)
		b.await(`$(".app time").innerText === "2027-01-03 02:22:24" && $(".axis text").textContent === "02:22:30"`)
		b.visit("/spark/?q=streaming")
		b.holds(`($("[name=from]").value = "2027-01-03", $("form").requestSubmit())`)
		b.await(`location.search.includes("zone=Pacific%2FAuckland") && $(".filter > a").href.includes("?") && ` +
			firstCell + `.startsWith("streaming")`)
	})

	b.step("the theme follows the system until it is chosen", func() {
		const dark = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
			emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
		testkit.Check(b, err)
		b.await(dark)
		b.click("[data-action=theme]")
		b.visit(app)
		b.await("!(" + dark + ")")
	})
}
