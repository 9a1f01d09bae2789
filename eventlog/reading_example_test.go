package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/sparklog/sparklog/conf"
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
			fmt.Println("still in progress") // Follow waits for more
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

func ExampleFollow() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "logs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// An application has written one line so far.
	w, err := eventlog.NewWriter(ctx, conf.Empty().Set("spark.eventLog.dir", dir), "app-1", "")
	if err != nil {
		log.Fatal(err)
	}
	start := []byte(`{"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}`)
	if err := errors.Join(w.WriteLine(start), w.Flush()); err != nil {
		log.Fatal(err)
	}
	l, err := eventlog.OpenLog(ctx, w.Location(), nil)
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	// It finishes while the log is followed.
	finished := make(chan error)
	go func() {
		end := []byte(`{"Event":"SparkListenerApplicationEnd","Timestamp":2000}`)
		finished <- errors.Join(w.WriteLine(end), w.Close())
	}()

	lines := l.NewLineReader(ctx)
	defer lines.Close()
	printLine := func(line eventlog.StoredLine) error {
		_, err := fmt.Printf("%d %s\n", line.Number, line.Text)
		return err
	}
	err = eventlog.Follow(ctx, eventlog.FollowOptions{}, func() (int64, error) {
		err := lines.ForEach(printLine, nil)
		size, _ := lines.Progress()
		return size, err
	})
	if err := errors.Join(err, <-finished); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 {"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}
	// 2 {"Event":"SparkListenerApplicationEnd","Timestamp":2000}
}
