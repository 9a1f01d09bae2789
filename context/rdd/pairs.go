package rdd

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/internal/binenc"
)

// Pair is a record with a key.
type Pair[K comparable, V any] struct {
	Key   K
	Value V
}

// KV returns a Pair.
func KV[K comparable, V any](key K, value V) Pair[K, V] { return Pair[K, V]{key, value} }

// Joined is the two values that a [Join] matched.
type Joined[V, W any] struct {
	Left  V
	Right W
}

// ReduceByKey returns one record for each key, with its values combined by f, which
// must be associative. Values are combined before the shuffle too. Here and in the
// other shuffles, 0 partitions means spark.default.parallelism if that is set, and
// otherwise as many as the input has.
func ReduceByKey[K comparable, V any](r *RDD[Pair[K, V]], f func(V, V) V, partitions int) *RDD[Pair[K, V]] {
	return byKey(r, "ReduceByKey", partitions, f, func(v V) V { return v }, f)
}

// GroupByKey returns one record for each key, with all its values in the order of the input.
func GroupByKey[K comparable, V any](r *RDD[Pair[K, V]], partitions int) *RDD[Pair[K, []V]] {
	return byKey(r, "GroupByKey", partitions, nil, func(v V) []V { return []V{v} }, func(group []V, v V) []V { return append(group, v) })
}

// byKey shuffles r, and folds the values of each key with begin and add. combine, if not nil, is used before the shuffle.
func byKey[K comparable, V, C any](
	r *RDD[Pair[K, V]], operation string, partitions int, combine func(V, V) V, begin func(V) C, add func(C, V) C,
) *RDD[Pair[K, C]] {
	g := r.graph.Current()
	node := &scheduler.Node{
		Name: "ShuffledRDD", Site: scheduler.Caller(operation, 1), Partitions: reducers(g, partitions, r.node.Partitions),
	}
	s, err := shuffleOf(g, r, node, nil, combine)
	node.Shuffles = []*scheduler.Shuffle{s}
	return newRDD(g, node, err, func(t *executor.Task, emit func(Pair[K, C]) error) error {
		coders, _ := newPairCoders[K, V]() // shuffleOf has checked the types
		var current Pair[K, C]
		begun := false
		err := readShuffles(t, node, func(key, value []byte, first bool) error {
			v, err := coders.values.Decode(value)
			if err != nil {
				return err
			}
			if !first {
				current.Value = add(current.Value, v)
				return nil
			}
			if begun {
				if err := emit(current); err != nil {
					return err
				}
			}
			current.Value, begun = begin(v), true
			current.Key, err = coders.keys.Decode(key)
			return err
		})
		if err != nil || !begun {
			return err
		}
		return emit(current)
	})
}

// The first byte of a joined value says which side it is from.
const leftSide, rightSide = 0, 1

// Join returns a record for each two records of left and right that have the same
// key. The left values of one key are held in memory, so the side with fewer goes there.
func Join[K comparable, V, W any](left *RDD[Pair[K, V]], right *RDD[Pair[K, W]], partitions int) *RDD[Pair[K, Joined[V, W]]] {
	g := left.graph.Current()
	node := &scheduler.Node{
		Name: "CoGroupedRDD", Site: scheduler.Caller("Join", 0),
		Partitions: reducers(g, partitions, max(left.node.Partitions, right.node.Partitions)),
	}
	lefts, leftErr := shuffleOf(g, left, node, []byte{leftSide}, nil)
	rights, rightErr := shuffleOf(g, right, node, []byte{rightSide}, nil)
	node.Shuffles = []*scheduler.Shuffle{lefts, rights}
	err := cmp.Or(leftErr, rightErr)
	if other := right.graph.Current(); g.Driver != other.Driver || g != other && (g.Building() || other.Building()) {
		err = fmt.Errorf("%s: the two datasets belong to different contexts or named jobs", node.Site.Short)
	}
	return newRDD(g, node, err, func(t *executor.Task, emit func(Pair[K, Joined[V, W]]) error) error {
		leftCoders, _ := newPairCoders[K, V]() // shuffleOf has checked the types
		rightValues, _ := binenc.NewCoder[W]()
		var k K
		var held []V
		return readShuffles(t, node, func(key, value []byte, first bool) (err error) {
			if first {
				held = held[:0]
				if k, err = leftCoders.keys.Decode(key); err != nil {
					return err
				}
			}
			if len(value) == 0 {
				return errors.New("a joined record is damaged")
			}
			if value[0] == leftSide {
				v, err := leftCoders.values.Decode(value[1:])
				held = append(held, v)
				return err
			}
			w, err := rightValues.Decode(value[1:])
			for i := 0; i < len(held) && err == nil; i++ {
				err = emit(KV(k, Joined[V, W]{held[i], w}))
			}
			return err
		})
	})
}

func reducers(g *graph.Graph, asked, input int) int {
	if asked <= 0 && !g.HasDefaultParallelism() {
		return max(input, 1)
	}
	return g.Partitions(asked)
}

func readShuffles(t *executor.Task, node *scheduler.Node, emit func(key, value []byte, first bool) error) error {
	inputs := make([]shuffle.Input, len(node.Shuffles))
	for i, s := range node.Shuffles {
		inputs[i] = shuffle.Input{ShuffleID: s.ID, Statuses: t.Stage.Shuffles[s.ID]}
	}
	return shuffle.Read(&t.Env, inputs, t.Partition, emit)
}

type pairCoders[K comparable, V any] struct {
	keys   *binenc.Coder[K]
	values *binenc.Coder[V]
}

func newPairCoders[K comparable, V any]() (pairCoders[K, V], error) {
	keys, keyErr := binenc.NewKeyCoder[K]()
	values, valueErr := binenc.NewCoder[V]()
	return pairCoders[K, V]{keys, values}, cmp.Or(keyErr, valueErr)
}

// shuffleOf returns the shuffle that takes r's records to child, each value with prefix before it.
func shuffleOf[K comparable, V any](
	g *graph.Graph, r *RDD[Pair[K, V]], child *scheduler.Node, prefix []byte, combine func(V, V) V,
) (*scheduler.Shuffle, error) {
	_, err := newPairCoders[K, V]()
	if err != nil {
		err = fmt.Errorf("%s: %w", child.Site.Short, err)
	}
	reducers := child.Partitions
	return g.NewShuffle(r.node, func(shuffleID int) executor.Work {
		return func(t *executor.Task) (any, error) {
			w := &pairWriter[K, V]{task: t, prefix: prefix, combine: combine, limit: t.Memory.Limit}
			w.pairCoders, _ = newPairCoders[K, V]()
			add := w.write
			if combine != nil {
				add, w.limit, w.index = w.merge, w.limit/2, map[string]int{}
			}
			w.out = shuffle.NewWriter(&t.Env, w.limit)
			defer w.out.Close()
			if err := r.each(t, add); err != nil {
				return nil, err
			}
			if err := w.flush(); err != nil {
				return nil, err
			}
			return w.out.Publish(shuffleID, t.TaskID, reducers)
		}
	}), cmp.Or(r.err, err)
}

// pairWriter is the map side of a shuffle.
type pairWriter[K comparable, V any] struct {
	pairCoders[K, V]
	task       *executor.Task
	out        *shuffle.Writer
	prefix     []byte
	key, value []byte

	combine     func(V, V) V
	index       map[string]int // an encoded key's place in combined
	combined    []V
	held, limit int64
}

// combinerOverhead is what a key costs in the index beyond its bytes: its slot at the map's usual load, and its allocation's slack.
const combinerOverhead = 64

func (w *pairWriter[K, V]) write(p Pair[K, V]) (err error) {
	if w.key, err = w.keys.Append(w.key[:0], p.Key); err != nil {
		return err
	}
	return w.writeValue(p.Value)
}

func (w *pairWriter[K, V]) writeValue(v V) (err error) {
	if w.value, err = w.values.Append(append(w.value[:0], w.prefix...), v); err != nil {
		return err
	}
	return w.out.Add(w.key, w.value)
}

// merge combines p with the earlier values of its key, for as long as memory allows.
func (w *pairWriter[K, V]) merge(p Pair[K, V]) (err error) {
	if w.key, err = w.keys.Append(w.key[:0], p.Key); err != nil {
		return err
	}
	grown := 0
	if !w.values.PointerFree() {
		// A copy can be modified by combine, keeps nothing else alive, and has a known size.
		if w.value, err = w.values.Append(w.value[:0], p.Value); err != nil {
			return err
		}
		if p.Value, err = w.values.Decode(w.value); err != nil {
			return err
		}
		grown = len(w.value) + w.values.Allocated()
	}
	if i, ok := w.index[string(w.key)]; ok {
		w.combined[i] = w.combine(w.combined[i], p.Value)
	} else {
		w.index[string(w.key)], w.combined = len(w.combined), append(w.combined, p.Value)
		grown += combinerOverhead + len(w.key) + int(reflect.TypeFor[V]().Size())
	}
	if grown == 0 {
		return nil
	}
	w.task.Hold(int64(grown))
	w.held += int64(grown)
	if w.held < w.limit {
		return nil
	}
	return w.flush()
}

func (w *pairWriter[K, V]) flush() error {
	for key, i := range w.index {
		w.key = append(w.key[:0], key...)
		if err := w.writeValue(w.combined[i]); err != nil {
			return err
		}
	}
	clear(w.index)
	clear(w.combined)
	w.task.Hold(-w.held)
	w.combined, w.held = w.combined[:0], 0
	return nil
}
