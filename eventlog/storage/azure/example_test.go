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
	c := conf.New().Set("spark.hadoop.fs.azure.account.auth.type", "OAuth")
	source, err := eventlog.OpenSource(context.Background(), "abfss://logs@account.dfs.core.windows.net/history", c)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	fmt.Println(source.Location())
}
