package worker_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	_ "github.com/sparklog/sparklog/context/localcluster"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/context/worker"
)

var squares = rdd.Define("squares", func(s rdd.Scope, numbers []int) (*rdd.RDD[int], error) {
	return rdd.Map(rdd.Parallelize(s, numbers, 0), func(n int) int { return n * n }), nil
})

func Example() {
	worker.Main() // in a worker's process, this does not return

	c := conf.New().SetAppName("squares").SetMaster("local-cluster[2,1,512]").Set("spark.ui.enabled", "false")
	err := appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) error {
		numbers, err := squares.Build(sc, []int{1, 2, 3, 4})
		if err != nil {
			return err
		}
		result, err := numbers.Collect(ctx)
		fmt.Println(result)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 4 9 16]
}
