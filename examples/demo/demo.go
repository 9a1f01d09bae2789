// Package demo is the job of "sparklog demo": a shop's sales by region, from made-up orders.
// It has what a real log has to show: shuffles, a cache, a skewed key and a task that is retried.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/sparklog/sparklog/context/rdd"
)

// Orders is the size at which the job takes a second or two.
const Orders = 2_000_000

const (
	partitions    = 16
	customers     = 20_000
	walkIn        = 0 // the customer under whom all sales without an account are booked: the skewed key
	flakyShop     = 5
	walkInPercent = 60
)

var errShopBusy = errors.New("the shop's till did not answer (the demo fails this task once, on purpose)")

type sales struct {
	orders   *rdd.RDD[rdd.Pair[int, int64]] // cents, by customer
	regions  *rdd.RDD[rdd.Pair[string, int64]]
	medians  *rdd.RDD[rdd.Pair[int, int64]]
	refunded *rdd.Accumulator[int64]
}

var job = rdd.Define("sparklog demo", func(s rdd.Scope, orders int) (sales, error) {
	names, err := rdd.NewBroadcast(s, func() ([]string, error) { return []string{"north", "east", "south", "west"}, nil })
	if err != nil {
		return sales{}, err
	}
	refunded := rdd.NewAccumulator[int64](s, "refunded orders")
	paid := rdd.MapPartitions(rdd.Parallelize(s, upTo(partitions), partitions),
		func(t *rdd.Task, shops iter.Seq[int], emit func(rdd.Pair[int, int64])) error {
			for shop := range shops {
				if shop == flakyShop && t.Attempt() == 0 {
					return errShopBusy
				}
				refunded.Add(t, readTill(shop, orders/partitions, emit))
			}
			return nil
		}).Cache()

	homes := rdd.Map(rdd.Parallelize(s, upTo(customers), 4), func(customer int) rdd.Pair[int, string] {
		return rdd.KV(customer, names.Value()[customer%len(names.Value())])
	})
	spent := rdd.Join(homes, rdd.ReduceByKey(paid, add, 0), 0)
	regions := rdd.ReduceByKey(rdd.Map(spent, func(p rdd.Pair[int, rdd.Joined[string, int64]]) rdd.Pair[string, int64] {
		return rdd.KV(p.Value.Left, p.Value.Right)
	}), add, 4)

	medians := rdd.Map(rdd.GroupByKey(paid, 0), func(p rdd.Pair[int, []int64]) rdd.Pair[int, int64] {
		return rdd.KV(p.Key, slices.Sorted(slices.Values(p.Value))[len(p.Value)/2])
	})
	return sales{paid, regions, medians.Filter(func(p rdd.Pair[int, int64]) bool { return p.Key == walkIn }), refunded}, nil
})

func add(a, b int64) int64 { return a + b }

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// readTill makes up a shop's orders, the same every time, and returns how many it left out as refunded.
func readTill(shop, orders int, emit func(rdd.Pair[int, int64])) (refunded int64) {
	random := rand.New(rand.NewPCG(uint64(shop), 0))
	for range orders {
		customer := walkIn
		if random.IntN(100) >= walkInPercent {
			customer = random.IntN(customers)
		}
		if cents := 100 + random.Int64N(20_000); cents%50 == 0 {
			refunded++
		} else {
			emit(rdd.KV(customer, cents))
		}
	}
	return refunded
}

// Run runs the job over the given number of orders, and prints its results. The context must allow a task two attempts.
func Run(ctx context.Context, s rdd.Scope, orders int, out io.Writer) error {
	plan, err := job.Build(s, orders)
	if err != nil {
		return err
	}
	paid, err := plan.orders.Count(rdd.WithJobGroup(ctx, "load", "Read the tills and cache the orders"))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "%d orders paid, %d refunded\n", paid, plan.refunded.Value())

	count, err := plan.regions.Count(rdd.WithJobGroup(ctx, "report", "Total the sales of each region"))
	if err != nil {
		return err
	}
	regions, err := plan.regions.Collect(rdd.WithJobGroup(ctx, "report", "Fetch the totals, from shuffles that exist"))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Sales in %d regions:\n", count)
	slices.SortFunc(regions, func(a, b rdd.Pair[string, int64]) int { return cmp.Compare(b.Value, a.Value) })
	for _, region := range regions {
		fmt.Fprintf(out, "  %-5s %12.2f\n", region.Key, float64(region.Value)/100)
	}

	medians, err := plan.medians.Collect(rdd.WithJobGroup(ctx, "report",
		"Find each customer's median order; most orders are one customer's"))
	for _, median := range medians {
		fmt.Fprintf(out, "The median walk-in order is %.2f\n", float64(median.Value)/100)
	}
	return err
}
