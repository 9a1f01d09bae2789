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
	sc, err := appctx.New(conf.Empty().SetAppName("elsewhere").SetMaster("local-cluster[1,1,512]").Set("spark.ui.enabled", "false"))
	if err != nil {
		log.Fatal(err)
	}
	elsewhere, err := processes.Build(sc, os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	answers, err := elsewhere.Collect(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	if err := sc.Stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the task ran in another process:", answers[0])
	// Output: the task ran in another process: true
}
