package localcluster_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	_ "github.com/sparklog/sparklog/context/localcluster"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/context/worker"
)

// A test's binary is started again as each worker, like any other program.
func TestMain(m *testing.M) {
	worker.Main()
	m.Run()
}

var processes = rdd.Define("processes", func(s rdd.Scope, driver int) (*rdd.RDD[bool], error) {
	return rdd.Map(rdd.Parallelize(s, []int{driver}, 1), func(pid int) bool { return pid != os.Getpid() }), nil
})

func Example() {
	c := conf.Empty().SetAppName("elsewhere").SetMaster("local-cluster[1,1,512]").Set("spark.ui.enabled", "false")
	err := appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) error {
		elsewhere, err := processes.Build(sc, os.Getpid())
		if err != nil {
			return err
		}
		answers, err := elsewhere.Collect(ctx)
		if err != nil {
			return err
		}
		fmt.Println("the task ran in another process:", answers[0])
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: the task ran in another process: true
}
