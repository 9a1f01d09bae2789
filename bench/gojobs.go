package main

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"strconv"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	"github.com/sparklog/sparklog/context/rdd"
)

// goJobs times each kind of operation on a dataset, on local[2] with the event log on.
func (b *bench) goJobs() error {
	sc, err := appctx.New(conf.Empty().SetMaster("local[2]").SetAppName("bench").
		SetPairs("spark.ui.port=0", "spark.eventLog.enabled=true", "spark.eventLog.dir="+b.scratch, "spark.local.dir="+b.scratch),
		appctx.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	err = every([]int{b.shrunk(200_000), b.shrunk(2_000_000)}, func(items int) error {
		return every(b.operations(sc, items), func(e entryPoint) error {
			took, err := e.time()
			b.row("Go jobs", "Operation", e.name).set(digits(float64(items))+" items", took.String())
			return err
		})
	})
	return errors.Join(err, sc.Stop())
}

func (b *bench) operations(sc *appctx.SparkContext, items int) []entryPoint {
	const partitions = 8
	values := make([]int, items)
	for i := range values {
		values[i] = i
	}
	numbers, text := rdd.Parallelize(sc, values, partitions), filepath.Join(b.scratch, strconv.Itoa(items))
	pairs := rdd.Map(numbers, func(n int) rdd.Pair[int, int] { return rdd.KV(n/2, n) })
	add := func(x, y int) int { return x + y }
	return []entryPoint{
		{"`Collect`", func() error { return second(numbers.Collect(b.ctx)) }},
		{"`Foreach`", func() error { return numbers.Foreach(b.ctx, func(*rdd.Task, int) error { return nil }) }},
		{"`FlatMap`, `Filter`, `Reduce`", func() error {
			return second(rdd.FlatMap(numbers, func(n int) []int { return []int{n, -n} }).Filter(func(n int) bool { return n >= 0 }).
				Reduce(b.ctx, add))
		}},
		{"`Cache`, and `Count` twice", func() error {
			cached := rdd.Map(numbers, strconv.Itoa).Cache()
			defer cached.Unpersist()
			return cmp.Or(second(cached.Count(b.ctx)), second(cached.Count(b.ctx)))
		}},
		{"`ReduceByKey`", func() error { return second(rdd.ReduceByKey(pairs, add, partitions).Count(b.ctx)) }},
		{"`GroupByKey`", func() error { return second(rdd.GroupByKey(pairs, partitions).Count(b.ctx)) }},
		{"`Join`", func() error { return second(rdd.Join(pairs, pairs, partitions).Count(b.ctx)) }},
		{"`SaveAsTextFile`", func() error { return rdd.Map(numbers, strconv.Itoa).SaveAsTextFile(b.ctx, text) }},
		{"`TextFile`", func() error { return second(rdd.TextFile(sc, text, partitions).Count(b.ctx)) }},
	}
}
