package hdfs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	_ "github.com/sparklog/sparklog/eventlog/storage/hdfs"
)

func Example() {
	ctx := context.Background()
	c := conf.New().Set("spark.hadoop.dfs.client.use.datanode.hostname", "true")
	source, err := eventlog.OpenSource(ctx, "hdfs://namenode:8020/spark-logs", c)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	logs, _, err := source.List(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, l := range logs {
		fmt.Println(l.Path, l.Size)
	}
}
