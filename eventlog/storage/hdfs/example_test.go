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
	c := conf.New().Set("spark.hadoop.dfs.client.use.datanode.hostname", "true")
	source, err := eventlog.OpenSource(context.Background(), "hdfs://namenode:8020/spark-logs", c)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	fmt.Println(source.Location())
}
