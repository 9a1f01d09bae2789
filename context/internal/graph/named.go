package graph

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
)

// Builder is a named job's function, with its arguments still encoded.
type Builder func(g *Graph, arguments []byte) error

var builders sync.Map // name → Builder

// Define names a job. It panics if the name is taken.
func Define(name string, build Builder) {
	if _, taken := builders.LoadOrStore(name, build); taken {
		panic(fmt.Sprintf("rdd: the job %q is defined twice", name))
	}
}

// Build calls build with a new graph, which records the recipe of the named job.
func (d *Driver) Build(name string, arguments []byte, build Builder) error {
	g := d.Root()
	g.recipe = &executor.Recipe{ID: int(d.recipes.Add(1)), Job: name, Arguments: arguments}
	scheduler.WhenUnreachable(d.Cleaner, g.recipe, scheduler.FreeRecipe(g.recipe.ID))
	return g.build(build)
}

func (g *Graph) build(build Builder) error {
	defer g.built.Store(true)
	g.shared, g.funcs = map[reflect.Value]int{}, map[int]any{}
	if err := cmp.Or(build(g, g.recipe.Arguments), g.err); err != nil {
		return fmt.Errorf("building the job %q: %w", g.recipe.Job, err)
	}
	return nil
}

// Rebuilder is the [executor.Graphs] of an executor in another process. It builds each recipe once.
type Rebuilder struct {
	conf   *conf.SparkConf
	store  block.Store
	graphs sync.Map // recipe id → *rebuilt
}

type rebuilt struct {
	mu    sync.Mutex
	graph *Graph
}

// NewRebuilder returns a Rebuilder that reads broadcasts from store.
func NewRebuilder(c *conf.SparkConf, store block.Store) *Rebuilder {
	return &Rebuilder{conf: c, store: store}
}

// Work returns the work that code names. A build that failed is tried again by the next task.
func (r *Rebuilder) Work(ctx context.Context, code executor.Code) (executor.Work, error) {
	g, err := r.graph(ctx, code.Recipe)
	if err != nil {
		return nil, err
	}
	return g.actions[code.Object](code.Action, code.Argument)
}

func (r *Rebuilder) graph(ctx context.Context, recipe *executor.Recipe) (*Graph, error) {
	entry, _ := r.graphs.LoadOrStore(recipe.ID, new(rebuilt))
	known := entry.(*rebuilt)
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.graph != nil {
		return known.graph, nil
	}
	build, ok := builders.Load(recipe.Job)
	if !ok {
		return nil, fmt.Errorf("this process has no job %q; call rdd.Define in a package-level variable", recipe.Job)
	}
	g := &Graph{Conf: r.conf, store: r.store, ctx: ctx, recipe: recipe}
	if err := g.build(build.(Builder)); err != nil {
		return nil, err
	}
	if g.replayed < len(recipe.Decisions) {
		return nil, errDiverged(recipe, "without "+recipe.Decisions[g.replayed].About)
	}
	known.graph = g
	return g, nil
}

// Forget drops a rebuilt graph.
func (r *Rebuilder) Forget(recipe int) { r.graphs.Delete(recipe) }
