package main

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// publicPackages are the folders whose packages a user may import.
var publicPackages = []string{"bus", "codec", "conf", "context", "eventlog", "events", "historyserver", "replay", "status"}

// results holds the output of `go test -bench`: each run's figure, by benchmark and unit.
type results struct {
	names   []string
	figures map[[2]string][]float64
	err     error // of the first figure that was asked for and is absent
}

// goBenchmark runs the benchmarks of one of this module's packages that match a pattern.
func (b *bench) goBenchmark(pkg, pattern string, flags ...string) (*results, error) {
	out, err := output(b.command("go", append([]string{"test", module + "/" + pkg, "-run", "^$", "-bench", pattern}, flags...)...))
	return parseResults(out), err
}

var resultLine = regexp.MustCompile(`^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*ns/op.*)`)

func parseResults(out string) *results {
	r := &results{figures: map[[2]string][]float64{}}
	for line := range strings.Lines(out) {
		match := resultLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		name := findOrAdd(&r.names, func(n string) bool { return n == match[1] }, match[1])
		for pairs := strings.Fields(match[2]); len(pairs) >= 2; pairs = pairs[2:] {
			if figure, err := strconv.ParseFloat(pairs[0], 64); err == nil {
				key := [2]string{name, pairs[1]}
				r.figures[key] = append(r.figures[key], figure)
			}
		}
	}
	return r
}

func (r *results) median(name, unit string) float64 {
	figures := r.figures[[2]string{name, unit}]
	if len(figures) == 0 {
		r.err = fmt.Errorf("the benchmark %s reported no %s", name, unit)
		return 0
	}
	return median(figures)
}

// packageBenchmarks runs every benchmark at and below a folder, on the benchmarks' own inputs.
func (b *bench) packageBenchmarks(folder string) error {
	packages, err := output(b.command("go", "list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}",
		module+"/"+folder+"/..."))
	if err != nil {
		return err
	}
	return every(strings.Fields(packages), func(pkg string) error {
		r, err := b.goBenchmark(strings.TrimPrefix(pkg, module+"/"), ".", "-benchtime", "100ms")
		for _, name := range r.names {
			took := r.median(name, "ns/op") / 1e9
			row := b.row("Benchmarks", "Benchmark", fmt.Sprintf("`%s.%s`", path.Base(pkg), name)).set("An operation", seconds(took)).
				set("Pace", "")
			for _, u := range []string{"MB/s", "events/s", "tasks/s", "sink-msgs/s"} {
				if pace := r.figures[[2]string{name, u}]; pace != nil {
					row.set("Pace", digits(pace[0])+" "+u)
				}
			}
		}
		return err
	})
}
