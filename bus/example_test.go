package bus_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/events"
)

type FileLoaded struct {
	Path string
	Rows int
}

func (*FileLoaded) EventName() string { return "com.example.FileLoaded" }

type Alert struct{ Text string }

func (*Alert) EventName() string { return "com.example.Alert" }

func Example() {
	b := bus.New(bus.Config{})
	_, err := bus.Subscribe(b, bus.SharedQueue, func(e *FileLoaded) {
		fmt.Println(e.Path, e.Rows)
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := b.Start(); err != nil {
		log.Fatal(err)
	}

	b.Post(&FileLoaded{Path: "monday.csv", Rows: 120})
	b.Post(&FileLoaded{Path: "tuesday.csv", Rows: 95})

	if err := b.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// monday.csv 120
	// tuesday.csv 95
}

// A listener posts, and asks for a stop, through its handle.
func ExampleLiveListenerBus_AddWith() {
	b := bus.New(bus.Config{})
	_, err := b.AddWith("checks", func(h *bus.Handle) events.Listener {
		return bus.On(func(e *FileLoaded) {
			if e.Rows == 0 {
				h.Post(&Alert{Text: e.Path + " is empty"})
				h.RequestStop()
			}
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := bus.Subscribe(b, "alerts", func(e *Alert) { fmt.Println(e.Text) }); err != nil {
		log.Fatal(err)
	}
	if err := b.Start(); err != nil {
		log.Fatal(err)
	}

	b.Post(&FileLoaded{Path: "wednesday.csv"})
	<-b.Done()
	// Output: wednesday.csv is empty
}
