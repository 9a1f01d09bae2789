package rdd_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	"github.com/sparklog/sparklog/context/rdd"
)

func Example() {
	c := conf.Empty().SetMaster("local[2]").SetAppName("words").Set("spark.ui.enabled", "false")
	err := appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) error {
		words := rdd.FlatMap(rdd.Parallelize(sc, []string{"the log is the truth", "read the rest"}, 2), strings.Fields)
		ones := rdd.Map(words, func(word string) rdd.Pair[string, int] { return rdd.KV(word, 1) })
		counts := rdd.ReduceByKey(ones, func(a, b int) int { return a + b }, 0)
		repeated := counts.Filter(func(p rdd.Pair[string, int]) bool { return p.Value > 1 })
		result, err := repeated.Collect(ctx)
		fmt.Println(result)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [{the 3}]
}

var evenSquares = rdd.Define("even squares", func(s rdd.Scope, numbers []int) (*rdd.RDD[int], error) {
	squares := rdd.Map(rdd.Parallelize(s, numbers, 2), func(n int) int { return n * n })
	return squares.Filter(func(n int) bool { return n%2 == 0 }), nil
})

func ExampleDefine() {
	c := conf.Empty().SetMaster("local[2]").SetAppName("squares").Set("spark.ui.enabled", "false")
	err := appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) error {
		squares, err := evenSquares.Build(sc, []int{1, 2, 3, 4})
		if err != nil {
			return err
		}
		result, err := squares.Collect(ctx)
		fmt.Println(result)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [4 16]
}
