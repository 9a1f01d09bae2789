package pages

import (
	"bytes"
	"embed"
	"fmt"
	"hash/fnv"
	"html/template"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

//go:embed templates static
var files embed.FS

// A page is what the layout template draws.
type page struct {
	Site, Title string
	Heading     string // above the sections; an application's tabs have none
	Root        string // ends in a slash
	Nav         []link
	App         *appHeader
	Banners     []*notice
	Sections    []*section
	Refresh     time.Duration // until the script asks again; 0 is never

	status int
	plain  *string // is sent as text, in place of all the rest
}

// A section is a titled part of a page.
type section struct {
	ID, Title, Note string
	Class           string // side by side stand "half" and "half", "larger" and "smaller", "wide" and "narrow"
	Folded          bool
	Close           string // the address of the page without it
	Blocks          []block
}

// A block is a part of a section.
type block interface {
	Template() string // the name of the template that draws it
}

func (breakdown) Template() string  { return "breakdown" }
func (*drawing) Template() string   { return "drawing" }
func (factList) Template() string   { return "factList" }
func (*filter) Template() string    { return "filter" }
func (*finding) Template() string   { return "finding" }
func (links) Template() string      { return "links" }
func (*listing) Template() string   { return "listing" }
func (*notice) Template() string    { return "notice" }
func (*progress) Template() string  { return "progress" }
func (remark) Template() string     { return "remark" }
func (subheading) Template() string { return "subheading" }
func (*table) Template() string     { return "table" }
func (tiles) Template() string      { return "tiles" }
func (*timeline) Template() string  { return "timeline" }

// templates is parsed on first use, to keep it out of the server's start-up.
var templates = sync.OnceValue(func() *template.Template {
	all := template.New("")
	all.Funcs(template.FuncMap{
		"draw": func(b block) (template.HTML, error) {
			var markup strings.Builder
			err := all.ExecuteTemplate(&markup, b.Template(), b)
			return template.HTML(markup.String()), err
		},
		"asset":    func(name string) string { return "static/" + name + "?v=" + assetVersion() },
		"lineY":    func(i int) int { return 37 + 16*i },
		"count":    func(n int) string { return count(int64(n)) },
		"maxLevel": func(levels []chart.Tick) string { return levels[len(levels)-1].Label },
	})
	return template.Must(all.ParseFS(files, "templates/*.html"))
})

// Waiting reports whether the page only stands in for one that is not ready.
func (p *page) Waiting() bool { return p.status == http.StatusAccepted }

func (p *page) send(w http.ResponseWriter) error {
	var body bytes.Buffer
	contentType := "text/html; charset=utf-8"
	if p.plain != nil {
		contentType = "text/plain; charset=utf-8"
		body.WriteString(*p.plain)
	} else if err := templates().ExecuteTemplate(&body, "page", p); err != nil {
		return err
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.Header().Set("Cache-Control", "private, no-cache")
	w.WriteHeader(p.status)
	_, _ = body.WriteTo(w) // if the reader has left, there is nobody to tell
	return nil
}

// assetVersion changes with any static file, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	hash := fnv.New64a()
	names, _ := fs.Glob(files, "static/*") // embedded files cannot fail
	for _, name := range names {
		data, _ := files.ReadFile(name)
		hash.Write(data)
	}
	return fmt.Sprintf("%x", hash.Sum64())
})

// serveAsset reports whether there is such a file.
func serveAsset(w http.ResponseWriter, r *http.Request, name string) bool {
	data, err := files.ReadFile("static/" + name)
	if err == nil {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	}
	return err == nil
}
