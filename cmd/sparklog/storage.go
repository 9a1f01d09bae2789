package main

// Each back end registers its URL schemes when it is imported.
import (
	_ "github.com/sparklog/sparklog/eventlog/storage/azure"
	_ "github.com/sparklog/sparklog/eventlog/storage/gcs"
	_ "github.com/sparklog/sparklog/eventlog/storage/hdfs"
	_ "github.com/sparklog/sparklog/eventlog/storage/s3"
)
