package eventlog_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

func ExampleEventLoggingListener() {
	dir, err := os.MkdirTemp("", "logs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	c := conf.Empty().
		Set("spark.eventLog.enabled", "true").
		Set("spark.eventLog.dir", dir).
		Set("spark.eventLog.rolling.enabled", "false").
		Set("spark.eventLog.compress", "false")

	ctx := context.Background()
	logger, err := eventlog.NewEventLoggingListener(ctx, c, eventlog.ListenerConfig{AppID: "app-1"})
	if err != nil {
		log.Fatal(err)
	}
	b := bus.New(bus.Config{})
	if _, err := b.Add(bus.EventLogQueue, logger); err != nil {
		log.Fatal(err)
	}
	if err := b.Start(); err != nil {
		log.Fatal(err)
	}

	b.Post(&events.ApplicationStart{AppName: "etl", AppID: "app-1", Time: 1000, User: "ada"})
	b.Post(&events.ApplicationEnd{Time: 2000})

	if err := errors.Join(b.Stop(ctx), logger.Stop(ctx)); err != nil {
		log.Fatal(err)
	}
	written, err := os.ReadFile(logger.Location())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", written)
	// Output:
	// {"Event":"SparkListenerLogStart","Spark Version":"4.1.2"}
	// {"Event":"SparkListenerApplicationStart","App Name":"etl","App ID":"app-1","Timestamp":1000,"User":"ada"}
	// {"Event":"SparkListenerApplicationEnd","Timestamp":2000}
}

func ExampleWriter() {
	dir, err := os.MkdirTemp("", "logs")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	w, err := eventlog.NewWriter(context.Background(), conf.Empty().Set("spark.eventLog.dir", dir), "app-1", "2")
	if err != nil {
		log.Fatal(err)
	}
	line := []byte(`{"Event":"SparkListenerLogStart","Spark Version":"3.5.5"}`)
	if err := errors.Join(w.WriteLine(line), w.Close()); err != nil {
		log.Fatal(err)
	}
	files, err := os.ReadDir(w.Location())
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range files {
		fmt.Println(filepath.Base(w.Location()) + "/" + f.Name())
	}
	// Output:
	// eventlog_v2_app-1_2/appstatus_app-1_2
	// eventlog_v2_app-1_2/events_1_app-1_2.zstd
}

func ExampleRedactLine() {
	redactor, err := conf.RedactionRegex.Get(conf.Empty())
	if err != nil {
		log.Fatal(err)
	}
	line := []byte(`{"Event":"SparkListenerJobStart","Properties":{"db.user":"ada","db.password":"hunter2"}}`)
	fmt.Printf("%s\n", eventlog.RedactLine(line, redactor))
	// Output: {"Event":"SparkListenerJobStart","Properties":{"db.user":"ada","db.password":"*********(redacted)"}}
}
