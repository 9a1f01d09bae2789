// Wordcount counts the words of a text file or directory, and logs the job.
//
//	go run ./examples/wordcount INPUT OUTPUT-DIRECTORY
//
// The same binary runs on a cluster, as docs/cluster.md describes:
//
//	spark_master='local-cluster[3,1,512]' wordcount INPUT OUTPUT-DIRECTORY
//
//	spark_master=nats://host:4222 SPARKLOG_WORKER=1 wordcount      # on each machine
//	spark_master=nats://host:4222 wordcount INPUT OUTPUT-DIRECTORY
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	_ "github.com/sparklog/sparklog/context/localcluster"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/context/worker"
)

var wordCount = rdd.Define("word count", func(s rdd.Scope, input string) (*rdd.RDD[string], error) {
	words := rdd.FlatMap(rdd.TextFile(s, input, 0), strings.Fields)
	ones := rdd.Map(words, func(word string) rdd.Pair[string, int] { return rdd.KV(word, 1) })
	counts := rdd.ReduceByKey(ones, func(a, b int) int { return a + b }, 0)
	return rdd.Map(counts, func(p rdd.Pair[string, int]) string { return fmt.Sprint(p.Key, "\t", p.Value) }), nil
})

func main() {
	worker.Main()
	if len(os.Args) != 3 {
		log.Fatal("usage: wordcount INPUT OUTPUT-DIRECTORY")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(input, output string) error {
	c := conf.New().SetAppName("word count").SetIfMissing("spark.master", "local[*]").SetIfMissing("spark.eventLog.enabled", "true")
	return appctx.Run(c, func(ctx context.Context, sc *appctx.SparkContext) error {
		fmt.Println("The log is", sc.EventLogLocation())
		lines, err := wordCount.Build(sc, input)
		if err != nil {
			return err
		}
		return lines.SaveAsTextFile(ctx, output)
	})
}
