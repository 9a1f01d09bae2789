package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sparklog/sparklog/internal/text/printable"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (s *session) withJSONFlag(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&s.asJSON, "json", false, "print JSON")
	return command
}

// print writes a command's result: as JSON if that was asked for, and otherwise by calling asText.
func (s *session) print(result any, asText func() error) error {
	if s.asJSON {
		return printJSON(s.stdout, result)
	}
	return asText()
}

// printJSON writes a result for programs, in a form that is safe on a terminal too.
func printJSON(w io.Writer, result any) error {
	text, err := json.Marshal(result, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = w.Write(append(printable.Append(nil, text), '\n'))
	}
	return err
}

// A progress is a bar on standard error, if that is a terminal. It is for one goroutine.
type progress struct {
	bar *progressbar.ProgressBar // nil if there is no terminal
}

func newProgress(stderr io.Writer, label string) progress {
	if !isTerminal(stderr) {
		return progress{}
	}
	return progress{progressbar.NewOptions(1000, progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription(label),
		progressbar.OptionSetWidth(30), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())}
}

// set moves the bar. One that cannot be drawn is no reason to stop, so its errors are dropped.
func (p progress) set(done, total int64) {
	if p.bar != nil && total > 0 {
		_ = p.bar.Set64(min(999, done*1000/total))
	}
}

func (p progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// println writes one line, which may hold text from a log, in the bar's place.
func (p progress) println(w io.Writer, line any) {
	p.clear()
	fmt.Fprintln(w, printable.Line(fmt.Sprint(line)))
}
