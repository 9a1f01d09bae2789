package graph

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/binenc"
)

// Graph is where datasets are made: a context's root, or one build of a named
// job. The root is safe for concurrent use; a named job builds on one goroutine.
type Graph struct {
	Driver *Driver // nil on an executor
	Conf   *conf.SparkConf

	store    block.Store
	ctx      context.Context  // of the task for which an executor rebuilds
	recipe   *executor.Recipe // nil for the root
	built    atomic.Bool
	err      error // why the build has failed
	replayed int   // how many of the recipe's decisions an executor has used
	objects  int
	actions  []Actions             // by object, on an executor
	shared   map[reflect.Value]int // the object number of each shared function, by its funcKey
	funcs    map[int]any           // the reverse
}

// Actions returns the work of an action on an object.
type Actions func(action, argument string) (executor.Work, error)

// Graph makes g a scope of package rdd.
func (g *Graph) Graph() *Graph { return g }

// Building reports whether a named job's function is running on g.
func (g *Graph) Building() bool { return g.recipe != nil && !g.built.Load() }

// Current returns the graph for something new that derives from g: g while it is being built, and then the root.
func (g *Graph) Current() *Graph {
	if g.built.Load() && g.Driver != nil {
		return g.Driver.Root()
	}
	return g
}

// Fail makes the build of a named job fail with err, unless that is nil or the build has already failed.
func (g *Graph) Fail(err error) {
	if g.Building() && g.err == nil {
		g.err = err
	}
}

// Decide calls decide on the driver, and records the value in the recipe. On an executor it returns the recorded value.
func Decide[T any](g *Graph, about string, decide func(*Driver) (T, error)) (value T, err error) {
	defer func() { g.Fail(err) }()
	if g.Driver == nil {
		g.replayed++
		if g.replayed > len(g.recipe.Decisions) || g.recipe.Decisions[g.replayed-1].About != about {
			return value, errDiverged(g.recipe, "at "+about)
		}
		return binenc.Unmarshal[T](g.recipe.Decisions[g.replayed-1].Value)
	}
	if value, err = decide(g.Driver); err != nil || g.recipe == nil {
		return value, err
	}
	encoded, err := binenc.Marshal(value)
	g.recipe.Decisions = append(g.recipe.Decisions, executor.Decision{About: about, Value: encoded})
	return value, err
}

func errDiverged(r *executor.Recipe, where string) error {
	return fmt.Errorf("the job %q built another graph here than on the driver, %s; it must depend on its arguments alone", r.Job, where)
}

func (g *Graph) number(about string, counter func(*Driver) *atomic.Int64) int {
	id, _ := Decide(g, about, func(d *Driver) (int, error) { return int(counter(d).Add(1) - 1), nil }) // an error fails the build
	return id
}

// Partitions returns asked, or the default if that is not positive.
func (g *Graph) Partitions(asked int) int {
	if asked > 0 {
		return asked
	}
	n, _ := Decide(g, "the default number of partitions", func(d *Driver) (int, error) { return d.Parallelism(), nil })
	return max(n, 1)
}

// register numbers an object that a task can name.
func (g *Graph) register(actions Actions) executor.Code {
	if g.recipe == nil {
		return executor.Code{}
	}
	if g.Driver == nil {
		g.actions = append(g.actions, actions)
	}
	g.objects++
	return executor.Code{Recipe: g.recipe, Object: g.objects - 1}
}

// AddNode gives n its id, and returns the code of its actions.
func (g *Graph) AddNode(n *scheduler.Node, actions Actions) executor.Code {
	about := fmt.Sprintf("%s (%d partitions)", n.Site.Short, n.Partitions)
	n.ID = g.number(about, func(d *Driver) *atomic.Int64 { return &d.rdds })
	if g.Driver != nil {
		scheduler.WhenUnreachable(g.Driver.Cleaner, n, scheduler.FreeRDD(n.ID))
	}
	return g.register(actions)
}

// NewShuffle returns a shuffle of parent, whose map tasks do what write returns for its id.
func (g *Graph) NewShuffle(parent *scheduler.Node, write func(shuffleID int) executor.Work) *scheduler.Shuffle {
	id := g.number("a shuffle of "+parent.Site.Short, func(d *Driver) *atomic.Int64 { return &d.shuffles })
	s := &scheduler.Shuffle{ID: id, Parent: parent, Write: write(id)}
	s.Code = g.register(func(string, string) (executor.Work, error) { return s.Write, nil })
	if g.Driver != nil {
		scheduler.WhenUnreachable(g.Driver.Cleaner, s, scheduler.FreeShuffle(id))
	}
	return s
}

// funcKey returns a map key that tells f from other closures, even those of the same function literal. Functions are
// not comparable, but reflect.Values are, and two that are equal hold the same function. The name of f's type is dropped.
func funcKey(f any) reflect.Value {
	t := reflect.TypeOf(f)
	return reflect.ValueOf(f).Convert(reflect.FuncOf(slices.Collect(t.Ins()), slices.Collect(t.Outs()), t.IsVariadic()))
}

// Share gives the function f an object number, by which a later action can name it to an executor.
func (g *Graph) Share(f any, site scheduler.CallSite, actions Actions) {
	if !g.Building() {
		return
	}
	_, _ = Decide(g, site.Short, func(*Driver) (bool, error) { return true, nil }) // only to notice a divergence
	object, key := g.register(actions).Object, funcKey(f)
	g.shared[key], g.funcs[object] = object, key.Interface()
}

// CodeOf returns the code of a shared function. It has no recipe if f was not shared.
func (g *Graph) CodeOf(f any) executor.Code {
	if object, ok := g.shared[funcKey(f)]; ok {
		return executor.Code{Recipe: g.recipe, Object: object}
	}
	return executor.Code{}
}

// Shared returns the function that was shared as the given object, or nil.
func (g *Graph) Shared(object int) any { return g.funcs[object] }

// Broadcast sets *value to what load returns on the driver, and keeps a copy in the store while value is reachable.
func Broadcast[T any](g *Graph, value *T, load func() (T, error)) error {
	coder, err := binenc.NewCoder[T]()
	if err != nil {
		g.Fail(err)
		return err
	}
	part, err := Decide(g, "a broadcast", func(d *Driver) (part block.Part, err error) {
		if *value, err = load(); err != nil {
			return part, err
		}
		encoded, err := coder.Append(nil, *value)
		if err != nil {
			return part, err
		}
		object := block.Object{Group: fmt.Sprint("broadcast_", d.broadcasts.Add(1)-1)}
		if g.recipe == nil {
			scheduler.WhenUnreachable(d.Cleaner, value, scheduler.FreeObjects(object.Group))
		} else { // an executor reads it whenever it rebuilds the graph
			scheduler.WhenUnreachable(d.Cleaner, g.recipe, scheduler.FreeObjects(object.Group))
		}
		return block.Put(context.Background(), g.store, d.Dir, object, bytes.NewReader(encoded))
	})
	if err != nil || g.Driver != nil {
		return err
	}
	encoded, err := block.Get(g.ctx, g.store, part)
	if err == nil {
		*value, err = coder.Decode(encoded)
	}
	g.Fail(err)
	return err
}

// HasDefaultParallelism reports whether the driver sets spark.default.parallelism.
func (g *Graph) HasDefaultParallelism() bool {
	set, _ := Decide(g, "whether there is a default parallelism", func(d *Driver) (bool, error) { // an error fails the build
		return conf.DefaultParallelism.IsSet(d.Conf), nil
	})
	return set
}
