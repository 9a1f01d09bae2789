// Command bench times sparklog, beside Apache Spark where Spark does the same
// work, and prints the Markdown tables of docs/performance.md. Run it in a
// checkout as `go run ./bench`; README.md has the terms of each measurement.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

const module = "github.com/sparklog/sparklog"

const usage = `Usage: go run ./bench [flags] [STEP...]

Times sparklog beside the Spark in $SPARK_HOME, and prints Markdown tables.
Without $SPARK_HOME it times sparklog alone, on the logs that it made before.

A STEP is a suite or a part of one, and may hold a *: targets, targets/open/plans,
'wide/*/tiny'. The default is targets. The exit code is 1 if a step fails; a target
that is missed shows only in its row. Figures go to standard error after each step,
and the tables to standard output at the end, or on an interrupt.

Suites:
  targets   every speed and memory target, beside Spark
  fresh     opening logs of another workload from Spark 2.4, 3.5 and 4.1
  scale     time and memory on the bench logs, and on ten times as much
  load      50 clients of one application, while another's large log replays
  wide      every command, route, page, library entry point, codec and store
  logs      only makes the logs, which the other suites do as they need them
  repeats   checks that Spark reads each repeated log as ten times the work

Flags:
`

// A step is the smallest thing that can be asked for by name.
type step struct {
	name string
	run  func(*bench) error
}

var steps = slices.Concat(
	each("logs", logNames, func(b *bench, name string) error { _, err := b.logDir(name); return err }),
	each("targets/open", benchLogs, (*bench).openTargets),
	[]step{
		{"targets/list", (*bench).listTargets},
		{"targets/bus", (*bench).busTargets},
		{"targets/nats", (*bench).natsTargets},
		{"targets/context", (*bench).contextTargets},
	},
	each("fresh", releases, (*bench).fresh),
	each("scale/open", benchLogs, (*bench).scaleOpening),
	each("scale/commands", benchLogs, func(b *bench, name string) error { return b.scaleCommands(name, fileCommands) }),
	each("scale/routes", tenfoldLogs, (*bench).routes),
	each("scale/pages", tenfoldLogs, (*bench).pages),
	each("scale/nats", benchLogs, func(b *bench, name string) error { return b.scaleCommands(name, natsCommands) }),
	each("load", benchLogs, (*bench).load),
	each("wide/commands", wideLogs, func(b *bench, name string) error { return b.wideCommands(name, fileCommands) }),
	each("wide/nats", wideLogs, func(b *bench, name string) error { return b.wideCommands(name, natsCommands) }),
	[]step{{"wide/other-commands", func(b *bench) error { return b.wideCommands("tiny", loglessCommands) }}},
	each("wide/routes", webLogs, (*bench).routes),
	each("wide/pages", webLogs, (*bench).pages),
	each("wide/library", wideLogs, (*bench).library),
	[]step{{"wide/go-jobs", (*bench).goJobs}},
	each("wide/codecs", wideLogs, (*bench).codecs),
	each("wide/storage", wideLogs, (*bench).storage),
	each("wide/benchmarks", publicPackages, (*bench).packageBenchmarks),
	each("repeats", benchLogs, (*bench).checkRepeats),
)

func each(prefix string, names []string, run func(*bench, string) error) (steps []step) {
	for _, name := range names {
		steps = append(steps, step{prefix + "/" + name, func(b *bench) error { return run(b, name) }})
	}
	return steps
}

// matches reports whether the pattern names the step, or a suite or part that holds it.
func (s step) matches(pattern string) bool {
	parts := strings.Split(s.name, "/")
	matched, _ := path.Match(pattern, path.Join(parts[:min(len(parts), strings.Count(pattern, "/")+1)]...))
	return matched
}

// A bench is one run of the command.
type bench struct {
	ctx       context.Context
	work      string            // the folder that keeps the logs
	divide    int               // shrinks every log
	sparklog  string            // the program to time
	sparkHome string            // empty to time sparklog alone
	submit    map[string]string // the spark-submit command of each other release
	scratch   string            // removed after each step
	report
}

// errSkipped marks a step that lacks something which only its user can supply.
var errSkipped = errors.New("skipped")

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	b := &bench{ctx: ctx, sparkHome: os.Getenv("SPARK_HOME"), submit: map[string]string{}}
	cache, _ := os.UserCacheDir()
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Usage = func() { fmt.Fprint(flags.Output(), usage); flags.PrintDefaults() }
	flags.StringVar(&b.work, "work", filepath.Join(cache, "sparklog-bench"), "the `folder` that keeps the logs")
	flags.StringVar(&b.sparklog, "sparklog", "", "the `program` to time (default: built from this checkout)")
	flags.IntVar(&b.divide, "divide", 1, "use logs `N` times smaller, for a trial")
	flags.Func("submit", "`RELEASE=COMMAND` gives the spark-submit of 2.4 or 3.5, to make its fresh log", func(s string) error {
		release, command, _ := strings.Cut(s, "=")
		if !slices.Contains(releases, release) || strings.TrimSpace(command) == "" {
			return fmt.Errorf("want one of %s, then = and a command", strings.Join(releases, ", "))
		}
		b.submit[release] = command
		return nil
	})
	list := flags.Bool("list", false, "print the names of the steps, and run none")
	_ = flags.Parse(args) // it exits on a mistake
	if b.divide < 1 {
		return errors.New("-divide must be 1 or more")
	}
	patterns := flags.Args()
	if len(patterns) == 0 {
		patterns = []string{"targets"}
		if *list {
			patterns = []string{"*"}
		}
	}
	chosen, err := choose(patterns)
	if err != nil {
		return err
	}
	if *list {
		for _, s := range chosen {
			fmt.Fprintln(out, s.name)
		}
		return nil
	}
	if b.sparkHome != "" && b.sparkRelease() == "" {
		return fmt.Errorf("$SPARK_HOME is %s, which has no jars/spark-core_*.jar", b.sparkHome)
	}
	b.note(fmt.Sprintf("Measured on %d cores, %s/%s, with %s and Spark %s.", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH,
		runtime.Version(), cmp.Or(b.sparkRelease(), "absent")))
	defer b.print(out)
	return b.runSteps(chosen)
}

func choose(patterns []string) (chosen []step, err error) {
	for _, pattern := range patterns {
		matching := slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return !s.matches(pattern) })
		if len(matching) == 0 {
			return nil, fmt.Errorf("no step is called %q; -list prints them", pattern)
		}
		chosen = append(chosen, matching...)
	}
	return chosen, nil
}

// runSteps goes on after a step that fails, since the others' figures take long to get.
func (b *bench) runSteps(chosen []step) (err error) {
	if b.work, err = filepath.Abs(b.work); err != nil {
		return err
	}
	if err := os.MkdirAll(b.work, 0o777); err != nil {
		return err
	}
	temp, err := os.MkdirTemp(b.work, "run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	if b.sparklog == "" {
		b.sparklog = filepath.Join(temp, "sparklog")
		if _, err := output(b.command("go", "build", "-o", b.sparklog, module+"/cmd/sparklog")); err != nil {
			return err
		}
	}
	b.scratch = filepath.Join(temp, "scratch")
	var failed []string
	for _, s := range chosen {
		log.Print(s.name)
		if err := cmp.Or(b.ctx.Err(), os.RemoveAll(b.scratch), os.Mkdir(b.scratch, 0o777)); err != nil {
			return err
		}
		err := s.run(b)
		b.progress(log.Writer())
		if err == nil {
			continue
		}
		log.Print(err)
		if errors.Is(err, errSkipped) {
			b.note(fmt.Sprintf("`%s`: %v.", s.name, err))
		} else {
			b.note(fmt.Sprintf("`%s` **failed**.", s.name))
			failed = append(failed, s.name)
		}
	}
	if failed != nil {
		return fmt.Errorf("these steps failed: %s", strings.Join(failed, ", "))
	}
	return nil
}
