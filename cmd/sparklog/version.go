package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/sparklog/sparklog/events"
)

// version is the module's, which go build takes from the repository's tag or commit.
func version() string {
	module := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Version
	}
	return fmt.Sprintf("%s (Spark %s, %s)", module, events.SparkVersion, runtime.Version())
}
