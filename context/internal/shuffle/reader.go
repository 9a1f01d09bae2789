package shuffle

import (
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"io"
	"slices"

	"github.com/sparklog/sparklog/context/internal/block"
)

// fanIn is the most runs that are open at once. More are merged in several passes.
const fanIn = 64

// Input is a shuffle to read.
type Input struct {
	ShuffleID int
	Statuses  []*MapStatus
}

// Read calls emit for each record that the inputs hold for one reduce task, until
// emit fails. The records of a key come together, in the order of the inputs, and
// first marks the first of them. key and value are valid only during the call.
func Read(env *Env, inputs []Input, reduce int, emit func(key, value []byte, first bool) error) error {
	var sources []source
	for _, in := range inputs {
		group := Group(in.ShuffleID)
		for mapIndex, status := range in.Statuses {
			if status == nil {
				return &FetchError{in.ShuffleID, mapIndex, reduce, -1, errors.New("the map task has no output")}
			}
			i, found := slices.BinarySearchFunc(status.Parts, reduce, func(p PartStatus, r int) int { return cmp.Compare(p.Reduce, r) })
			if !found {
				continue
			}
			part := block.Part{
				Object: block.Object{Group: group, ID: status.TaskID}, Offset: status.Parts[i].Offset, Length: status.Parts[i].Length,
			}
			sources = append(sources, source{
				PartStatus: status.Parts[i], waited: &env.fetchWaitNanos,
				open:      func() (io.ReadCloser, error) { return fetch(env, part) },
				wrapError: func(err error) error { return &FetchError{in.ShuffleID, mapIndex, reduce, status.TaskID, err} },
			})
		}
	}
	var previous []byte
	begun := false
	return merge(env, sources, func(_ uint64, key, value []byte) error {
		env.recordsRead.Add(1)
		first := !begun || !bytes.Equal(key, previous)
		if first {
			previous, begun = append(previous[:0], key...), true
		}
		return emit(key, value, first)
	})
}

func fetch(env *Env, part block.Part) (io.ReadCloser, error) {
	r, err := env.Store.Open(env.Ctx, part)
	if err == nil {
		env.blocksFetched.Add(1)
		env.bytesFetched.Add(part.Length)
	}
	return r, err
}

// merge emits the records of all sources in order. Among equal keys, earlier sources come first.
func merge(env *Env, sources []source, emit emitFunc) error {
	if len(sources) <= fanIn {
		return mergeOnce(env, sources, emit)
	}
	var merged []source
	defer func() { removeSpills(merged) }()
	for group := range slices.Chunk(sources, fanIn) {
		s, err := spill(env, func(emit emitFunc) error { return mergeOnce(env, group, emit) })
		if err != nil {
			return err
		}
		merged = append(merged, s)
	}
	return merge(env, merged, emit)
}

func mergeOnce(env *Env, sources []source, emit emitFunc) error {
	open := make(cursors, 0, len(sources))
	for i, s := range sources {
		c := &cursor{source: s, order: i}
		if err := c.start(); err != nil {
			return err
		}
		defer c.raw.Close()
		env.Hold(int64(c.in.Size()))
		defer env.Hold(-int64(c.in.Size()))
		if more, err := c.next(); err != nil {
			return err
		} else if more {
			open = append(open, c)
		}
	}
	for heap.Init(&open); len(open) > 0; {
		if err := env.Ctx.Err(); err != nil {
			return err
		}
		c := open[0]
		if err := emit(c.hash, c.key, c.value); err != nil {
			// emit may have failed on a damaged record, so verify the checksums before reporting its error.
			for _, c := range open {
				if damage := c.verify(); damage != nil {
					return damage
				}
			}
			return err
		}
		switch more, err := c.next(); {
		case err != nil:
			return err
		case more:
			heap.Fix(&open, 0)
		default:
			heap.Pop(&open)
		}
	}
	return nil
}

type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func (h cursors) Less(i, j int) bool {
	a, b := h[i], h[j]
	if a.hash != b.hash {
		return a.hash < b.hash
	}
	return cmp.Or(bytes.Compare(a.key, b.key), a.order-b.order) < 0
}
