package gcs_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	_ "github.com/sparklog/sparklog/eventlog/storage/gcs"
)

func Example() {
	ctx := context.Background()
	c := conf.New().Set("spark.hadoop.fs.gs.auth.service.account.json.keyfile", "/etc/sparklog/key.json")
	source, err := eventlog.OpenSource(ctx, "gs://spark-logs/history", c)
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
