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
	c := conf.New().Set("spark.hadoop.fs.gs.auth.service.account.json.keyfile", "/etc/sparklog/key.json")
	source, err := eventlog.OpenSource(context.Background(), "gs://spark-logs/history", c)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	fmt.Println(source.Location())
}
