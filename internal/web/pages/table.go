package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/web/pages/chart"
)

// A table is a block that shows one page of some rows.
type table struct {
	Headers []header
	Rows    [][]tableCell
	Empty   string // shown if there are no rows
	Range   string // "51–100 of 4,000"; empty if all fit
	Pages   []link
	Jump    *filter // to any page, if there are many
}

type header struct{ Title, Hint, Class, Href, Order string }

type tableCell struct {
	Class string
	Value cell
}

// A column says how to show and sort one field of a row.
// Rows sort by number, then by text. With neither they cannot be sorted.
type column[R any] struct {
	title, hint string
	class       string
	cell        func(R) cell
	number      func(R) int64
	text        func(R) string
	optional    bool // it is left out if no row has a value
	rising      bool // a first click sorts it upwards
	bars        bool // each number has a bar, scaled to the page's highest
}

// amountColumn leaves zeros blank, and is left out if all are.
func amountColumn[R any](title string, format func(int64) string, value func(R) int64) column[R] {
	return column[R]{title: title, class: "number", number: value, optional: true, cell: func(row R) cell {
		if n := value(row); n != 0 {
			return cell{Text: format(n)}
		}
		return cell{}
	}}
}

// barColumn is an amountColumn with a bar under each number.
func barColumn[R any](title string, format func(int64) string, value func(R) int64) column[R] {
	c := amountColumn(title, format, value)
	c.bars = true
	return c
}

func idColumn[R any](title string, id func(R) int64, href func(R) string) column[R] {
	return column[R]{title: title, class: "id", number: id, rising: true, cell: func(row R) cell {
		return cell{Text: decimal(id(row)), Href: href(row)}
	}}
}

// textColumn is left out if no row has a text.
func textColumn[R any](title string, text func(R) string) column[R] {
	return column[R]{title: title, text: text, optional: true, rising: true, cell: func(row R) cell { return textCell(text(row)) }}
}

// proseColumn wraps its text, where others cut theirs short.
func proseColumn[R any](title string, text func(R) string) column[R] {
	c := textColumn(title, text).showing(func(row R) cell { return cell{Text: clip(text(row), maxParagraph/2)} })
	c.class = "prose"
	return c
}

// titleColumn takes the width that the others leave.
func titleColumn[R any](title string, text func(R) string, show func(R) cell) column[R] {
	return column[R]{title: title, class: "title", text: text, rising: true, cell: show}
}

func errorColumn[R any](title string, text func(R) string, href func(R) string) column[R] {
	// It sorts by the line that it shows: the whole traces of all rows may not fit in memory.
	return column[R]{
		title: title, class: "title", optional: true,
		text: func(row R) string { return facts.Headline(text(row)) },
		cell: func(row R) cell { return errorCell(text(row), href(row)) },
	}
}

func timeColumn[R any](v *view, title string, millis func(R) int64) column[R] {
	return column[R]{title: title, number: millis, optional: true, cell: func(row R) cell { return timeCell(millis(row), v.clock) }}
}

func stateColumn[R any](title string, of func(R) state) column[R] {
	return column[R]{
		title:  title,
		number: func(row R) int64 { return of(row).urgency() },
		cell:   func(row R) cell { return of(row).cell() },
	}
}

// showing replaces how a column's cells look, and keeps how they sort.
func (c column[R]) showing(show func(R) cell) column[R] {
	c.cell = show
	return c
}

func (c column[R]) explained(hint string) column[R] {
	c.hint = hint
	return c
}

func (c *column[R]) hasValue(row R) bool {
	return c.number != nil && c.number(row) != 0 || c.text != nil && c.text(row) != ""
}

// tableOptions is what sets one table apart from another with the same columns.
type tableOptions struct {
	name  string // goes before its parameters, as in tasks.sort; a page's main table needs none
	sort  string // the slug of a column's title, after a minus for falling order; empty keeps the rows' order
	size  int    // rows on a page; 50 if 0
	empty string
}

func (o tableOptions) parameter(name string) string { return strings.TrimPrefix(o.name+"."+name, ".") }

// newTable shows the page of rows that the request asks for, in the order that it asks for.
func newTable[R any](v *view, options tableOptions, rows []R, columns ...column[R]) *table {
	t := &table{Empty: cmp.Or(options.empty, "Nothing matches.")}
	sortParameter, pageParameter := options.parameter("sort"), options.parameter("page")
	by, falling := sortColumn(columns, v.query.Get(sortParameter), options.sort)

	perPage := cmp.Or(options.size, 50)
	last := max(1, (len(rows)+perPage-1)/perPage)
	asked, _ := v.number(pageParameter)
	current := int(min(max(asked, 1), int64(last)))
	from, to := (current-1)*perPage, min(current*perPage, len(rows))
	if last > 1 {
		t.Range = fmt.Sprintf("%s–%s of %s", count(int64(from+1)), count(int64(to)), count(int64(len(rows))))
		t.Pages = pageLinks(current, last, func(n int) string { return v.with(pageParameter, decimal(n)) })
	}
	if last > 5 {
		t.Jump = v.newFilter(nil, field{Name: pageParameter, Label: "Page", Type: "number"})
		t.Jump.Clear = ""
	}
	shown := rows[from:to]
	if by != nil {
		shown = mapped(by.order(rows, falling, &v.lastOrder)[from:to], func(i int32) R { return rows[i] })
	}

	t.Rows = make([][]tableCell, len(shown))
	for i := range columns {
		c := &columns[i]
		if c.optional && !slices.ContainsFunc(rows, c.hasValue) {
			continue
		}
		h := header{Title: c.title, Hint: c.hint, Class: c.class}
		if c.number != nil || c.text != nil {
			next := slug(c.title)
			if c == by && !falling || c != by && !c.rising {
				next = "-" + next
			}
			h.Href = v.with(sortParameter, next, pageParameter, "")
		}
		if c == by {
			h.Order = "ascending"
			if falling {
				h.Order = "descending"
			}
		}
		t.Headers = append(t.Headers, h)
		c.fill(t.Rows, shown)
	}
	return t
}

// sortColumn returns the column that the first valid order names.
func sortColumn[R any](columns []column[R], orders ...string) (by *column[R], falling bool) {
	for _, order := range orders {
		name, falling := strings.CutPrefix(order, "-")
		for i := range columns {
			if c := &columns[i]; (c.number != nil || c.text != nil) && slug(c.title) == name {
				return c, falling
			}
		}
	}
	return nil, false
}

func (c *column[R]) fill(cells [][]tableCell, rows []R) {
	var highest int64
	if c.bars && len(rows) > 1 {
		highest = slices.Max(mapped(rows, c.number))
	}
	for i, row := range rows {
		value := c.cell(row)
		if highest > 0 {
			value.Bar = chart.Percent(max(0, share(c.number(row), highest))) / 10
		}
		cells[i] = append(cells[i], tableCell{c.class, value})
	}
}

// pageLinks leads to the first page, the last, and those near the current one.
func pageLinks(current, last int, href func(int) string) (pages []link) {
	step := func(text string, n int) {
		l := link{Text: text, Current: n == current}
		if 1 <= n && n <= last {
			l.Href = href(n)
		}
		pages = append(pages, l)
	}
	step("‹ Previous", current-1)
	previous := 0
	for _, n := range []int{1, current - 2, current - 1, current, current + 1, current + 2, last} {
		if n > previous && n <= last {
			if n > previous+1 {
				step("…", 0)
			}
			step(decimal(n), n)
			previous = n
		}
	}
	step("Next ›", current+1)
	return pages
}
