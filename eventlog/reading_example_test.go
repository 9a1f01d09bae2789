package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"path/filepath"

	"github.com/sparklog/sparklog/eventlog"
)

func ExampleSource_List() {
	ctx := context.Background()
	source, err := eventlog.OpenSource(ctx, "../testdata/logs", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer source.Close()
	logs, _, err := source.List(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for _, l := range logs {
		if l.InProgress {
			fmt.Println(filepath.Base(l.Path))
		}
	}
	// Output:
	// eventlog_v2_local-1798896364202
	// local-1798896402420.lz4.inprogress
	// local-1798896490013.inprogress
}

func ExampleLineReader() {
	ctx := context.Background()
	l, err := eventlog.OpenLog(ctx, "../testdata/logs/eventlog_v2_local-1798896364202", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	lines := l.NewLineReader(ctx)
	defer lines.Close()
	for {
		line, err := lines.Next()
		var problem eventlog.Problem
		switch {
		case errors.As(err, &problem):
			fmt.Println("lost:", problem)
		case errors.Is(err, eventlog.ErrNoMoreYet):
			fmt.Println("still in progress") // to follow it, wait and call Next again
			return
		case errors.Is(err, io.EOF):
			return
		case err != nil:
			log.Fatal(err)
		case line.Number == 1:
			fmt.Printf("%s\n", line.Text)
		}
	}
	// Output:
	// {"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}
	// still in progress
}
