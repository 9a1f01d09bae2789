package worker_test

import (
	"flag"
	"os"
	"testing"

	"github.com/sparklog/sparklog/context/worker"
)

// drivers are programs that this binary runs in place of its tests, by the variable that holds their argument.
var drivers = map[string]func(string){}

func TestMain(m *testing.M) {
	worker.Main()
	for variable, driver := range drivers {
		if value := os.Getenv(variable); value != "" {
			driver(value)
		}
	}
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; the command line still has the last word
	os.Exit(m.Run())
}
