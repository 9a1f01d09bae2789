package azure_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	_ "github.com/sparklog/sparklog/eventlog/storage/azure"
)

func Example() {
	ctx := context.Background()
	c := conf.New().Set("spark.hadoop.fs.azure.account.auth.type", "OAuth")
	source, err := eventlog.OpenSource(ctx, "abfss://logs@account.dfs.core.windows.net/history", c)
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
