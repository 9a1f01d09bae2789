package context_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
)

func Example() {
	c := conf.Empty().SetMaster("local[2]").SetAppName("example").Set("spark.ui.enabled", "false")
	sc, err := appctx.New(c, appctx.WithListener(bus.On(func(e *events.JobEnd) { fmt.Println("job", e.JobID, e.Result.Result) })))
	if err != nil {
		log.Fatal(err)
	}
	squares, err := rdd.RunJob(context.Background(), sc, 4, func(t *rdd.Task) (int, error) { return t.Partition() * t.Partition(), nil })
	if err != nil {
		log.Fatal(err)
	}
	if err := sc.Stop(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(squares)
	// Output:
	// job 0 JobSucceeded
	// [0 1 4 9]
}

func ExampleRegisterListener() {
	appctx.RegisterListener("greeter", func(c *conf.SparkConf) (events.Listener, error) {
		greeting, _ := c.Lookup("spark.greeter.word")
		return bus.On(func(e *events.ApplicationStart) { fmt.Println(greeting, e.AppName) }), nil
	})
	sc, err := appctx.New(conf.Empty().SetMaster("local").SetAppName("example").
		SetPairs("spark.ui.enabled=false", "spark.extraListeners=greeter", "spark.greeter.word=Hello,"))
	if err != nil {
		log.Fatal(err)
	}
	if err := sc.Stop(); err != nil {
		log.Fatal(err)
	}
	// Output: Hello, example
}
