package s3_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	_ "github.com/sparklog/sparklog/eventlog/storage/s3"
)

func Example() {
	ctx := context.Background()
	c := conf.New().Set("spark.hadoop.fs.s3a.endpoint", "https://objects.example.com")
	source, err := eventlog.OpenSource(ctx, "s3a://spark-logs/history", c)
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
