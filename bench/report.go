package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sparklog/sparklog/internal/text/format"
)

// A report gathers tables and notes, in the order in which they first appear.
type report struct {
	tables []*table
	notes  []string
}

type table struct {
	title   string
	columns []string // the first is over the rows' names
	rows    []*row
}

type row struct {
	table *table
	cells map[string]string
	news  []string // the columns set since the last call of progress
}

// row finds or adds a row. corner is the title of the table's first column.
func (r *report) row(title, corner, name string) *row {
	t := findOrAdd(&r.tables, func(t *table) bool { return t.title == title }, &table{title: title, columns: []string{corner}})
	return findOrAdd(&t.rows, func(r *row) bool { return r.cells[corner] == name }, &row{table: t, cells: map[string]string{corner: name}})
}

func (r *row) set(column, text string) *row {
	findOrAdd(&r.table.columns, func(c string) bool { return c == column }, column)
	findOrAdd(&r.news, func(c string) bool { return c == column }, column)
	r.cells[column] = text
	return r
}

// byLog fills a cell of a table that has a column for each log. Fresh and 10x logs get tables of their own.
func (r *report) byLog(title, corner, name, log, text string) {
	if strings.HasPrefix(log, "fresh-") {
		title += ": fresh logs"
	} else if strings.HasSuffix(log, "-10x") {
		title += ": 10x logs"
	}
	r.row(title, corner, name).set(log, text)
}

func (r *report) note(text string) {
	findOrAdd(&r.notes, func(n string) bool { return n == text }, text)
}

func findOrAdd[T any](list *[]T, is func(T) bool, otherwise T) T {
	if i := slices.IndexFunc(*list, is); i >= 0 {
		return (*list)[i]
	}
	*list = append(*list, otherwise)
	return otherwise
}

// progress prints the figures that are new, because a table is whole only at the end of a long run.
func (r *report) progress(w io.Writer) {
	for _, t := range r.tables {
		for _, row := range t.rows {
			text := "  " + row.cells[t.columns[0]]
			for _, column := range row.news {
				if cell := row.cells[column]; cell != "" {
					text += " | " + column + ": " + cell
				}
			}
			if row.news != nil {
				fmt.Fprintln(w, text)
			}
			row.news = nil
		}
	}
}

func (r *report) print(w io.Writer) {
	for _, t := range r.tables {
		fmt.Fprintf(w, "## %s\n\n| %s |\n|%s\n", t.title, strings.Join(t.columns, " | "), strings.Repeat("---|", len(t.columns)))
		for _, row := range t.rows {
			for _, column := range t.columns {
				fmt.Fprintf(w, "| %s ", row.cells[column])
			}
			fmt.Fprintln(w, "|")
		}
		fmt.Fprintln(w)
	}
	for _, note := range r.notes {
		fmt.Fprintln(w, "-", note)
	}
}

// A unit prints a figure. Throughout, a figure of zero is one that was not measured.
type unit func(float64) string

func (u unit) of(figure float64) string {
	if figure == 0 {
		return ""
	}
	return u(figure)
}

func seconds(s float64) string {
	switch {
	case s < 1e-6:
		return digits(s*1e9) + " ns"
	case s < 1e-3:
		return digits(s*1e6) + " µs"
	case s < 1:
		return digits(s*1e3) + " ms"
	}
	return digits(s) + " s"
}

func mebibytes(bytes float64) string { return digits(bytes/(1<<20)) + " MiB" }
func megabytes(bytes float64) string { return digits(bytes/1e6) + " MB" }
func perSecond(rate float64) string  { return digits(rate) + "/s" }

// ratio says how many times b goes into a, if both were measured.
func ratio(a, b float64) string {
	if a == 0 || b == 0 {
		return ""
	}
	return digits(a/b) + "x"
}

// digits rounds to three significant digits.
func digits(f float64) string {
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'g', 3, 64), 64)
	if f >= 1000 {
		return format.Count(int64(f))
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

// quantile sorts figures, of which there must be at least one.
func quantile(figures []float64, q float64) float64 {
	slices.Sort(figures)
	return figures[int(q*float64(len(figures)-1)+0.5)]
}

func median(figures []float64) float64 { return quantile(figures, 0.5) }
