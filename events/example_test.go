package events_test

import (
	"fmt"
	"log"

	"github.com/sparklog/sparklog/events"
)

func ExampleDecode() {
	e, err := events.Decode([]byte(`{"Event":"SparkListenerJobEnd","Job ID":7,"Job Result":{"Result":"JobSucceeded"}}`))
	if err != nil {
		log.Fatal(err)
	}
	if end, ok := e.(*events.JobEnd); ok {
		fmt.Println(end.JobID, end.Result.Result)
	}
	// Output: 7 JobSucceeded
}

type Checkpoint struct {
	Rows int `json:"rows"`
}

func (*Checkpoint) EventName() string { return "com.example.Checkpoint" }

func ExampleRegister() {
	events.Register[Checkpoint]()

	line, err := events.Append(nil, &Checkpoint{Rows: 42})
	if err != nil {
		log.Fatal(err)
	}
	e, err := events.Decode(line)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%T %v\n", line, e, e)
	// Output:
	// {"Event":"com.example.Checkpoint","rows":42}
	// *events_test.Checkpoint &{42}
}
