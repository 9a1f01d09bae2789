package context_test

import (
	"context"
	"errors"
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
	var squares []int
	err := appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) (err error) {
		squares, err = rdd.RunJob(ctx, sc, 4, func(t *rdd.Task) (int, error) { return t.Partition() * t.Partition(), nil })
		return err
	}, appctx.WithListener(bus.On(func(e *events.JobEnd) { fmt.Println("job", e.JobID, e.Result.Result) })))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(squares)
	// Output:
	// job 0 JobSucceeded
	// [0 1 4 9]
}

func ExampleRun_failure() {
	c := conf.Empty().SetMaster("local").SetAppName("example").Set("spark.ui.enabled", "false")
	err := appctx.Run(c, func(context.Context, *appctx.SparkContext) error {
		return errors.New("no input for today")
	}, appctx.WithListener(bus.On(func(e *events.ApplicationEnd) { fmt.Println("logged:", e.ExitCode.Value, e.Failure) })))
	fmt.Println("returned:", err)
	// Output:
	// logged: 1 no input for today
	// returned: no input for today
}

func ExampleRegisterListener() {
	appctx.RegisterListener("greeter", func(c *conf.SparkConf) (events.Listener, error) {
		greeting, _ := c.Lookup("spark.greeter.word")
		return bus.On(func(e *events.ApplicationStart) { fmt.Println(greeting, e.AppName) }), nil
	})
	c := conf.Empty().SetMaster("local").SetAppName("example").
		SetPairs("spark.ui.enabled=false", "spark.extraListeners=greeter", "spark.greeter.word=Hello,")
	if err := appctx.Run(c, func(context.Context, *appctx.SparkContext) error { return nil }); err != nil {
		log.Fatal(err)
	}
	// Output: Hello, example
}
