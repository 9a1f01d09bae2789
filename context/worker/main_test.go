package worker_test

import (
	"flag"
	"os"
	"testing"

	"github.com/sparklog/sparklog/context/worker"
)

func TestMain(m *testing.M) {
	worker.Main()
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; the command line still has the last word
	os.Exit(m.Run())
}
