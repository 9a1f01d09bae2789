package rdd

import (
	"fmt"
	"reflect"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/binenc"
)

// Job is a named way to build datasets from arguments of type A. P holds whatever
// the program needs of them: an RDD, or a struct of RDDs, accumulators and functions.
type Job[A, P any] struct {
	name  string
	build func(Scope, A) (P, error)
}

// Define names a job, so that its tasks can run in any process of the same binary.
// Call it for a package-level variable. It panics if the name is taken.
//
// Each process calls build with a copy of the arguments. So build calls no action,
// uses one goroutine, and makes the same datasets in the same order every time; if
// not, its tasks fail and say so. What [TextFile] lists and [NewBroadcast] loads is
// decided once, by the driver. Collect, Count and SaveAsTextFile then work on any of
// its datasets, and Reduce, Foreach and [RunJob] with a function that it passed to [Share].
func Define[A, P any](name string, build func(s Scope, arguments A) (P, error)) *Job[A, P] {
	j := &Job[A, P]{name, build}
	graph.Define(name, func(g *graph.Graph, arguments []byte) error {
		_, err := j.buildFrom(g, arguments)
		return err
	})
	return j
}

func (j *Job[A, P]) buildFrom(g *graph.Graph, encoded []byte) (plan P, err error) {
	arguments, err := binenc.Unmarshal[A](encoded)
	if err != nil {
		return plan, err
	}
	return j.build(g, arguments)
}

// Build makes the job's datasets. Inside another named job, they become part of that one.
func (j *Job[A, P]) Build(s Scope, arguments A) (plan P, err error) {
	g := s.Graph()
	if g.Building() {
		return j.build(g, arguments)
	}
	var encoded []byte
	coder, err := binenc.NewCoder[A]()
	if err == nil {
		encoded, err = coder.Append(nil, arguments)
	}
	if err != nil {
		return plan, fmt.Errorf("the arguments of the job %q: %w", j.name, err)
	}
	err = g.Driver.Build(j.name, encoded, func(g *graph.Graph, encoded []byte) (err error) {
		plan, err = j.buildFrom(g, encoded)
		return err
	})
	return plan, err
}

// Share makes the function f part of the named job that is being built, and returns it.
// Give the result to Reduce or Foreach on a dataset of that job, or to [RunJob] with s.
func Share[F any](s Scope, f F) F {
	g, site, fn := s.Graph(), scheduler.Caller("Share", 0), reflect.ValueOf(f)
	if fn.Kind() != reflect.Func {
		g.Fail(fmt.Errorf("%s: %T is not a function", site.Short, f))
		return f
	}
	// Only RunJob names the function as its object, and has checked its type.
	g.Share(f, site, func(string, string) (executor.Work, error) {
		return func(t *executor.Task) (any, error) {
			out := fn.Call([]reflect.Value{reflect.ValueOf(&Task{t})})
			err, _ := out[1].Interface().(error)
			if err == nil {
				err = binenc.Check(out[0].Type())
			}
			return out[0].Interface(), executor.WithStack(f, err)
		}, nil
	})
	return f
}
