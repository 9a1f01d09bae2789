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
	c := conf.New().Set("spark.hadoop.fs.s3a.endpoint", "https://objects.example.com")
	source, err := eventlog.OpenSource(context.Background(), "s3a://spark-logs/history", c)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	fmt.Println(source.Location())
}
